"""Connected modules with a short codelength, for thousands of small graphs.

The Louvain method on the map equation, compiled from end to end: on a molecule `_search` spends
many times longer in Python than this takes. Each graph is searched alone and without randomness,
so its modules do not depend on its batch. Self-loops are ignored, or a graph of modules would only
be divided into its nodes again.
"""

import numpy as np

from neuromap_pyg._coarsening.cap import capped
from neuromap_pyg._coarsening.contraction import TolledLinks, contract
from neuromap_pyg._coarsening.leaves import Graphs, leaves_of
from neuromap_pyg._coarsening.moves import move_nodes
from neuromap_pyg._coarsening.pieces import pieces
from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges, split_rows

_WORK_PER_LINK = 1000  # in multiply-adds, for the split among threads


def connected_modules(
    graphs: Graphs, cycles: int, max_modules: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's module [N], numbered from 0 in each graph, and each graph's count [B].

    Args:
        graphs: The links and flows.
        cycles: How often at most the modules are merged and their nodes moved again.
        max_modules: In a graph. If it has more components than this, then in each of them, and
            the modules of a component have consecutive numbers.
    """
    labels, counts = np.empty(len(graphs.masses), np.int64), np.zeros(len(graphs.unit), np.int64)
    bounds = split_rows(graphs.ptr[graphs.node_ptr], _WORK_PER_LINK)
    run_ranges(_search_graphs, bounds, graphs, cycles, max_modules, labels, counts)
    return labels, counts


@kernel
def _search_graphs(
    first_graph: int,
    last_graph: int,
    graphs: Graphs,
    cycles: int,
    max_modules: int,
    labels: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Writes `labels` and `counts`."""
    for graph in range(first_graph, last_graph):
        start = graphs.node_ptr[graph]
        if start == graphs.node_ptr[graph + 1]:
            continue
        links, nodes = leaves_of(graphs, graph)
        found = capped(links, nodes, _search(links, nodes, cycles), max_modules)
        for i, label in enumerate(found):
            labels[start + i] = label
        counts[graph] = found.max() + 1


@kernel
def _search(links: TolledLinks, nodes: np.ndarray, cycles: int) -> np.ndarray:
    labels = np.arange(len(nodes))
    move_nodes(links, nodes, labels)
    labels = pieces(links.ptr, links.col, labels)
    for _ in range(cycles):
        merged = _merged(links, nodes, labels)
        if merged.max() == labels.max():
            break
        if not move_nodes(links, nodes, merged):
            return merged
        labels = pieces(links.ptr, links.col, merged)
    return labels


@kernel
def _merged(links: TolledLinks, nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels after whole modules have moved, then modules of those, and so on."""
    links, nodes = contract(links, nodes, labels)
    while True:
        parents = np.arange(len(nodes))
        if not move_nodes(links, nodes, parents):
            return labels
        parents = pieces(links.ptr, links.col, parents)
        if parents.max() == len(parents) - 1:
            return labels
        links, nodes = contract(links, nodes, parents)
        labels = parents[labels]
