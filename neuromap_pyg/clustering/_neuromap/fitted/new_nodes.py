"""Carry labels that came from the links over to a graph with more nodes."""

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering.labels import majority
from neuromap_pyg.functional._modularity import cluster_weights, modularity


def known_modularity(links: Csr, labels: Tensor) -> float:
    """Among the first `len(labels)` nodes, the modularity of `labels`."""
    graph = Graph(links)
    if graph.num_nodes > len(labels):
        graph = graph.subgraph(torch.arange(graph.num_nodes, device=graph.device) < len(labels))
    return float(modularity(cluster_weights(graph, labels)))


def extend_labels(links: Csr, labels: Tensor) -> Tensor:
    """`labels` of the first nodes, spread wave by wave to the rest; -1 where no path leads."""
    labels = torch.cat([labels, labels.new_full((links.num_rows - len(labels),), -1)])
    row, col, weight = links.rows(), links.col.long(), links.values(torch.float64)
    while True:
        waiting = (labels[row] < 0) & (weight > 0)
        row, col, weight = row[waiting], col[waiting], weight[waiting]
        voting = labels[col] >= 0
        if not voting.any():
            return labels
        voters, group = row[voting].unique(return_inverse=True)
        labels[voters] = majority(group, labels[col[voting]], weight[voting], len(voters))
