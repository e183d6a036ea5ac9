"""Take from two partitions what is shorter in each."""

from typing import Any

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.modules import Partition, xlogx

ROUNDING = 1e-11


def better(level: Level, first: Partition, second: Partition) -> Partition:
    """In each group the shorter of the two, and the first at a tie."""
    wins = second.costs() < first.costs() - ROUNDING
    if wins.all():
        return second
    if not wins.any():
        return first
    return mixed(level, first.labels, second.labels, wins[level.nodes["group"]])


def merged_where_shorter(level: Level, found: Partition, coarser: np.ndarray) -> Partition:
    """`found`, with each module of the labels `coarser` that is shorter than its pieces."""
    unions = level.partition(coarser).modules
    union_of = np.zeros(len(found.modules), np.int64)
    union_of[found.labels] = coarser
    more_cost = unions["cost"] - np.bincount(union_of, found.modules["cost"], len(unions))
    more_enter = unions["enter"] - np.bincount(union_of, found.modules["enter"], len(unions))
    index_rates, group = found.index_rates.copy(), unions["group"]

    def change(union: Any) -> Any:
        rate = index_rates[group[union]]
        return more_cost[union] + xlogx(rate + more_enter[union]) - xlogx(rate)

    # Each union lowers the index rate, and with it what the others save. So the best goes first.
    alone, taken = change(np.arange(len(unions))), np.zeros(len(unions), bool)
    for union in alone.argsort(kind="stable")[: np.count_nonzero(alone < -ROUNDING)]:
        if change(union) < -ROUNDING:
            taken[union] = True
            index_rates[group[union]] += more_enter[union]
    if not taken.any():
        return found
    # Teleportation may have joined what `coarser` keeps apart, which the sums above overlook.
    return better(level, found, mixed(level, found.labels, coarser, taken[coarser]))


def mixed(level: Level, first: np.ndarray, second: np.ndarray, where: np.ndarray) -> Partition:
    return level.partition(mixed_labels(first, second, where))


def mixed_labels(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The labels `first`, but `second` at the nodes `where`, as 0..k-1."""
    return compact(np.where(where, second.astype(np.int64) + len(first), first))
