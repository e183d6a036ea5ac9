"""Graphs and oracles that the tests of the poolers share."""

import networkx
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from tests.graphs import random_graph


def with_features(graph, dtype=torch.float64):
    """A NetworkX graph, or an `edge_index`, its weights and its node count, as a `Data`."""
    if isinstance(graph, networkx.Graph):
        data = from_networkx(networkx.convert_node_labels_to_integers(graph))
        graph = data.edge_index, None, len(graph)
    edge_index, weight, num_nodes = graph
    if weight is None:
        weight = torch.ones(edge_index.size(1))
    x, edge_attr = torch.randn(num_nodes, 5), torch.randn(edge_index.size(1), 3)
    return Data(x.to(dtype), edge_index, edge_attr.to(dtype), edge_weight=weight.to(dtype))


def assorted_graphs(directed):
    """With loops, repeated links, components, and graphs of one node, of none and of no link."""
    no_links = torch.empty(2, 0, dtype=torch.long)
    graphs = [
        (no_links, None, 1),
        (*random_graph(0, 40, 60, directed=directed), 40),
        (no_links, None, 0),
        networkx.ring_of_cliques(6, 4),
        (no_links, None, 7),
        networkx.disjoint_union_all([networkx.path_graph(size) for size in (30, 2, 1, 9, 3, 12)]),
        (*random_graph(1, 25, 50, directed=directed), 25),
    ]
    return [with_features(graph) for graph in graphs]


def are_connected(edge_index, cluster):
    """Whether there are as many clusters as the links inside them leave components."""
    graph = networkx.empty_graph(len(cluster))
    graph.add_edges_from(edge_index[:, cluster[edge_index[0]] == cluster[edge_index[1]]].T.tolist())
    return networkx.number_connected_components(graph) == len(cluster.unique())


def summed_by_pair(edge_index, values, cluster):
    """The sorted pairs of clusters that a link joins [2, E'], and the sums of their `values`."""
    sums = {}
    for pair, value in zip(cluster[edge_index].T.tolist(), values, strict=True):
        sums[tuple(pair)] = sums.get(tuple(pair), 0) + value
    pairs = sorted(sums)
    return torch.tensor(pairs, device=cluster.device).T, torch.stack([sums[pair] for pair in pairs])
