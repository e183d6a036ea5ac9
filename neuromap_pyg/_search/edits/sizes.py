"""Limits on the size and the number of modules, met by the cheapest splits, merges and moves."""

import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.combine import mixed_labels
from neuromap_pyg._search.edits.halves import find_halves
from neuromap_pyg._search.edits.merges import Merger, Offers
from neuromap_pyg._search.edits.prices import NEVER
from neuromap_pyg._search.edits.shifts import level_out, settle
from neuromap_pyg._search.modules import xlogx
from neuromap_pyg._search.two_level import TwoLevelSearch

_SHORTER_TIMES = (1.0, 0.7, 0.5, 0.25)  # factors, at which large modules are searched for pieces


class Limits(NamedTuple):
    """All inclusive. Nodes must fit into any number of modules in this range."""

    min_size: int
    max_size: int
    min_count: int
    max_count: int

    def admit(self, labels: np.ndarray) -> bool:
        """Of labels 0..k-1."""
        sizes = np.bincount(labels)
        is_counted = self.min_count <= len(sizes) <= self.max_count
        return bool(is_counted and self.min_size <= sizes.min() and sizes.max() <= self.max_size)


@dataclass(frozen=True)
class Resizer:
    level: Level
    limits: Limits
    pins: np.ndarray  #: [N]: nodes with one id stay together, and apart from others; -1 if free
    #: Whether the modules are at a scale of their own. The pieces of one then merge while they
    #: fit, and otherwise only while that shortens the codelength.
    has_own_scale: bool
    rng: random.Random

    def resized(self, labels: np.ndarray) -> np.ndarray:
        """From labels 0..k-1 that keep the pins, to such labels within the limits."""
        labels = self._without_small(self._without_large(labels))
        labels = self._fewer(self._more(labels))
        count = max(labels.max() + 1, self.limits.min_count)
        partition = self.level.partition(labels)
        for size in self.limits.max_size, self.limits.min_size:
            sizes = partition.modules["size"][:count]
            if sizes.min() < size < sizes.max():
                level_out(self.level, partition, ~self._is_pinned, count, size)
        return compact(partition.labels)

    @cached_property
    def _is_pinned(self) -> np.ndarray:
        return self.pins >= 0

    @property
    def _merger(self) -> Merger:
        return Merger(self.level, self._is_pinned, self.limits.max_size)

    def _is_in_large(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels)[labels] > self.limits.max_size

    def _without_large(self, labels: np.ndarray) -> np.ndarray:
        """Large modules are cut to pieces in two ways, and put together as far as they fit."""
        if not self._is_in_large(labels).any():
            return labels
        inner = self.level.within(labels)
        options = [
            self._rejoined(inner, labels, cut(labels)) for cut in (self._searched, self._halved)
        ]
        return self._cheaper_by_module(labels, *options)

    def _searched(self, labels: np.ndarray) -> np.ndarray:
        """The modules of ever shorter Markov times inside the large ones."""
        alone = np.arange(len(labels))
        for factor in _SHORTER_TIMES:
            is_cut = self._is_in_large(labels)
            if not is_cut.any():
                break
            inner = self.level.within(mixed_labels(alone, labels, is_cut)).at_markov_time(factor)
            found = TwoLevelSearch(self.rng).best_partition(inner).labels.astype(np.int64)
            # Recorded jumps may have joined nodes of different modules.
            found = np.unique(labels * len(labels) + found, return_inverse=True)[1]
            labels = mixed_labels(labels, found, is_cut)
        return labels

    def _halved(self, labels: np.ndarray) -> np.ndarray:
        """The large modules cut in two, again and again."""
        for _ in range(len(labels).bit_length()):
            is_large = np.bincount(labels) > self.limits.max_size
            halves = find_halves(self.level, self.level.partition(labels), is_large, self.rng)
            if not halves.size.any():
                break
            labels = halves.split(labels, halves.size.nonzero()[0])
        return labels

    def _rejoined(self, inner: Level, labels: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        """Of the `pieces` of the modules `labels`, those still too large fall to single nodes."""

        def offers(modules: np.ndarray, _: np.ndarray) -> Offers:
            is_small = modules["size"] < self.limits.min_size
            price = np.where(is_small | self.has_own_scale, NEVER, 0.0)
            return Offers(price, np.zeros(len(modules)))

        pieces = mixed_labels(pieces, np.arange(len(pieces)), self._is_in_large(pieces))
        pieces = replace(self._merger, level=inner).merged(self._with_pins_together(pieces), offers)
        partition = self.level.partition(pieces)
        tolls = np.where(self._is_in_large(labels) & ~self._is_pinned, 0.0, NEVER)
        settle(inner, partition, tolls, 0, self.limits.max_size)
        pieces = compact(partition.labels)
        return self._packed(pieces, labels) if self.has_own_scale else pieces

    def _cheaper_by_module(
        self, labels: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        """Of two divisions of the modules `labels`, for each module the one of fewer bits."""
        costs, entering = [], []
        for pieces in first, second:
            partition, module = self.level.partition(pieces), _module_of_pieces(pieces, labels)
            records = partition.modules[: len(module)]
            costs.append(np.bincount(module, records["cost"]))
            entering.append(np.bincount(module, records["enter"]))
        rate = entering[0].sum()
        more_index = xlogx(rate + entering[1] - entering[0]) - xlogx(rate)
        return mixed_labels(first, second, (costs[1] + more_index < costs[0])[labels])

    def _with_pins_together(self, labels: np.ndarray) -> np.ndarray:
        """In the piece that holds most of them."""
        pinned = self._is_pinned.nonzero()[0]
        pieces, first, votes = np.unique(labels[pinned], return_index=True, return_counts=True)
        order = np.argsort(-votes, kind="stable")
        ids, best = np.unique(self.pins[pinned[first[order]]], return_index=True)
        labels[pinned] = pieces[order[best]][ids.searchsorted(self.pins[pinned])]
        return compact(labels)

    def _packed(self, pieces: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Pieces of one module that no link joins, as where features hold it together."""
        sizes, module = np.bincount(pieces), _module_of_pieces(pieces, labels)
        union, host, room = np.arange(len(sizes)), 0, 0
        for piece in np.lexsort([sizes, module]).tolist():
            if module[piece] != module[host] or sizes[piece] > room:
                host, room = piece, self.limits.max_size
            union[piece] = host
            room -= sizes[piece]
        return compact(union.take(pieces))

    def _without_small(self, labels: np.ndarray) -> np.ndarray:
        least = self.limits.min_size
        if np.bincount(labels).min() >= least:
            return labels
        labels = self._merger.merged(
            labels, lambda modules, _: Offers.at_any_price(modules["size"] < least)
        )
        return self._merger.pooled(labels, below=least)

    def _more(self, labels: np.ndarray) -> np.ndarray:
        """By the cheapest cuts. Where none is left, modules are still missing."""
        while (missing := self.limits.min_count - labels.max() - 1) > 0:
            is_tried = np.bincount(labels) >= 2 * self.limits.min_size
            halves = find_halves(self.level, self.level.partition(labels), is_tried, self.rng)
            options = (halves.size >= self.limits.min_size).nonzero()[0]
            cheapest = options[halves.price[options].argsort(kind="stable")[:missing]]
            split = self._with_pins_together(halves.split(labels, cheapest))
            if split.max() <= labels.max():
                break
            labels = split
        return labels

    def _fewer(self, labels: np.ndarray) -> np.ndarray:
        """By the cheapest merges that fit; and then by some that leave nodes to be moved."""
        most = self.limits.max_count
        if labels.max() < most:
            return labels
        labels = self._merger.merged(
            labels, lambda modules, _: Offers.at_any_price(modules["size"] > 0), most
        )
        return replace(self._merger, max_size=len(labels)).pooled(labels, len(labels), most)


def _module_of_pieces(pieces: np.ndarray, labels: np.ndarray) -> np.ndarray:
    module = np.empty(pieces.max() + 1, np.int64)
    module[pieces] = labels
    return module
