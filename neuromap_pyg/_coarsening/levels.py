"""The hierarchy of each graph, found one graph at a time."""

import numpy as np
import torch

from neuromap_pyg._coarsening.connected_modules import connected_modules
from neuromap_pyg._coarsening.hierarchy import StoredLevel
from neuromap_pyg._coarsening.leaves import Graphs
from neuromap_pyg._coarsening.pieces import pieces
from neuromap_pyg._graph.checks import checked_batch
from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.weights import kernel_weights, weight_at
from neuromap_pyg._search.api import search_modules
from neuromap_pyg.functional._flow import compute_flow

# From here on the full search's cost per call is small beside its work.
_MANY_LINKS = 2000
_CYCLES = 5
_NO_TOLL = np.zeros(1)


def find_levels(links: Links, num_levels: int, markov_time: float) -> list[list[StoredLevel]]:
    """For each level and each graph, on the CPU, the graph of the modules of the level before."""
    weight = None if links.weight is None else links.weight.detach().cpu()
    batch = None if links.batch is None else links.batch.cpu()
    graphs = _graphs(links._replace(edge_index=links.edge_index.cpu(), weight=weight, batch=batch))
    levels = [[_level_above(graph, markov_time) for graph in graphs]]
    while len(levels) < num_levels:
        graphs = [Links(level.links.T, level.weight, len(level.size)) for level in levels[-1]]
        levels.append([_level_above(graph, markov_time) for graph in graphs])
    return levels


def _graphs(links: Links) -> list[Links]:
    """The graphs of a batch one by one, so that each gets the modules that it would get alone."""
    if links.batch is None:
        return [links]
    batch = checked_batch(links.batch, links.edge_index, links.num_nodes)
    sizes = batch.bincount(minlength=max(links.num_graphs, 1))
    graph_of_link, order = batch[links.edge_index[0]].sort(stable=True)
    edge_index = links.edge_index[:, order] - (sizes.cumsum(0) - sizes)[graph_of_link]
    lengths = graph_of_link.bincount(minlength=len(sizes)).tolist()
    weights = [None] * len(sizes) if links.weight is None else links.weight[order].split(lengths)
    return list(map(Links, edge_index.split(lengths, 1), weights, sizes.tolist()))


def _level_above(links: Links, markov_time: float) -> StoredLevel:
    """Outside torch, whose calls cost more than the work on a small graph."""
    cluster = _modules(Graph.from_links(links), markov_time)
    size, given = np.bincount(cluster), kernel_weights(links.weight)
    pairs, weight = _summed_links(array(links.edge_index), given, cluster)
    counts = np.array([[links.num_nodes, links.edge_index.size(1), len(size), len(pairs)]])
    parts = cluster, size, pairs.copy(), weight.astype(given.dtype), counts
    return StoredLevel(*map(torch.from_numpy, parts))


@kernel
def _summed_links(
    edge_index: np.ndarray, weight: np.ndarray, cluster: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted pairs of modules that a link joins [E', 2], and the sums of their weights."""
    keys: np.ndarray = np.empty(edge_index.shape[1], np.int64)
    for link in range(len(keys)):
        keys[link] = cluster[edge_index[0, link]] * len(cluster) + cluster[edge_index[1, link]]
    pairs, sums = np.empty((len(keys), 2), np.int64), np.zeros(len(keys))
    order: np.ndarray = np.argsort(keys, kind="mergesort")
    count, last_key = 0, -1
    for link in order:
        if keys[link] != last_key:
            last_key = keys[link]
            pairs[count, 0], pairs[count, 1] = divmod(last_key, len(cluster))
            count += 1
        sums[count - 1] += weight_at(weight, link)
    return pairs[:count], sums[:count]


def _modules(graph: Graph, markov_time: float) -> np.ndarray:
    graph = Graph(graph.outgoing.without_diagonal().without_zeros())
    if graph.outgoing.num_entries >= _MANY_LINKS:
        labels = search_modules(compute_flow(graph, markov_time=markov_time))
        return pieces(*graph.undirected.pattern, array(labels))
    if graph.is_symmetric and graph.outgoing.weight is None:
        # The flow is the degree, in links. On a molecule `compute_flow` would double the time.
        links, unit = graph.outgoing, np.array([2.0 * markov_time])
        ptr = array(links.ptr)
        masses = (ptr[1:] - ptr[:-1])[:, None] * np.array([1.0, markov_time, markov_time])
    else:
        flow = compute_flow(graph, markov_time=markov_time)
        links, unit, masses = flow.link_counts, array(flow.link_unit), array(flow.masses)
    counts, node_ptr = kernel_weights(links.weight, np.float64), np.array([0, graph.num_nodes])
    graphs = Graphs(*links.pattern, counts, unit, _NO_TOLL, masses, node_ptr)
    return connected_modules(graphs, _CYCLES, max_modules=graph.num_nodes)[0]
