"""Modularity by the Leiden method.

It is written here because scikit-network's gives another result on each call with one seed.
"""

import random

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive, check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.weights import kernel_weights
from neuromap_pyg._search.adjacency import adjacency
from neuromap_pyg._search.modularity import leiden, modularity_level
from neuromap_pyg.clustering._baselines.louvain import check_resolution
from neuromap_pyg.clustering.base import Clusterer
from neuromap_pyg.functional._modularity import with_loops_doubled


class Leiden(Clusterer):
    """The `Leiden method <https://arxiv.org/abs/1810.08473>`__, with greedy refinement.

    It maximises the same modularity as `Louvain`, directed where the graph is, and every cluster
    of `labels_` [N] is connected.

    Args:
        resolution: γ; above 1 it favours more, smaller clusters.
        iterations: How often the method runs, each time from the last result.
        seed: Fixes the order in which nodes are visited.

    Example:
        >>> import networkx as nx
        >>> Leiden().fit_predict(nx.ring_of_cliques(4, 5)).bincount()
        tensor([5, 5, 5, 5])
    """

    def __init__(self, resolution: float = 1.0, *, iterations: int = 3, seed: int = 0) -> None:
        self.resolution = resolution
        self.iterations = iterations
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        rng = random.Random(check_seed(self.seed))
        graph = with_loops_doubled(graph.to("cpu"))
        links = graph.undirected
        weight = kernel_weights(links.weight, np.float64) * (2 if graph.is_symmetric else 1)
        level = modularity_level(
            adjacency(links, weight),
            array(graph.outgoing.row_sums()),
            array(graph.incoming.row_sums()),
            check_resolution(self.resolution),
        )
        return leiden(level, rng, check_positive(self.iterations, "iterations"))
