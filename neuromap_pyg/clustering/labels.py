"""From scores to labels, and from one partition to another."""

from collections.abc import Callable

import torch
from torch import Tensor


def renumbered(ids: Tensor) -> Tensor:
    """As labels 0..k-1, in the same order. Ids below their number need no sort."""
    if ids.dtype != torch.long or ids.min() < 0 or ids.max() >= len(ids):
        return ids.unique(return_inverse=True)[1]
    is_used = torch.zeros_like(ids).index_fill_(0, ids, 1)
    return is_used.cumsum_(0).index_select(0, ids) - 1


def intersections(first: Tensor, second: Tensor) -> Tensor:
    """Labels 0..k-1 for the pairs of labels that occur, in their order."""
    pairs = first.long() * (int(second.max()) + 1) + second.long()
    return pairs.unique(return_inverse=True)[1]


def labels_of_scores(scores: Tensor, fill: bool) -> tuple[Tensor, Tensor]:
    """Labels 0..k-1 [N] by the highest of `scores` [N, K], and the columns [k] they stand for.

    With `fill`, a column that wins no node takes the node that loses least by moving there.
    """
    top, labels = scores.max(1)
    if fill:
        fill_empty_clusters(labels, scores.size(1), lambda column: top - scores[:, column])
    columns, labels = labels.unique(return_inverse=True)
    return labels, columns


def fill_empty_clusters(labels: Tensor, count: int, regret_of: Callable[[int], Tensor]) -> None:
    """Move to each empty cluster the node of least regret that its own cluster can spare.

    `regret_of(cluster)` [N] is what each node loses by moving there. `labels` is overwritten.
    """
    sizes = torch.bincount(labels, minlength=count)
    for cluster in (sizes == 0).nonzero().flatten().tolist():
        regret = regret_of(cluster).nan_to_num()
        node = regret.masked_fill(sizes[labels] < 2, torch.inf).argmin()
        sizes[labels[node]] -= 1
        labels[node], sizes[cluster] = cluster, 1


def majority(groups: Tensor, labels: Tensor, weight: Tensor, num_groups: int) -> Tensor:
    """For each group the label with the most `weight`, the lowest among equals; -1 if empty."""
    width = int(labels.max()) + 1 if len(labels) else 1
    pairs, slot = (groups * width + labels).unique(return_inverse=True)
    votes = weight.new_zeros(len(pairs)).index_add_(0, slot, weight)
    owner = pairs // width
    most = votes.new_zeros(num_groups).scatter_reduce_(0, owner, votes, "amax")
    won = votes == most[owner]
    winners = pairs.new_full((num_groups,), -1)
    return winners.scatter_reduce_(0, owner[won], pairs[won] % width, "amin", include_self=False)
