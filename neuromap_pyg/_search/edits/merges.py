"""Merges of linked modules, the cheapest first."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.adjacency import Adjacency
from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.edits.prices import NEVER, coupling, merge_price, sum_by_module
from neuromap_pyg._search.link_sums import LinkSums, new_link_sums, take_sum
from neuromap_pyg._search.modules import MAP_EQUATION, Partition
from neuromap_pyg._search.moves.objectives import move_if_better


class Offers(NamedTuple):
    """What each module would give to join another."""

    price: np.ndarray  #: [modules]: in nats; `-NEVER` where it only takes others in
    min_coupling: np.ndarray  #: [modules]

    @staticmethod
    def at_any_price(is_seeking: np.ndarray) -> "Offers":
        return Offers(np.where(is_seeking, NEVER, -NEVER), np.zeros(len(is_seeking)))


class _Round(NamedTuple):
    links: Adjacency
    partition: Partition
    offers: Offers
    is_pinned: np.ndarray  #: [modules]
    max_size: int


@dataclass(frozen=True)
class Merger:
    level: Level
    is_pinned: np.ndarray  #: [N]: two modules with such nodes never merge
    max_size: int

    def merged(
        self,
        labels: np.ndarray,
        offers_of: Callable[[np.ndarray, np.ndarray], Offers],
        min_count: int = 1,
    ) -> np.ndarray:
        """Labels 0..k-1, once no module is left that can pay for a merge.

        `offers_of(modules, labels)` is asked before each round, with the records of the modules.
        """
        coarse, labels = self.level.contract(self.level.partition(labels))
        while len(coarse) > min_count:
            is_pinned = np.bincount(labels[self.is_pinned], minlength=len(coarse)) > 0
            partition, offers = coarse.singletons(), offers_of(coarse.nodes, labels)
            state = _Round(coarse.links, partition, offers, is_pinned, self.max_size)
            # A union may be cheaper to merge again than the next pair, so some merges wait.
            most = (len(coarse) - min_count + 1) // 2
            if not _merge_round(state, coarse.nodes, most, coarse.link_counts.most):
                break
            coarse, parent = coarse.contract(partition)
            labels = parent.take(labels)
        return labels.astype(np.int64)

    def pooled(self, labels: np.ndarray, below: int, min_count: int = 1) -> np.ndarray:
        """With modules of fewer than `below` nodes joined to the smallest others, linked or not."""
        sizes = np.bincount(labels)
        is_pinned = np.bincount(labels[self.is_pinned], minlength=len(sizes)) > 0
        heaps: list[list[tuple[int, int]]] = [[], []]  # of the free modules, and of the pinned
        for module in sizes.argsort(kind="stable").tolist():
            heaps[int(is_pinned[module])].append((int(sizes[module]), module))
        free, pinned = heaps
        joins: list[tuple[int, int]] = []
        while free and len(free) + len(pinned) > max(min_count, 1):
            size, module = heapq.heappop(free)
            heap = min(filter(None, heaps), key=lambda heap: heap[0])
            other_size, other = heap[0]
            if min(size, other_size) >= below or size + other_size > self.max_size:
                break
            heapq.heapreplace(heap, (size + other_size, other))
            joins.append((module, other))
        union = np.arange(len(sizes))
        for module, other in reversed(joins):
            union[module] = union[other]
        return compact(union.take(labels))


@kernel
def _merge_round(state: _Round, nodes: np.ndarray, most: int, most_links: int) -> int:
    """Up to `most` modules join others, unless they have grown already. Returns how many did."""
    labels, modules, index_rates = state.partition
    table = new_link_sums(most_links + 1)
    seekers = (state.offers.price > -NEVER).nonzero()[0]
    waiting, count = [(-NEVER, i) for i in seekers], 0
    while waiting and count < most:
        _, i = heapq.heappop(waiting)
        if modules[i].size != nodes[i].size:
            continue
        price, other, link = _cheapest_partner(state, i, table)
        if other < 0:
            continue
        if waiting and price > waiting[0][0]:
            heapq.heappush(waiting, (price, i))
            continue
        move_if_better(
            MAP_EQUATION, nodes[i], modules[i], 0.0, modules[other], link, index_rates, -NEVER
        )
        labels[i] = other
        state.is_pinned[other] |= state.is_pinned[i]
        count += 1
    return count


@subroutine
def _cheapest_partner(state: _Round, i: int, table: LinkSums) -> tuple[float, np.int64, float]:
    """The price, the module or -1, and the link to it."""
    labels, modules, index_rates = state.partition
    count = sum_by_module(state.links, labels, i, table)
    take_sum(table, 0)
    best, partner, partner_link = state.offers.price[i], np.int64(-1), 0.0
    for place in range(np.uint64(1), count):
        label, link = take_sum(table, place)
        other = modules[label]
        is_too_large = other.size + modules[i].size > state.max_size
        if is_too_large or (state.is_pinned[i] and state.is_pinned[label]):
            continue
        if coupling(other, modules[i], link) < state.offers.min_coupling[i]:
            continue
        price = merge_price(other, modules[i], link, index_rates[0])
        if price < best:
            best, partner, partner_link = price, np.int64(label), link
    return best, partner, partner_link
