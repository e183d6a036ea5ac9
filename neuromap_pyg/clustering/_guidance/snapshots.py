"""When an earlier partition is a good start, and the labels that it leads to."""

import random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.edits.sizes import Limits
from neuromap_pyg._search.edits.warm import WarmStart
from neuromap_pyg.clustering._guidance.feature_views import FeatureView
from neuromap_pyg.clustering._guidance.inputs import Guidance
from neuromap_pyg.clustering.labels import majority, renumbered

#: The share of the earlier labels that the graph must bear out. Otherwise it is fitted afresh.
MIN_BORNE_OUT = 0.75
# Cosines in the features' embedding:
_LEAD = 0.3  # by which a node must be nearer to another cluster's mean than to its own
_ALIKE = 0.3  # from which two halves stay one cluster


class Snapshot(NamedTuple):
    labels: np.ndarray  #: [N]: 0..k-1 and -1, with the known ones in place
    is_pinned: np.ndarray  #: [N]
    limits: Limits

    @staticmethod
    def of(guidance: Guidance, limits: Limits) -> "Snapshot | None":
        """`None` if most nodes are new, or `known` or the count asks for other clusters."""
        known, previous, _ = guidance
        if previous is None or 2 * np.count_nonzero(previous >= 0) < len(previous):
            return None
        is_pinned = known >= 0
        in_both = is_pinned & (previous >= 0)
        is_contradicted = 2 * np.count_nonzero(known[in_both] != previous[in_both]) > in_both.sum()
        if is_contradicted or not np.isin(known[is_pinned], previous).all():
            return None
        ids = np.where(is_pinned, known, previous)
        labels = np.full_like(ids, -1)
        labels[ids >= 0] = compact(ids[ids >= 0])
        if limits.min_count == limits.max_count != labels.max() + 1:
            return None
        return Snapshot(labels, is_pinned, limits)

    def start(self, level: Level, rng: random.Random, has_own_scale: bool) -> WarmStart:
        return WarmStart(level, self.labels, self.is_pinned, self.limits, has_own_scale, rng)

    def on_links(self, level: Level, rng: random.Random, has_own_scale: bool) -> np.ndarray | None:
        """Labels 0..k-1; or `None` if too many nodes leave their earlier clusters."""
        start = self.start(level, rng, has_own_scale)
        moved = start.moved()
        return start.regrouped(moved) if self.share_in(moved) >= MIN_BORNE_OUT else None

    def share_in(self, labels: np.ndarray) -> float:
        """Of the earlier labels, those that `labels` repeats."""
        return float((labels == self.labels).sum() / (self.labels >= 0).sum())


@torch.no_grad()
def confirmed(view: FeatureView, start: WarmStart, found: np.ndarray) -> Tensor:
    """The labels `found` on the walk, with only the splits and moves that the features agree with.

    The features alone place the new nodes.
    """
    labels, earlier, is_pinned, is_crumb = (
        torch.tensor(values, device=view.rows.device)
        for values in (found, start.previous, start.is_pinned, start.are_crumbs(found))
    )
    head, clusters = view.head(labels), torch.arange(len(is_crumb), device=labels.device)
    is_old = earlier >= 0
    votes = torch.ones_like(labels[is_old])
    successor = majority(earlier[is_old], labels[is_old], votes, int(earlier.max()) + 1)
    origin = majority(labels, earlier + 1, torch.ones_like(labels), len(clusters)) - 1

    is_offshoot = (origin >= 0) & ~torch.isin(clusters, torch.cat([successor, labels[is_pinned]]))
    likeness = (head.prototypes * head.prototypes[successor[origin]]).sum(1)
    is_undone = is_offshoot & (likeness > _ALIKE)
    labels = torch.where(is_undone, successor[origin], clusters)[labels]

    home = successor[earlier]
    has_split_off = is_offshoot[labels] & (origin[labels] == earlier)
    moved = (is_old & ~is_pinned & ~has_split_off & (labels != home)).nonzero().flatten()
    toward = head.prototypes[labels[moved]] - head.prototypes[home[moved]]
    held = moved[(view.rows[moved] * toward).sum(1) <= _LEAD]
    labels[held] = home[held]

    placed, hosts = ~is_old & ~is_pinned, clusters[~is_crumb & ~is_undone]
    if placed.any() and len(hosts):
        labels[placed] = hosts[head.only(hosts).labels(view.rows[placed])]
    return renumbered(labels)
