"""A warm start: an earlier partition, changed only where today's links clearly ask for it.

A change must save a toll for the nodes that it gives another id. Without one, the many partitions
of nearly equal codelength would take turns from day to day.
"""

import math
import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.edits.halves import Halves, find_halves
from neuromap_pyg._search.edits.merges import Merger, Offers
from neuromap_pyg._search.edits.prices import NEVER
from neuromap_pyg._search.edits.shifts import settle
from neuromap_pyg._search.edits.sizes import Limits

_TOLL = 0.5 * math.log(2)  # half a bit for each visit to a node that changes
_MAX_DEPTH = 6  # of halves within halves
_FAINT = 0.04  # a coupling below which no merge pays, and so none is priced
# Where the scale is that of the earlier clusters:
_FUSED = 0.7  # the coupling from which two of them are one
_APART = 0.5  # the coupling below which two halves are, if the other clusters have no weak cuts
_SUBSTANTIAL = 0.2  # the share of a typical cluster's size that a new one needs


@dataclass(frozen=True)
class WarmStart:
    level: Level
    previous: np.ndarray  #: [N]: 0..k-1, and -1 at new nodes
    is_pinned: np.ndarray  #: [N]: nodes that keep their cluster
    limits: Limits  #: no change breaks these sizes, but neither are they restored
    #: Whether the clusters are at a scale of their own, and not the modules of `level`. Its
    #: codelength would then split them all, and it must be at Markov time 1.
    has_own_scale: bool
    rng: random.Random
    are_connected: bool = True  #: whether only links hold the clusters together

    def moved(self) -> np.ndarray:
        """Labels after single moves. The earlier ones keep their ids, and new nodes have others."""
        labels, is_new = self.previous.copy(), self.previous < 0
        if is_new.any():
            labels[is_new] = labels.max() + 1 + np.arange(np.count_nonzero(is_new))
            labels = self._settled(labels, np.where(is_new, 0.0, NEVER), may_empty=True)
        return self._settled(labels, self._tolls, may_empty=not self._is_counted)

    def regrouped(self, moved: np.ndarray) -> np.ndarray:
        """The `moved` labels after splits and merges, as 0..k-1.

        Those are made only if they leave a number of clusters that the limits allow.
        """
        labels = self._merger.merged(self._split(compact(moved)), self._offers)
        if not self.limits.min_count <= labels.max() + 1 <= self.limits.max_count:
            return self._without_births(moved)
        if np.array_equal(labels, compact(moved)):
            return labels
        return compact(self._settled(labels, self._tolls, may_empty=not self._is_counted))

    def are_crumbs(self, labels: np.ndarray) -> np.ndarray:
        """For each cluster, whether it is of new nodes, and too few to stand beside the others."""
        return self._are_new(labels) & (np.bincount(labels) < _SUBSTANTIAL * self._typical_size)

    def _without_births(self, moved: np.ndarray) -> np.ndarray:
        """With the clusters of new nodes joined to the earlier ones."""
        is_earlier = moved <= self.previous.max()
        merger = Merger(self.level, is_earlier, len(moved))
        labels = merger.merged(
            moved, lambda _, labels: Offers.at_any_price(np.bincount(labels, is_earlier) == 0)
        )
        return merger.pooled(labels, below=len(moved))

    @property
    def _is_counted(self) -> bool:
        return self.limits.min_count == self.limits.max_count

    @cached_property
    def _tolls(self) -> np.ndarray:
        tolls = _TOLL * self.level.nodes["flow"] * (self.previous >= 0)
        tolls[self.is_pinned] = NEVER
        return tolls

    @property
    def _merger(self) -> Merger:
        return Merger(self.level, self.is_pinned, self.limits.max_size)

    @cached_property
    def _typical_size(self) -> float:
        """Of the earlier cluster that the median node was in."""
        sizes = np.sort(np.bincount(self.previous + 1)[1:])
        return sizes[sizes.cumsum().searchsorted(sizes.sum() / 2)]

    def _settled(self, labels: np.ndarray, tolls: np.ndarray, may_empty: bool) -> np.ndarray:
        partition, least = self.level.partition(labels), self.limits.min_size
        least = 0 if may_empty and least == 1 else least
        settle(self.level, partition, tolls, least, self.limits.max_size)
        return partition.labels.astype(np.int64)

    def _split(self, labels: np.ndarray) -> np.ndarray:
        is_tried = np.ones(labels.max() + 1, bool)
        by_components, max_coupling = self.has_own_scale and self.are_connected, None
        for _ in range(_MAX_DEPTH):
            partition = self.level.partition(labels)
            halves = find_halves(self.level, partition, is_tried, self.rng, by_components)
            modules = partition.modules[: len(is_tried)]
            splits = (halves.price < -_TOLL * halves.flow) & ~self._parts_pins(halves, labels)
            splits &= halves.size >= self.limits.min_size
            if self.has_own_scale:
                if max_coupling is None:
                    # Coarse clusters all have weak cuts, which vary the more the weaker they are.
                    usual = _median_of_others(halves.coupling, modules["flow"])
                    max_coupling = np.minimum(usual**2, _APART)
                least = _SUBSTANTIAL * np.minimum(modules["size"], self._typical_size)
                splits &= (halves.coupling < max_coupling) & (halves.size >= least)
                max_coupling = np.append(max_coupling, max_coupling[splits])
            if not splits.any():
                break
            labels = halves.split(labels, splits.nonzero()[0])
            is_tried = np.append(splits, splits[splits])
        return labels

    def _parts_pins(self, halves: Halves, labels: np.ndarray) -> np.ndarray:
        """For each module, whether both halves hold pinned nodes."""
        count, leaving = len(halves.price), halves.nodes[self.is_pinned[halves.nodes]]
        in_half = np.bincount(labels[leaving], minlength=count)
        return (in_half > 0) & (in_half < np.bincount(labels[self.is_pinned], minlength=count))

    def _offers(self, modules: np.ndarray, labels: np.ndarray) -> Offers:
        is_earlier = self.previous >= 0
        tolls = _TOLL * np.bincount(labels, self.level.nodes["flow"] * is_earlier)
        if not self.has_own_scale:
            return Offers(-tolls, np.full(len(modules), _FAINT))
        price = np.where(self.are_crumbs(labels), NEVER, -tolls)
        return Offers(price, np.where(self._are_new(labels), 0.0, _FUSED))

    def _are_new(self, labels: np.ndarray) -> np.ndarray:
        return 2 * np.bincount(labels, self.previous >= 0) < np.bincount(labels)


def _median_of_others(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each value below it, the weighted median of the others; 1 where there are none."""
    order = values.argsort(kind="stable")
    place = weights[order].cumsum().searchsorted((weights.sum() + weights) / 2, side="right")
    return np.append(values[order], 1.0)[place]
