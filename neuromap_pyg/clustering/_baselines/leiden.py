"""Modularity by the Leiden method.

It is written here because scikit-network's gives another result on each call with one seed.
"""

import random

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._baselines.leiden_moves import raise_modularity
from neuromap_pyg.clustering._baselines.louvain import check_resolution
from neuromap_pyg.clustering._search.coarse_graph import Level, Partition
from neuromap_pyg.clustering._search.contraction import permutation
from neuromap_pyg.clustering._search.moves import MODULE
from neuromap_pyg.clustering.base import Clusterer, check_positive, check_seed

_NO_FENCE = np.empty(0, np.uint32)


class Leiden(Clusterer):
    """The Leiden method (Traag, Waltman, van Eck, 2019), with greedy refinement.

    It maximises the same modularity as `Louvain`, directed where the graph is, and every cluster
    is connected.

    Args:
        resolution: γ; above 1 it favours more, smaller clusters.
        iterations: How often the method runs, each time from the last result.
        seed: Fixes the order in which nodes are visited.
    """

    def __init__(self, resolution: float = 1.0, *, iterations: int = 3, seed: int = 0) -> None:
        self.resolution = resolution
        self.iterations = iterations
        self.seed = seed

    def _cluster(self, graph: Graph, x: Tensor | None) -> np.ndarray:
        rng = random.Random(check_seed(self.seed))
        leaves = _modularity_level(graph.to("cpu"), check_resolution(self.resolution))
        labels = np.arange(graph.num_nodes, dtype=np.uint32)
        for _ in range(check_positive(self.iterations, "iterations")):
            labels = _iterate(leaves, leaves.partition(labels), rng)
        return labels.astype(np.int64)


def _modularity_level(graph: Graph, resolution: float) -> Level:
    out_degree = array(graph.outgoing.row_sums())
    total = out_degree.sum() or 1.0
    nodes = np.zeros(graph.num_nodes, MODULE)
    nodes["source"] = resolution * (out_degree / total)
    nodes["target"] = array(graph.incoming.row_sums()) / total
    nodes["size"] = 1
    links = graph.undirected
    counts = np.ones(1) if links.weight is None else array(links.values(torch.float64))
    weight = counts / total * (2 if graph.is_symmetric else 1)
    return Level(
        array(links.ptr), array(links.col).view(np.uint32), weight, nodes, np.zeros(1), False
    )


def _iterate(level: Level, partition: Partition, rng: random.Random) -> np.ndarray:
    """Contract connected parts of the modules until none joins another; those are the clusters."""
    place = np.arange(len(level), dtype=np.uint32)
    while True:
        order, parts = permutation(len(level), rng.getrandbits(63)), level.singletons()
        graph = *level.links, level.nodes
        raise_modularity(*graph, partition.labels, partition.modules, order, _NO_FENCE)
        raise_modularity(*graph, parts.labels, parts.modules, order, partition.labels)
        if parts.num_modules() == len(level):
            return place
        level, parent = level.contract(parts)
        labels = np.empty(len(level), np.uint32)
        labels[parent] = partition.labels
        partition, place = partition._replace(labels=labels), parent.take(place)
