"""Modularity by the Leiden method.

It is written here because scikit-network's gives another result on each call with one seed.
"""

import random

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.weights import kernel_weights
from neuromap_pyg.clustering._baselines.louvain import check_resolution
from neuromap_pyg.clustering._search.coarse_graph import Level, adjacency
from neuromap_pyg.clustering._search.contraction import permutation
from neuromap_pyg.clustering._search.modules import (
    ANYWHERE,
    MODULE,
    Adjacency,
    Partition,
    count_in,
    jumps_between,
    next_empty,
    sum_links,
)
from neuromap_pyg.clustering.base import Clusterer, check_positive, check_seed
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
        leaves = _modularity_level(graph, check_resolution(self.resolution))
        labels = np.arange(graph.num_nodes, dtype=np.uint32)
        for _ in range(check_positive(self.iterations, "iterations")):
            labels = _iterate(leaves, leaves.partition(labels), rng)
        return labels.astype(np.int64)


def _modularity_level(graph: Graph, resolution: float) -> Level:
    """Links (A + Aᵀ) / ΣA, and the null model's γ d_out d_inᵀ / (ΣA)² as the nodes' jumps."""
    out_degree = array(graph.outgoing.row_sums())
    total = out_degree.sum() or 1.0
    nodes = np.zeros(graph.num_nodes, MODULE)
    nodes["source"] = resolution * (out_degree / total)
    nodes["target"] = array(graph.incoming.row_sums()) / total
    nodes["size"] = 1
    links = graph.undirected
    weight = kernel_weights(links.weight, np.float64) / total * (2 if graph.is_symmetric else 1)
    return Level(adjacency(links, weight), nodes, group_exit=np.zeros(1), teleports=False)


def _iterate(level: Level, partition: Partition, rng: random.Random) -> np.ndarray:
    """Contract connected parts of the modules until none joins another; those are the clusters."""
    place = np.arange(len(level), dtype=np.uint32)
    while True:
        order, parts = permutation(len(level), rng.getrandbits(63)), level.singletons()
        _raise_modularity(level.links, level.nodes, partition, order, ANYWHERE)
        _raise_modularity(level.links, level.nodes, parts, order, partition.labels)
        if parts.num_modules() == len(level):
            return place
        level, parent = level.contract(parts)
        partition, place = partition.contracted(parent, len(level)), parent.take(place)


@kernel
def _raise_modularity(
    links: Adjacency,
    nodes: np.ndarray,
    partition: Partition,
    order: np.ndarray,
    enclosing: np.ndarray,
) -> None:
    """Visit the nodes in `order`, and again those that a neighbour left, until none moves.

    Joining a module gains the links to it less the expected ones. Given labels as `enclosing`,
    one sweep refines them: lone nodes join linked modules inside their label.
    """
    labels, modules = partition.labels, partition.modules
    refining = len(enclosing) > 0
    near, waiting = np.empty(len(nodes) + 1, np.uint32), np.ones(len(nodes), np.bool_)
    empty, moved = 0, True
    while moved:
        moved = False
        for i in order:
            if not waiting[i]:
                continue
            waiting[i] = False
            node, own = nodes[i], labels[i]
            home = modules[own]
            if refining and home.size > node.size:
                continue
            count = sum_links(links, i, partition, enclosing, near)
            count_in(home, node, -1)
            margin = 1e-10 * node.target + 1e-15  # rounding must not move a node
            best, choice = home.link - jumps_between(node, home) + margin, own
            home.link = 0.0
            for k in range(count):
                other = modules[near[k]]
                gain = other.link - jumps_between(node, other)
                other.link = 0.0
                if gain > best:
                    best, choice = gain, near[k]
            if best < 0.0 and home.size > 0:
                empty = next_empty(modules, empty)
                choice = np.uint32(empty)
            count_in(modules[choice], node, 1)
            labels[i] = choice
            if choice != own and not refining:
                moved = True
                for entry in range(links.ptr[i], links.ptr[i + 1]):
                    j = links.col[entry]
                    waiting[j] |= labels[j] != choice
