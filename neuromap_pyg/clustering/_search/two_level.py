"""The search for the partition of a level with the shortest codelength."""

import random
from dataclasses import dataclass

import numpy as np

from neuromap_pyg.clustering._search.coarse_graph import Level, compact
from neuromap_pyg.clustering._search.contraction import adopt_labels, permutation
from neuromap_pyg.clustering._search.modules import ANYWHERE, Partition, xlogx
from neuromap_pyg.clustering._search.moves import move_nodes

ROUNDING = 1e-11
_MAX_CYCLES = 100
# Modules change in size too, which no link reports. So each cycle takes this share of a node's
# exit and enter flow off its slack, and close calls are made again.
_DRIFT = 0.15


@dataclass
class TwoLevelSearch:
    """Cycles of moving nodes, contracting, and moving again on the way back.

    The first cycle contracts whole modules, as the Louvain method does. Later ones contract parts
    of modules, as the Leiden method does, so that a part can join another module or split off.
    """

    rng: random.Random
    tolerance: float  #: stop once a cycle saves less than this share of the codelength

    def best_partition(self, level: Level, start: np.ndarray | None = None) -> Partition:
        """From single nodes, or from the labels `start`, which the result is never worse than."""
        if start is None:
            found, slack = self._agglomerated(level)
            return self._or_undivided(level, self._improved(level, found, slack))
        # Moves alone cannot undo a start that is much too coarse.
        pieces, _ = self._agglomerated(level.within(start))
        found = _better(level, self._improved(level, pieces), level.partition(start))
        if found is not pieces:
            found = self._improved(level, found)
        return self._or_undivided(level, found)

    def _agglomerated(self, level: Level) -> tuple[Partition, np.ndarray]:
        """The first cycle's partition, and each node's slack in it."""
        # Light nodes go first, so that hubs choose among modules that have formed. Later orders
        # are random, so that each cycle tries other parts.
        through = level.nodes["exit"] + level.nodes["enter"]
        quarter_octave = (through.view(np.int64) >> 50).astype(np.int16)  # a float's top bits
        order = self._order(level)
        order = order.take(quarter_octave.take(order).argsort(kind="stable"))
        partition, slack = level.singletons(), np.zeros(len(order))
        _move(level, partition, order, slack)
        self._cycle(level, partition, order, slack, budget=0)
        return partition, slack

    def _improved(
        self, level: Level, partition: Partition, slack: np.ndarray | None = None
    ) -> Partition:
        slack = np.zeros(len(level)) if slack is None else slack
        drift = _DRIFT * (level.nodes["exit"] + level.nodes["enter"])
        entropy = -xlogx(level.nodes["flow"]).sum() - xlogx(level.group_exit).sum()
        cost = partition.costs().sum()
        # In a dense graph parts keep most links, and level after level of them gains little.
        budget = (len(level.links.col) + 8 * len(level)) * 3 // 4
        for _ in range(_MAX_CYCLES):
            slack -= drift
            self._cycle(level, partition, self._order(level), slack, budget)
            before, cost = cost, partition.costs().sum()
            if before - cost <= self.tolerance * abs(cost + entropy) + ROUNDING:
                break
        return partition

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

    def _or_undivided(self, level: Level, found: Partition) -> Partition:
        """Where modules barely show, one module is shorter, yet no single merge leads there."""
        group, exit = level.nodes["group"], level.group_exit
        flow = np.bincount(group, level.nodes["flow"], len(exit))
        # A group's enter flow is close to its exit flow, and equal at the top of a tree.
        undivided = xlogx(flow + exit) - 2 * xlogx(exit) + xlogx(2 * exit)
        if (found.costs() <= undivided + ROUNDING).all():
            return found
        found = _better(level, found, self._improved(level, level.partition(level.components())))
        return _better(level, found, level.partition(compact(group)))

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


def _better(level: Level, first: Partition, second: Partition) -> Partition:
    """In each group the shorter of the two, and the first at a tie."""
    wins = second.costs() < first.costs() - ROUNDING
    if wins.all():
        return second
    if not wins.any():
        return first
    shifted = second.labels.astype(np.int64) + len(level)
    return level.partition(compact(np.where(wins[level.nodes["group"]], shifted, first.labels)))
