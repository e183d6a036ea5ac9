"""The search for the partition of a level with the shortest codelength."""

import random
from dataclasses import dataclass

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.combine import ROUNDING, better, merged_where_shorter, mixed
from neuromap_pyg._search.contraction import adopt_labels, permutation
from neuromap_pyg._search.modules import ANYWHERE, TINY, Partition
from neuromap_pyg._search.moves import move_nodes

_MAX_CYCLES = 100
# Modules change in size too, which no link reports. So each cycle takes this share of a node's
# exit and enter flow off its slack, and close calls are made again.
_DRIFT = 0.15
# Markov times at which modules are divided again, and at which unions of them are proposed.
_SHORT_TIME, _LONG_TIME = 0.8, 1.5
# The share of a graph's flow from which a module may have swallowed a community.
_DOMINANT = 0.2


@dataclass
class TwoLevelSearch:
    """Cycles of moving nodes, contracting, and moving again on the way back.

    The first cycle contracts whole modules, as the Louvain method does. Later ones contract parts
    of modules, as the Leiden method does, so that a part can join another module or split off.
    What no such move reaches is tried last: to merge many modules, and to divide a dominant one.
    """

    rng: random.Random
    tolerance: float  #: stop once a cycle saves less than this share of the codelength

    def best_partition(self, level: Level, start: np.ndarray | None = None) -> Partition:
        """From single nodes, or from the labels `start`, which the result is never worse than."""
        slack = np.zeros(len(level))
        if start is None:
            found = self._agglomerated(level, level.singletons(), slack)
            return self._divided(level, self._merged(level, self._improved(level, found, slack)))
        # Moves alone cannot undo a start that is much too coarse.
        pieces = self._agglomerated(level.within(start), level.singletons(), slack)
        pieces = self._improved(level, pieces)
        found = better(level, pieces, level.partition(start))
        return self._merged(level, found if found is pieces else self._improved(level, found))

    def moved(self, level: Level, start: np.ndarray) -> Partition:
        """The labels `start` after moves of single nodes alone."""
        partition = level.partition(start)
        _move(level, partition, self._order(level), np.zeros(len(level)))
        return partition

    def _agglomerated(self, level: Level, partition: Partition, slack: np.ndarray) -> Partition:
        """The first cycle, which starts with the nodes that have no `slack`."""
        # Light nodes go first, so that hubs choose among modules that have formed. Later orders
        # are random, so that each cycle tries other parts.
        through = level.nodes["exit"] + level.nodes["enter"]
        quarter_octave = (through.view(np.int64) >> 50).astype(np.int16)  # a float's top bits
        order = self._order(level)
        order = order.take(quarter_octave.take(order).argsort(kind="stable"))
        _move(level, partition, order, slack)
        self._cycle(level, partition, order, slack, budget=0)
        return partition

    def _improved(
        self, level: Level, partition: Partition, slack: np.ndarray | None = None
    ) -> Partition:
        slack = np.zeros(len(level)) if slack is None else slack
        drift = _DRIFT * (level.nodes["exit"] + level.nodes["enter"])
        # In a dense graph parts keep most links, and level after level of them gains little.
        budget = (len(level.links.col) + 8 * len(level)) * 3 // 4
        for _ in range(_MAX_CYCLES):
            slack -= drift
            before = partition.cost()
            self._cycle(level, partition, self._order(level), slack, budget)
            if not self._saves(level, before, partition.cost()):
                break
        return partition

    def _divided(self, level: Level, found: Partition) -> Partition:
        """With the dominant modules searched again from single nodes, if that is shorter.

        Such a module draws in a neighbouring community node by node, and no part of that gains by
        leaving alone. At a shorter Markov time the community forms before it is drawn in.
        """
        freed = found.modules["flow"][found.labels] > _DOMINANT
        if not freed.any():
            return found
        brief, slack = level.at_markov_time(_SHORT_TIME), np.where(freed, 0.0, 1e300)
        start = mixed(brief, found.labels, np.arange(len(level)), freed)
        pieces = self._agglomerated(brief, start, slack)
        divided = level.partition(pieces.labels)
        self._cycle(level, divided, self._order(level), np.where(freed, 0.0, TINY), budget=0)
        divided = self._merged(level, divided)
        if self._saves(level, found.cost(), divided.cost()):
            divided = self._improved(level, divided)
        return better(level, found, divided)

    def _merged(self, level: Level, found: Partition) -> Partition:
        """With the unions of many modules that are shorter, though no merge of two leads there.

        A longer Markov time proposes unions, and so do the components and the groups.
        """
        while True:
            coarse, parent = level.contract(found)
            long = coarse.at_markov_time(_LONG_TIME)
            unions = self._agglomerated(long, long.singletons(), np.zeros(len(long)))
            merged = coarse.singletons()
            for labels in unions.labels, coarse.components(), compact(coarse.nodes["group"]):
                merged = merged_where_shorter(coarse, merged, labels)
            if merged.num_modules() == len(coarse):
                return found
            before, found = found.cost(), level.partition(merged.labels.take(parent))
            if not self._saves(level, before, found.cost()):
                grown = merged.modules["size"][merged.labels] > coarse.nodes["size"]
                _move(level, found, self._order(level), np.where(grown[parent], 0.0, TINY))
                return found
            found = self._improved(level, found)

    def _cycle(
        self, level: Level, partition: Partition, order: np.ndarray, slack: np.ndarray, budget: int
    ) -> None:
        """Contract parts of modules until `budget` links are built, then whole modules."""
        stack = []
        while partition.num_modules() < len(level):
            parts = _parts(level, partition, order) if budget > 0 else partition
            coarse, parent = level.contract(parts)
            budget -= len(coarse.links.col)
            stack.append((level, partition, order, slack, parent))
            level, partition = coarse, partition.contracted(parent, len(coarse))
            order, slack = self._order(level), np.zeros(len(level))
            _move(level, partition, order, slack)
        if not stack:
            _move(level, partition, order, slack)
        while stack:
            labels = partition.labels
            level, partition, order, slack, parent = stack.pop()
            adopt_labels(level.links, labels.take(parent), partition.labels, slack)
            _move(level, partition, order, slack)

    def _saves(self, level: Level, before: float, after: float) -> bool:
        return before - after > self.tolerance * abs(after + level.entropy) + ROUNDING

    def _order(self, level: Level) -> np.ndarray:
        return permutation(len(level.nodes), self.rng.getrandbits(63))


def _move(
    level: Level,
    partition: Partition,
    order: np.ndarray,
    slack: np.ndarray,
    enclosing: np.ndarray = ANYWHERE,
) -> None:
    move_nodes(level.links, level.nodes, partition, order, slack, enclosing, level.teleports)


def _parts(level: Level, partition: Partition, order: np.ndarray) -> Partition:
    """Linked parts of the modules, or the modules where parts would hardly shrink the level."""
    count = partition.num_modules()
    if len(level) <= 1.3 * count:
        return partition
    parts = level.singletons()
    _move(level, parts, order, np.zeros(len(level)), enclosing=partition.labels)
    return parts if parts.num_modules() <= 0.1 * count + 0.9 * len(level) else partition
