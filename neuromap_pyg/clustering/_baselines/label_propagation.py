"""Label propagation."""

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.checks import check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import kernel_weights, weight_at
from neuromap_pyg._search.adjacency import Adjacency, adjacency
from neuromap_pyg.clustering.base import Clusterer

# Sums of the same weights in another order must still tie.
_TIE = 1 - 1e-12


class LabelPropagation(Clusterer):
    """Asynchronous `label propagation <https://arxiv.org/abs/0709.2938>`__.

    In random order, each node takes the label with the most weight among its neighbours, ties at
    random, until every node has such a label in `labels_` [N]. A directed graph is taken as
    A + Aᵀ, and self-loops have no vote.

    Args:
        seed: Fixes the order and the ties.

    Example:
        >>> import networkx as nx
        >>> LabelPropagation().fit_predict(nx.ring_of_cliques(4, 5)).bincount()
        tensor([5, 5, 5, 5])
    """

    def __init__(self, *, seed: int = 0) -> None:
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        rng = np.random.default_rng(check_seed(self.seed))
        matrix, size = graph.undirected.to("cpu"), graph.num_nodes
        links = adjacency(matrix, kernel_weights(matrix.weight, np.float64))
        labels, waiting = np.arange(size, dtype=np.uint32), np.ones(size, bool)
        votes = np.zeros(size)
        # Every change adds to the weight inside the labels, so this ends.
        while waiting.any():
            order = rng.permutation(np.flatnonzero(waiting))
            _vote(links, order, rng.random(len(order)), labels, waiting, votes)
        return labels.astype(np.int64)


@kernel
def _vote(
    links: Adjacency,
    order: np.ndarray,
    draws: np.ndarray,
    labels: np.ndarray,
    waiting: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Give each node of `order` a heaviest label among its neighbours, unless it has one.

    `draws` in [0, 1) break ties. The neighbours of a node that changes become `waiting`.
    `votes` is scratch, and zero.
    """
    near = np.empty(len(labels) + 1, np.uint32)
    for visit, i in enumerate(order):
        count, most = np.uint64(0), 0.0
        for entry in range(links.start[i], links.stop[i]):
            j, weight = links.col[entry], weight_at(links.weight, entry)
            if j != i and weight > 0:
                label = labels[j]
                near[count] = label
                count += np.uint64(votes[label] == 0.0)
                votes[label] += weight
                most = max(most, votes[label])
        content = votes[labels[i]] >= most * _TIE
        ties = np.uint64(0)
        for k in range(count):
            label = near[k]
            near[ties] = label
            ties += np.uint64(votes[label] >= most * _TIE)
            votes[label] = 0.0
        if not content:
            labels[i] = near[int(draws[visit] * ties)]
            for entry in range(links.start[i], links.stop[i]):
                waiting[links.col[entry]] = True
        waiting[i] = False
