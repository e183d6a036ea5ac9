"""Modularity on the search's levels, and the Leiden method, which raises it."""

import random

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.contraction import permutation
from neuromap_pyg._search.modules import (
    ANYWHERE,
    MODULE,
    Adjacency,
    Partition,
    count_in,
    jumps_between,
    next_empty,
    sum_links,
)


def modularity_level(
    links: Adjacency, leaving: np.ndarray, entering: np.ndarray, resolution: float = 1.0
) -> Level:
    """The links A + Aᵀ over ΣA, and the null model's γ d_out d_inᵀ / (ΣA)² as the nodes' jumps."""
    total = leaving.sum() or 1.0
    nodes = np.zeros(len(leaving), MODULE)
    nodes["source"] = resolution * (leaving / total)
    nodes["target"] = entering / total
    nodes["size"] = 1
    links = links._replace(weight=links.weight / total)
    return Level(links, nodes, group_exit=np.zeros(1), teleports=False)


def between_nodes(level: Level, resolution: float = 1.0) -> Level:
    """The `modularity_level` of the flow that passes between the nodes of a level of flows."""
    return modularity_level(level.links, level.nodes["exit"], level.nodes["enter"], resolution)


def modularity_of(level: Level, labels: np.ndarray) -> float:
    """On a `modularity_level` whose degrees leave out self-loops."""
    source, target = (np.bincount(labels, level.nodes[end]) for end in ("source", "target"))
    return float(weight_inside(level.links, labels) - source @ target)


def leiden(
    level: Level, rng: random.Random, iterations: int = 1, start: np.ndarray | None = None
) -> np.ndarray:
    """Labels 0..k-1 of a `modularity_level`, from single nodes or from the labels `start`."""
    labels = np.arange(len(level)) if start is None else start
    for _ in range(iterations):
        labels = _leiden_iteration(level, level.partition(labels), rng)
    return compact(labels)


def _leiden_iteration(level: Level, partition: Partition, rng: random.Random) -> np.ndarray:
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
def weight_inside(links: Adjacency, labels: np.ndarray) -> float:
    """Of the links between different nodes of one label, each pair counted once."""
    total = 0.0
    for i in range(len(labels)):
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            j = links.col[entry]
            total += ((labels[j] == labels[i]) & (j != i)) * weight_at(links.weight, entry)
    return total / 2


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
