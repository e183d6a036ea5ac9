"""Label propagation."""

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._baselines.label_votes import vote
from neuromap_pyg.clustering.base import Clusterer, check_seed


class LabelPropagation(Clusterer):
    """Asynchronous label propagation (Raghavan, Albert, Kumara, 2007).

    In random order, each node takes the label with the most weight among its neighbours, ties at
    random, until every node has such a label. A directed graph is taken as A + Aᵀ, and self-loops
    have no vote.

    Args:
        seed: Fixes the order and the ties.
    """

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        rng = np.random.default_rng(check_seed(self.seed))
        matrix, size = graph.undirected.to("cpu"), graph.num_nodes
        weight = np.ones(1) if matrix.weight is None else array(matrix.weight.double())
        links = array(matrix.ptr), array(matrix.col).view(np.uint32), weight
        labels, waiting = np.arange(size, dtype=np.uint32), np.ones(size, bool)
        votes = np.zeros(size)
        # Every change adds to the weight inside the labels, so this ends.
        while len(order := rng.permutation(waiting.nonzero()[0])):
            vote(*links, order, rng.random(len(order)), labels, waiting, votes)
        return labels.astype(np.int64)
