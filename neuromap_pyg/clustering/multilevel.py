"""The search for the partition of a level with the shortest codelength."""

import random
from dataclasses import dataclass

import numpy as np

from neuromap_pyg._kernels.module_levels import ORDER_BUCKETS, adopt_labels, visit_order
from neuromap_pyg._kernels.module_moves import move_nodes
from neuromap_pyg.clustering.levels import Level, Partition, compact, xlogx

_NO_FENCE = np.empty(0, np.uint32)
_MAX_CYCLES = 50
ROUNDING = 1e-11
P = dict(budget=1.0, cheap=0.25)


@dataclass
class Multilevel:
    """Cycles of moving nodes, contracting, and moving again on the way back.

    The first cycle contracts whole modules, as the Louvain method does. Later ones contract parts
    of modules, as the Leiden method does, so that a part can join another module or split off.
    """

    rng: random.Random
    tolerance: float  #: stop once a cycle saves less than this share of the codelength

    def best_partition(self, level: Level, start: np.ndarray | None = None) -> Partition:
        """From single nodes, or from the labels `start`, which the result is never worse than."""
        if start is None:
            found = self._improved(level, self._agglomerated(level))
        else:
            # Moves alone cannot undo a start that is much too coarse.
            pieces = self._agglomerated(level.within(start))
            found = _better(level, self._improved(level, pieces), level.partition(start))
            if found is not pieces:
                found = self._improved(level, found)
        return self._or_undivided(level, found)

    def _agglomerated(self, level: Level) -> Partition:
        partition, slack = level.singletons(), np.zeros(len(level))
        order = self._order(level)
        _move(level, partition, order, slack)
        self._descend(level, partition, order, slack, 0)
        return partition

    def _improved(self, level: Level, partition: Partition) -> Partition:
        entropy = -xlogx(level.nodes["flow"]).sum() - xlogx(level.group_exit).sum()
        slack, cost = np.zeros(len(level)), partition.costs().sum()
        for _ in range(_MAX_CYCLES):
            self._descend(
                level,
                partition,
                self._order(level),
                slack,
                P["budget"] * (len(level.col) + 8 * len(level)),
            )
            before, cost = cost, partition.costs().sum()
            if before - cost <= self.tolerance * (cost + entropy) + ROUNDING:
                break
        return partition

    def _descend(
        self,
        level: Level,
        partition: Partition,
        order: np.ndarray,
        slack: np.ndarray,
        budget: float,
    ) -> None:
        """One cycle, which contracts parts of modules until it has built `budget` links."""
        stack = []
        while True:
            count = np.count_nonzero(partition.modules["size"])
            if count == len(level):
                break
            parts = partition
            if budget > 0:
                parts = level.singletons()
                _move(level, parts, order, np.zeros(len(level)), fence=partition.labels)
                if np.count_nonzero(parts.modules["size"]) > 0.1 * count + 0.9 * len(level):
                    parts = partition
            coarse, parent = level.contract(parts)
            budget -= len(coarse.col)
            labels = np.empty(len(coarse), np.uint32)
            labels[parent] = partition.labels
            stack.append((level, partition, order, slack, parent))
            level, partition = coarse, partition._replace(labels=labels)
            order, slack = self._order(level), np.zeros(len(level))
            _move(level, partition, order, slack)
        if not stack:
            _move(level, partition, order, slack)
        while stack:
            labels = partition.labels
            level, partition, order, slack, parent = stack.pop()
            adopt_labels(*level.links, labels.take(parent), partition.labels, slack)
            _move(level, partition, order, slack)

    def _or_undivided(self, level: Level, found: Partition) -> Partition:
        """Where modules barely show, one module is shorter, yet no single merge leads there."""
        group = level.nodes["group"]
        flow = np.bincount(group, level.nodes["flow"], len(level.group_exit))
        # A group's enter flow is close to its exit flow, and equal at the top of a tree.
        exit = level.group_exit
        undivided = xlogx(flow + exit) - 2 * xlogx(exit) + xlogx(2 * exit)
        if (found.costs() <= undivided + ROUNDING).all():
            return found
        found = _better(level, found, self._improved(level, level.partition(level.components())))
        return _better(level, found, level.partition(compact(group)))

    def _order(self, level: Level) -> np.ndarray:
        starts = np.zeros(ORDER_BUCKETS + 1, np.int64)
        shuffled, order = np.empty((2, len(level)), np.uint32)
        visit_order(level.nodes, self.rng.getrandbits(63), starts, shuffled, order)
        return order


def _move(
    level: Level,
    partition: Partition,
    order: np.ndarray,
    slack: np.ndarray,
    fence: np.ndarray = _NO_FENCE,
) -> None:
    near = level.scratch()
    move_nodes(*level.links, level.nodes, *partition, order, slack, fence, *near, level.teleports)


def _better(level: Level, first: Partition, second: Partition) -> Partition:
    """In each group the shorter of the two, and the first at a tie."""
    wins = second.costs() < first.costs() - ROUNDING
    if wins.all() or not wins.any():
        return second if wins.all() else first
    shifted = second.labels.astype(np.int64) + len(level)
    return level.partition(compact(np.where(wins[level.nodes["group"]], shifted, first.labels)))
