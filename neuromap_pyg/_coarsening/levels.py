"""The hierarchy of one graph."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._coarsening import connected_modules as small
from neuromap_pyg._coarsening.hierarchy import StoredLevel
from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._search.api import search_modules
from neuromap_pyg.functional._flow import compute_flow

# From here on the full search's cost per call is small beside its work.
_MANY_LINKS = 2000
_CYCLES = 5


def find_levels(links: Links, num_levels: int, markov_time: float) -> list[StoredLevel]:
    """On the CPU. Each level is the graph of the connected modules of the one before."""
    weight = None if links.weight is None else links.weight.detach().cpu()
    links = Links(links.edge_index.cpu(), weight, links.num_nodes)
    levels = []
    for _ in range(num_levels):
        cluster = _modules(Graph.from_links(links), markov_time)
        size = cluster.bincount()
        source, target = cluster[links.edge_index]
        coarse = Csr.from_entries(source, target, links.weight, (len(size), len(size)))
        pairs = torch.stack([coarse.rows(), coarse.col.long()], 1)
        counts = torch.tensor([[links.num_nodes, len(source), len(size), len(pairs)]])
        weight = coarse.values(torch.float32) if coarse.weight is None else coarse.weight
        levels.append(StoredLevel(cluster, size, pairs, weight, counts))
        links = Links(pairs.T, weight, len(size))
    return levels


def _modules(graph: Graph, markov_time: float) -> Tensor:
    graph = Graph(graph.outgoing.without_diagonal().without_zeros())
    if graph.outgoing.num_entries >= _MANY_LINKS:
        labels = search_modules(compute_flow(graph, markov_time=markov_time))
        return torch.from_numpy(small.pieces(*graph.undirected.pattern, array(labels)))
    if graph.is_symmetric and graph.outgoing.weight is None:
        # The flow is the degree, in links. On a molecule `compute_flow` would double the time.
        pattern = ptr, col = graph.outgoing.pattern
        link_flow = np.full(len(col), 2.0 * markov_time)
        masses = np.outer(ptr[1:] - ptr[:-1], [1.0, markov_time, markov_time])
    else:
        flow = compute_flow(graph, markov_time=markov_time)
        pattern, masses = flow.link_counts.pattern, array(flow.masses)
        link_flow = array(flow.links.values(torch.float64))
    links = small.Links(*pattern, link_flow, toll=np.zeros_like(link_flow))
    node_ptr = np.array([0, graph.num_nodes])
    labels = small.connected_modules(links, masses, node_ptr, _CYCLES, graph.num_nodes)
    return torch.from_numpy(labels)
