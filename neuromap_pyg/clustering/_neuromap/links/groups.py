"""Groups of modules, by the modularity of the flow between them."""

import random
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import between_nodes, leiden, modularity_level, modularity_of
from neuromap_pyg._search.modules import TINY
from neuromap_pyg.clustering._neuromap.chance import chance_modularity
from neuromap_pyg.clustering.labels import intersections


class Groups(NamedTuple):
    modules: "Modules"  #: the groups, as modules of the nodes
    modularity: float  #: on the flow between the modules that were grouped
    excess: float  #: that less what chance gives
    leak: float  #: the share of that flow which leaves its group


@dataclass(frozen=True)
class Modules:
    """A partition of the nodes, which is contracted and grouped only once."""

    leaves: Level
    labels: np.ndarray  #: 0..k-1
    rng: random.Random
    united: tuple[Level, np.ndarray] | None = None  #: finer modules, and the label of each

    @cached_property
    def coarse(self) -> Level:
        """Contracted from the modules that these unite, where those are known."""
        level, labels = self.united or (self.leaves, self.labels)
        return level.contract(level.partition(labels))[0]

    @cached_property
    def groups(self) -> Groups:
        """Chance links only within each component, so separate graphs are no groups."""
        between = between_nodes(self.coarse)
        component, target = self._components, between.nodes["target"].clip(0)
        between.nodes["target"] = target / (np.bincount(component, target)[component] + TINY)
        return self._grouped(between)

    @cached_property
    def groups_across_components(self) -> Groups:
        linked = self._components[np.not_equal(self.coarse.links.start, self.coarse.links.stop)]
        if np.all(linked == linked[:1]):
            return self.groups
        return self._grouped(between_nodes(self.coarse))

    def best_unions(self, resolution: float = 1.0) -> np.ndarray:
        """The nodes' labels in the unions of these modules that have the most modularity."""
        nodes = self.leaves.nodes
        leaving, entering = (np.bincount(self.labels, nodes[end]) for end in ("exit", "enter"))
        level = modularity_level(self.coarse.links, leaving, entering, resolution)
        return leiden(level, self.rng, iterations=2).take(self.labels)

    def groupings(self, count: int) -> list[np.ndarray]:
        """`best_unions` at resolutions from 2 down to 0.18.

        The modules themselves are among them only where no grouping has `count` groups.
        """
        found = [self.best_unions(2 ** (half_octaves / 2)) for half_octaves in range(2, -6, -1)]
        return found if found[0].max() >= count else [self.labels, *found]

    def relabeled(self, labels: np.ndarray) -> "Modules":
        return Modules(self.leaves, labels, self.rng)

    @cached_property
    def _components(self) -> np.ndarray:
        return self.coarse.components()

    @cached_property
    def _by_chance(self) -> float:
        return chance_modularity(self.leaves, self.labels)

    def _grouped(self, between: Level) -> Groups:
        groups = leiden(between, self.rng, iterations=2)
        if groups.max() + 1 == len(between):
            return Groups(self.relabeled(self.labels), modularity=0.0, excess=0.0, leak=1.0)
        modularity = modularity_of(between, groups)
        leak = 1 - between.links_inside(groups).sum()
        above = Modules(self.leaves, groups.take(self.labels), self.rng, (self.coarse, groups))
        return Groups(above, modularity, modularity - self._by_chance, leak)


def pieces(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The intersections of two partitions' clusters."""
    return array(intersections(torch.from_numpy(first), torch.from_numpy(second)))
