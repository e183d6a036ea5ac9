"""Moves of single nodes that pay a toll, keep to limits on size, or restore those limits."""

import heapq
from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.adjacency import Adjacency, row_length
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.edits.prices import NEVER, merge_price, split_price, sum_by_module
from neuromap_pyg._search.link_sums import LinkSums, new_link_sums, take_sum
from neuromap_pyg._search.modules import MAP_EQUATION, Partition, jumps_between
from neuromap_pyg._search.moves.objectives import move_if_better, without

_MAX_SWEEPS = 20
_HUB = 64  # links, from which a waiting node is not priced anew at each neighbour's move


class _State(NamedTuple):
    links: Adjacency
    nodes: np.ndarray
    partition: Partition
    most_links: int


class _Move(NamedTuple):
    price: float
    target: Any  #: an int64; -1 if no linked module has room
    link: float
    home_link: float


def settle(
    level: Level, partition: Partition, tolls: np.ndarray, min_size: int, max_size: int
) -> None:
    """Move nodes to modules that hold more of their links, where that saves their `tolls` [N].

    No module of `min_size` nodes shrinks, nor one of `max_size` grows. Writes `partition`.
    """
    outward = level.nodes["exit"] + level.nodes["enter"]
    is_awake = (4 * level.links_inside(partition.labels) < outward) & (tolls < NEVER)
    _settle(_state(level, partition), tolls, is_awake, min_size, max_size)


def level_out(
    level: Level, partition: Partition, is_free: np.ndarray, count: int, size: int
) -> None:
    """Move free nodes from modules above `size` to those below it, the cheapest first.

    It ends when either kind runs out. The modules are the first `count`, empty ones too. Writes
    `partition`.
    """
    outward = level.nodes["exit"] + level.nodes["enter"]
    hold = level.links_inside(partition.labels) / np.where(outward > 0, outward, 1)
    free = is_free.nonzero()[0]
    loosest_first = free[np.lexsort([outward[free], hold[free]])]
    _level_out(_state(level, partition), loosest_first, is_free, count, size)


def _state(level: Level, partition: Partition) -> _State:
    return _State(level.links, level.nodes, partition, level.link_counts.most)


@kernel
def _settle(
    state: _State, tolls: np.ndarray, is_awake: np.ndarray, min_size: int, max_size: int
) -> None:
    links, (labels, modules, _) = state.links, state.partition
    table = new_link_sums(state.most_links + 1)
    for _sweep in range(_MAX_SWEEPS):
        has_moved = False
        for i in range(len(labels)):
            if not is_awake[i]:
                continue
            is_awake[i] = False
            if modules[labels[i]].size == min_size:
                continue
            move = _cheapest_move(state, i, max_size, table)
            if move.link > move.home_link and _made(state, i, move, tolls[i]):
                has_moved = True
                for entry in range(links.start[i], links.stop[i]):
                    j = links.col[entry]
                    is_awake[j] |= labels[j] != labels[i] and tolls[j] < NEVER
        if not has_moved:
            return


@kernel
def _level_out(
    state: _State, loosest_first: np.ndarray, is_free: np.ndarray, count: int, size: int
) -> None:
    links, (labels, modules, _) = state.links, state.partition
    table = new_link_sums(state.most_links + 1)
    waiting = [(-NEVER, i) for i in np.sort(loosest_first) if modules[labels[i]].size > size]
    is_waiting = np.zeros(len(labels), np.bool_)
    taker = donor = 0
    while True:
        while taker < count and modules[taker].size >= size:
            taker += 1
        while donor < len(loosest_first) and modules[labels[loosest_first[donor]]].size <= size:
            donor += 1
        if taker == count or donor == len(loosest_first):
            return
        if waiting:
            _, i = heapq.heappop(waiting)
            is_waiting[i] = False
            if modules[labels[i]].size <= size:
                continue
            move = _cheapest_move(state, i, size, table)
            if move.target < 0:
                continue
            if waiting and move.price > waiting[0][0]:
                heapq.heappush(waiting, (move.price, i))
                is_waiting[i] = True
                continue
        else:  # no link leads to a module with room, so one grows from the loosest node
            i = loosest_first[donor]
            move = _cheapest_move(state, i, size, table)
            if move.target < 0:
                move = _Move(0.0, taker, 0.0, move.home_link)
        _made(state, i, move, -NEVER)
        for entry in range(links.start[i], links.stop[i]):
            j = np.int64(links.col[entry])
            is_priced = is_waiting[j] and row_length(links, j) >= _HUB
            if is_free[j] and modules[labels[j]].size > size and not is_priced:
                heapq.heappush(waiting, (-NEVER, j))


@subroutine
def _cheapest_move(state: _State, i: int, max_size: int, table: LinkSums) -> _Move:
    """To a linked module of fewer than `max_size` nodes."""
    labels, modules, index_rates = state.partition
    node, home = state.nodes[i], modules[labels[i]]
    count = sum_by_module(state.links, labels, i, table)
    home_link = take_sum(table, 0)[1]
    leaving = split_price(home, node, home_link, index_rates[0])
    rate = index_rates[0] + home_link + jumps_between(node, without(home, node, home_link))
    best = _Move(NEVER, -1, 0.0, home_link)
    for place in range(np.uint64(1), count):
        label, link = take_sum(table, place)
        if modules[label].size < max_size:
            price = leaving + merge_price(modules[label], node, link, rate)
            if price < best.price:
                best = _Move(price, np.int64(label), link, home_link)
    return best


@subroutine
def _made(state: _State, i: int, move: _Move, toll: float) -> bool:
    labels, modules, index_rates = state.partition
    home, target = modules[labels[i]], modules[move.target]
    node = state.nodes[i]
    is_made = move_if_better(
        MAP_EQUATION, node, home, move.home_link, target, move.link, index_rates, toll
    )
    if is_made:
        labels[i] = move.target
    return is_made
