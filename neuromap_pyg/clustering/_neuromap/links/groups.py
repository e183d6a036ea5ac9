"""Groups of modules, by the modularity of the flow between them."""

import random
from typing import NamedTuple

import numpy as np

from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import (
    between_nodes,
    leiden,
    modularity_of,
)
from neuromap_pyg._search.modules import TINY
from neuromap_pyg.clustering._neuromap.chance import chance_modularity


def groupings(
    leaves: Level, modules: np.ndarray, count: int, rng: random.Random
) -> list[np.ndarray]:
    """Groups of the nodes' `modules` at resolutions from 2 down to 0.18.

    The modules themselves are among them only where no grouping has `count` groups.
    """
    levels = (between_nodes(leaves, 2 ** (half_octaves / 2)) for half_octaves in range(2, -6, -1))
    found = [best_unions(level, modules, rng) for level in levels]
    return found if found[0].max() >= count else [modules, *found]


def best_unions(nodes: Level, modules: np.ndarray, rng: random.Random) -> np.ndarray:
    """The unions of `modules` that have the most modularity on that level."""
    coarse, parent = nodes.contract(nodes.partition(modules))
    return leiden(coarse, rng, iterations=2).take(parent)


class Groups(NamedTuple):
    labels: np.ndarray  #: of the nodes
    modularity: float  #: on the flow between the modules
    excess: float  #: that less what chance gives
    leak: float  #: the share of that flow which leaves its group


def groups_of(
    leaves: Level, modules: np.ndarray, rng: random.Random, by_component: bool = True
) -> Groups:
    """With `by_component`, chance links only within each, so separate graphs are no groups."""
    coarse, parent = leaves.contract(leaves.partition(modules))
    between = between_nodes(coarse)
    if by_component:
        component, target = coarse.components(), between.nodes["target"].clip(0)
        between.nodes["target"] = target / (np.bincount(component, target)[component] + TINY)
    groups = leiden(between, rng, iterations=2)
    if groups.max() + 1 == len(coarse):
        return Groups(modules, modularity=0.0, excess=0.0, leak=1.0)
    modularity = modularity_of(between, groups)
    excess = modularity - chance_modularity(leaves.links, parent)
    leak = 1 - between.links_inside(groups).sum()
    return Groups(groups.take(parent), modularity, excess, leak)


def pieces(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersections of two partitions' clusters."""
    return np.unique(first * len(first) + second, return_inverse=True)[1]
