"""The search for the partition of a level with the shortest codelength."""

import random
from dataclasses import dataclass

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.combine import ROUNDING, better, merged_where_shorter, mixed
from neuromap_pyg._search.contraction import adopt_labels
from neuromap_pyg._search.modules import TINY, Partition
from neuromap_pyg._search.moves.order import at_random, light_first
from neuromap_pyg._search.moves.visits import linked_parts, move_nodes

_TOLERANCE, _HURRIED_TOLERANCE = 0.001, 0.005
_LARGE = 25_000  # nodes
# A contraction that keeps more than this share of the nodes is a hurried cycle's last.
_MOST_KEPT = 0.8
_MAX_CYCLES = 100
# Parts are contracted only in modules of this size, and if they make this share of their joins.
_LEAST_MEAN_SIZE, _LEAST_JOINS = 1.3, 0.1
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
    #: Stop once a cycle saves less than this share of the codelength; `None` chooses by size.
    tolerance: float | None = None

    def best_partition(self, level: Level, start: np.ndarray | None = None) -> Partition:
        """From single nodes, or from the labels `start`, which the result is never worse than."""
        slack = np.zeros(len(level))
        if start is None:
            if self._hurries_at(level):
                return self._hurried(level, slack)
            found = self._agglomerated(level, level.singletons(), slack)
            return self._divided(level, self._merged(level, self._improved(level, found, slack)))
        # Moves alone cannot undo a start that is much too coarse.
        pieces = self._agglomerated(level.within(start), level.singletons(), slack)
        pieces = level.partition(pieces.labels)  # summed anew, as jumps cross the start's borders
        pieces = self._improved(level, pieces)
        found = better(level, pieces, level.partition(start))
        return self._merged(level, found if found is pieces else self._improved(level, found))

    def moved(self, level: Level, start: np.ndarray) -> Partition:
        """The labels `start` after moves of single nodes alone."""
        partition = level.partition(start)
        move_nodes(level, partition, at_random(level, self.rng), np.zeros(len(level)))
        return partition

    def tolerance_at(self, level: Level) -> float:
        if self.tolerance is not None:
            return self.tolerance
        return _HURRIED_TOLERANCE if self._hurries_at(level) else _TOLERANCE

    def _hurries_at(self, level: Level) -> bool:
        return self.tolerance is None and is_large(level)

    def _hurried(self, level: Level, slack: np.ndarray) -> Partition:
        """One cycle. More follow only if its last moves saved much, as they do on meshes."""
        found, order = level.singletons(), light_first(level, self.rng)
        move_nodes(level, found, order, slack)
        self._merge_above(level, found, slack)
        before = found.cost()
        move_nodes(level, found, order, slack)
        if self._saves(level, before, found.cost()):
            return self._improved(level, found, slack)
        return found

    def _merge_above(self, level: Level, partition: Partition, slack: np.ndarray) -> None:
        """Contract and move for as long as that shrinks the level much; then try the unions.

        Writes `partition`, and the `slack` of the nodes that should be visited again.
        """
        coarse, parent = level.contract(partition)
        above = partition.contracted(parent, len(coarse))
        is_top = not _shrinks(level, len(coarse))
        if is_top:
            above.overwrite(self._unions(coarse))
        if not is_top or _shrinks(coarse, above.num_modules()):
            order, coarse_slack = light_first(coarse, self.rng), np.zeros(len(coarse))
            move_nodes(coarse, above, order, coarse_slack)
            self._merge_above(coarse, above, coarse_slack)
            move_nodes(coarse, above, order, coarse_slack - _drift(coarse))
        adopt_labels(level.links, parent, above.labels, partition.labels, slack)

    def _agglomerated(self, level: Level, partition: Partition, slack: np.ndarray) -> Partition:
        """The first cycle, which starts with the nodes that have no `slack`."""
        order = light_first(level, self.rng)
        move_nodes(level, partition, order, slack)
        self._cycle(level, partition, order, slack, budget=0)
        return partition

    def _improved(
        self, level: Level, partition: Partition, slack: np.ndarray | None = None
    ) -> Partition:
        slack = np.zeros(len(level)) if slack is None else slack
        drift = _drift(level)
        # In a dense graph parts keep most links, and level after level of them gains little.
        budget = (level.link_counts.total + 8 * level.num_linked) * 3 // 4
        for _ in range(_MAX_CYCLES):
            slack -= drift
            before = partition.cost()
            self._cycle(level, partition, at_random(level, self.rng), slack, budget)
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
        brief, slack = level.at_markov_time(_SHORT_TIME), np.where(freed, 0.0, np.finfo(float).max)
        start = mixed(brief, found.labels, np.arange(len(level)), freed)
        pieces = self._agglomerated(brief, start, slack)
        divided = level.partition(pieces.labels)
        self._cycle(level, divided, at_random(level, self.rng), _awake(freed), budget=0)
        divided = self._merged(level, divided)
        if self._saves(level, found.cost(), divided.cost()):
            divided = self._improved(level, divided)
        return better(level, found, divided)

    def _merged(self, level: Level, found: Partition) -> Partition:
        """With `_unions` of its modules, for as long as there are any."""
        while True:
            coarse, parent = level.contract(found)
            merged = self._unions(coarse)
            if merged.num_modules() == len(coarse):
                return found
            before, found = found.cost(), level.partition(merged.labels.take(parent))
            if not self._saves(level, before, found.cost()):
                grown = merged.modules["size"][merged.labels] > coarse.nodes["size"]
                move_nodes(level, found, at_random(level, self.rng), _awake(grown[parent]))
                return found
            found = self._improved(level, found)

    def _unions(self, coarse: Level) -> Partition:
        """Of many nodes at once, where that is shorter though no merge of two leads there.

        A longer Markov time proposes unions, and so do the components and the groups.
        """
        long = coarse.at_markov_time(_LONG_TIME)
        unions = self._agglomerated(long, long.singletons(), np.zeros(len(long)))
        merged = coarse.singletons()
        for labels in unions.labels, coarse.components(), compact(coarse.nodes["group"]):
            merged = merged_where_shorter(coarse, merged, labels)
        return merged

    def _cycle(
        self, level: Level, partition: Partition, order: np.ndarray, slack: np.ndarray, budget: int
    ) -> None:
        """Contract parts of modules until `budget` links are built, then whole modules."""
        stack = []
        while partition.num_modules() < len(level):
            parts = _parts(level, partition, order) if budget > 0 else partition
            coarse, parent = level.contract(parts)
            budget -= coarse.link_counts.total
            stack.append((level, partition, order, slack, parent))
            level, partition = coarse, partition.contracted(parent, len(coarse))
            order, slack = at_random(level, self.rng), np.zeros(len(level))
            move_nodes(level, partition, order, slack)
        if not stack:
            move_nodes(level, partition, order, slack)
        while stack:
            labels = partition.labels
            level, partition, order, slack, parent = stack.pop()
            adopt_labels(level.links, parent, labels, partition.labels, slack)
            move_nodes(level, partition, order, slack)

    def _saves(self, level: Level, before: float, after: float) -> bool:
        return before - after > self.tolerance_at(level) * abs(after + level.entropy) + ROUNDING


def is_large(level: Level) -> bool:
    """Whether its graphs are of a size at which the last tenths of a percent cost felt time."""
    return level.num_linked >= _LARGE * len(level.group_exit)


def _shrinks(level: Level, num_modules: int) -> bool:
    return level.linked_among(num_modules) < _MOST_KEPT * level.num_linked


def _awake(nodes: np.ndarray) -> np.ndarray:
    """A slack with which the others are visited only once a neighbour moves."""
    return np.where(nodes, 0.0, TINY)


def _drift(level: Level) -> np.ndarray:
    return _DRIFT * (level.nodes["exit"] + level.nodes["enter"])


def _parts(level: Level, partition: Partition, order: np.ndarray) -> Partition:
    """Linked parts of the modules, or the modules where parts would hardly shrink the level."""
    num_nodes, num_modules = level.num_linked, level.linked_among(partition.num_modules())
    if num_nodes <= _LEAST_MEAN_SIZE * num_modules:
        return partition
    parts = linked_parts(level, partition.labels, order)
    joins = len(level) - parts.num_modules()
    return parts if joins >= _LEAST_JOINS * (num_nodes - num_modules) else partition
