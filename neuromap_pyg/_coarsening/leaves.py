"""One graph of a batch, as the search for connected modules reads it."""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._coarsening.contraction import TolledLinks, new_links
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.modules import MODULE, TINY
from neuromap_pyg.functional._flow import IN, NODE, OUT, SOURCE, TARGET


class Graphs(NamedTuple):
    """A batch, in the terms of `Flow`."""

    ptr: np.ndarray  #: of the symmetric links in CSR form
    col: np.ndarray
    counts: np.ndarray  #: float64, for `weight_at`
    unit: np.ndarray  #: [B]: turns `counts` into F + Fᵀ
    #: float64, for `weight_at`: the nats that a step along a link costs on top if it changes the
    #: module. Only differences count: the mean over each graph's steps is taken off.
    toll: np.ndarray
    masses: np.ndarray
    node_ptr: np.ndarray


@kernel
def leaves_of(graphs: Graphs, graph: int) -> tuple[TolledLinks, np.ndarray]:
    """The links and the nodes of one graph, without the flow along its self-loops."""
    start, stop = graphs.node_ptr[graph], graphs.node_ptr[graph + 1]
    links = new_links(stop - start, graphs.ptr[stop] - graphs.ptr[start])
    loops = np.zeros(stop - start)
    size, all_flow, all_tolls = 0, TINY, 0.0
    for i in range(start, stop):
        for entry in range(graphs.ptr[i], graphs.ptr[i + 1]):
            flow = weight_at(graphs.counts, entry) * graphs.unit[graph]
            if graphs.col[entry] == i:
                loops[i - start] = flow / 2
                continue
            links.col[size] = graphs.col[entry] - start
            links.flow[size] = flow
            links.toll[size] = flow * weight_at(graphs.toll, entry)
            all_flow += flow
            all_tolls += links.toll[size]
            size += 1
        links.ptr[i - start + 1] = size
    for entry in range(size):
        links.toll[entry] -= links.flow[entry] * (all_tolls / all_flow)
    return links, _nodes(graphs.masses[start:stop], loops)


@kernel
def _nodes(masses: np.ndarray, loops: np.ndarray) -> np.ndarray:
    nodes: np.ndarray = np.zeros(len(masses), MODULE)
    all_sources = all_targets = 0.0
    for i, node in enumerate(nodes):
        node.exit = masses[i, OUT] - loops[i]
        node.enter = masses[i, IN] - loops[i]
        node.flow = masses[i, NODE]
        if loops[i] > 0:
            node.flow *= node.enter / masses[i, IN]
        if masses.shape[1] > SOURCE:
            node.source, node.target = masses[i, SOURCE], masses[i, TARGET]
        all_sources += node.source
        all_targets += node.target
    for node in nodes:  # recorded jumps to and from the other nodes
        node.exit += node.source * (all_targets - node.target)
        node.enter += node.target * (all_sources - node.source)
    return nodes
