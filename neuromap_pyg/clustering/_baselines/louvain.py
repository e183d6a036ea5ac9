"""Modularity by the Louvain method."""

import math

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.checks import check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering.base import Clusterer, linked_adjacency
from neuromap_pyg.functional._modularity import with_loops_doubled


class Louvain(Clusterer):
    """The `Louvain method <https://arxiv.org/abs/0803.0476>`__, by scikit-network.

    `labels_` [N] maximises Σ_ij (A_ij / w − γ d_i^out d_j^in / w²) δ(c_i, c_j) with w = ΣA, which
    is Newman's modularity on an undirected graph and Leicht and Newman's on a directed one. As in
    `metrics.modularity`, an undirected self-loop counts twice.

    Args:
        resolution: γ; above 1 it favours more, smaller clusters.
        seed: Fixes the order in which nodes are visited.

    Example:
        >>> import networkx as nx
        >>> Louvain().fit_predict(nx.ring_of_cliques(4, 5)).bincount()
        tensor([5, 5, 5, 5])
    """

    def __init__(self, resolution: float = 1.0, *, seed: int = 0) -> None:
        self.resolution = resolution
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        from sknetwork import clustering

        method = clustering.Louvain(
            resolution=check_resolution(self.resolution),
            # The library's 1e-3 stops early enough to lose modularity on large graphs.
            tol_optimization=1e-4,
            tol_aggregation=1e-6,
            shuffle_nodes=True,
            return_probs=False,
            return_aggregate=False,
            random_state=check_seed(self.seed),
        )
        adjacency = linked_adjacency(with_loops_doubled(graph).outgoing)
        if adjacency.nnz == 0:
            return np.arange(graph.num_nodes)
        return method.fit_predict(adjacency)


def check_resolution(resolution: float) -> float:
    if not 0 <= resolution < math.inf:
        raise ValueError(f"resolution must be finite and non-negative, not {resolution!r}")
    return float(resolution)
