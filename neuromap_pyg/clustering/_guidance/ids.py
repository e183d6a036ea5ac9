"""Which id each cluster keeps, what became of the earlier ones, and results under those ids."""

from typing import NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg.clustering._guidance.inputs import Guidance
from neuromap_pyg.clustering._neuromap.fitted.memberships import MAX_DENSE_ASSIGNMENTS

# Assignments stay dense up to so many entries, or so many columns for each cluster.
_FEW_ENTRIES, _FEW_COLUMNS = 1 << 20, 8


class Changes(TypedDict):
    """Each id that appeared or disappeared is in one of these."""

    born: list[int]  #: new ids, with no more than half of their nodes from one earlier cluster
    split: dict[int, list[int]]  #: an earlier id, and the new ones with most nodes from it
    merged: dict[int, list[int]]  #: a present id, and the ended ones that it took most nodes of
    vanished: list[int]  #: ended ids whose nodes have gone or scattered


class _Overlaps(NamedTuple):
    """The pairs of a cluster and an earlier id that share nodes, the most first."""

    cluster: np.ndarray
    earlier: np.ndarray
    shared: np.ndarray

    @staticmethod
    def of(labels: np.ndarray, previous: np.ndarray) -> "_Overlaps":
        count = labels.max() + 1
        pairs, shared = np.unique((previous * count + labels)[previous >= 0], return_counts=True)
        order = np.argsort(-shared, kind="stable")
        earlier, cluster = np.divmod(pairs[order], count)
        return _Overlaps(cluster, earlier, shared[order])


def kept_ids(labels: np.ndarray, guidance: Guidance) -> tuple[np.ndarray, Changes | None]:
    """The ids of the clusters 0..k-1, and the changes against `previous` if there is one.

    A known node names its cluster. Then earlier ids go to the clusters that share the most nodes
    with them. The rest get ids above all those given, so an ended id does not pass to a stranger.
    """
    known, previous, departed = guidance
    ids = np.full(labels.max() + 1, -1)
    ids[labels[known >= 0]] = known[known >= 0]
    if previous is None:
        return _with_new_ids(ids, known.max() + 1), None
    first_new = max(known.max(), previous.max(), departed.max(initial=-1)) + 1
    overlaps = _Overlaps.of(labels, previous)
    _hand_down(overlaps, ids, first_new)
    ids = _with_new_ids(ids, first_new)
    return ids, _changes(overlaps, ids, np.bincount(labels), departed)


def _with_new_ids(ids: np.ndarray, first: int) -> np.ndarray:
    return np.where(ids >= 0, ids, first - 1 + (ids < 0).cumsum())


@kernel
def _hand_down(overlaps: _Overlaps, ids: np.ndarray, num_ids: int) -> None:
    """Fill `ids` where it is -1, as far as earlier ids are left."""
    is_taken = np.zeros(num_ids, np.bool_)
    for id in ids:
        if id >= 0:
            is_taken[id] = True
    for pair, cluster in enumerate(overlaps.cluster):
        earlier = overlaps.earlier[pair]
        if ids[cluster] < 0 and not is_taken[earlier]:
            ids[cluster], is_taken[earlier] = earlier, True


def _changes(
    overlaps: _Overlaps, ids: np.ndarray, sizes: np.ndarray, departed: np.ndarray
) -> Changes:
    cluster, earlier, shared = overlaps
    before = np.union1d(earlier, departed)
    new, ended = np.setdiff1d(ids, before), np.setdiff1d(before, ids)
    is_split = np.isin(ids[cluster], new) & (2 * shared > sizes[cluster])
    is_merged = np.isin(earlier, ended) & (2 * shared > np.bincount(earlier, shared)[earlier])
    return Changes(
        born=np.setdiff1d(new, ids[cluster[is_split]]).tolist(),
        split=_grouped(earlier[is_split], ids[cluster[is_split]]),
        merged=_grouped(ids[cluster[is_merged]], earlier[is_merged]),
        vanished=np.setdiff1d(ended, earlier[is_merged]).tolist(),
    )


def _grouped(keys: np.ndarray, values: np.ndarray) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for key, value in sorted(zip(keys.tolist(), values.tolist(), strict=True)):
        groups.setdefault(key, []).append(value)
    return groups


def renamed_levels(levels: list[Tensor], ids: Tensor) -> list[Tensor]:
    """With `ids` at the first level of so many clusters. An id in a gap has the parent 0."""
    depth = next(d for d, level in enumerate(levels) if int(level.max()) + 1 == len(ids))
    renamed = [*levels[:depth], ids[levels[depth]], *levels[depth + 1 :]]
    if depth + 1 < len(levels):
        renamed[depth + 1] = ids.new_zeros(int(ids.max()) + 1).index_put_((ids,), levels[depth + 1])
    return renamed


def renamed_assignments(assignments: Tensor, ids: Tensor) -> Tensor:
    """With cluster m in column `ids[m]`, and zeros in the gaps."""
    shape = len(assignments), int(ids.max()) + 1
    if torch.equal(ids, torch.arange(len(ids), device=ids.device)):
        return assignments
    most = min(max(_FEW_ENTRIES, _FEW_COLUMNS * shape[0] * len(ids)), MAX_DENSE_ASSIGNMENTS)
    if not assignments.is_sparse and shape[0] * shape[1] <= most:
        return assignments.new_zeros(shape).index_copy_(1, ids, assignments)
    entries = assignments.to_sparse_coo().coalesce()
    node, cluster = entries.indices()
    index = torch.stack([node, ids[cluster]])
    return torch.sparse_coo_tensor(
        index, entries.values(), shape, check_invariants=False
    ).coalesce()
