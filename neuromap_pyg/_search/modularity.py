"""Modularity on the search's levels, and the Leiden method, which raises it."""

import random

import numpy as np

from neuromap_pyg._search.adjacency import Adjacency
from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.modules import MODULARITY, Partition, empty_modules
from neuromap_pyg._search.moves.order import at_random
from neuromap_pyg._search.moves.visits import linked_parts, move_nodes


def modularity_level(
    links: Adjacency, leaving: np.ndarray, entering: np.ndarray, resolution: float = 1.0
) -> Level:
    """The links A + Aᵀ over ΣA, and the null model's γ d_out d_inᵀ / (ΣA)² as the nodes' jumps."""
    total = leaving.sum() or 1.0
    nodes = empty_modules(len(leaving))
    nodes["source"] = resolution * (leaving / total)
    nodes["target"] = entering / total
    nodes["size"] = 1
    links = links._replace(weight=links.weight / total)
    return Level(links, nodes, group_exit=np.zeros(1), objective=MODULARITY)


def between_nodes(level: Level, resolution: float = 1.0) -> Level:
    """The `modularity_level` of the flow that passes between the nodes of a level of flows."""
    return modularity_level(level.links, level.nodes["exit"], level.nodes["enter"], resolution)


def modularity_of(level: Level, labels: np.ndarray) -> float:
    """On a `modularity_level` whose degrees leave out self-loops."""
    source, target = (np.bincount(labels, level.nodes[end]) for end in ("source", "target"))
    return float(level.links_inside(labels).sum() - source @ target)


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
        order = at_random(level, rng)
        move_nodes(level, partition, order, np.zeros(len(level)))
        parts = linked_parts(level, partition.labels, order)
        if parts.num_modules() == len(level):
            return place
        level, parent = level.contract(parts)
        partition, place = partition.contracted(parent, len(level)), parent.take(place)
