"""The partitions met during a fit, made to nest around its labels."""

from itertools import pairwise

import torch
from torch import Tensor

from neuromap_pyg.clustering.labels import intersections, majority, renumbered


def nested_levels(labels: Tensor, scales: list[Tensor]) -> list[Tensor]:
    """The nodes' finest clusters [N], then each cluster's parent, level by level.

    A finer scale splits the clusters above it. Under a coarser one, each cluster follows most of
    its nodes. Scales that nest already are left as they are.
    """
    partitions = [labels]
    counted = sorted(
        ((_count(renumbered(scale)), scale) for scale in scales), key=lambda pair: pair[0]
    )
    for count, scale in reversed(counted):
        if 1 < count < _count(partitions[-1]):
            votes = torch.ones_like(labels)
            parent = majority(partitions[-1], scale, votes, _count(partitions[-1]))
            coarser = parent.unique(return_inverse=True)[1][partitions[-1]]
            if _count(coarser) > 1:
                partitions.append(coarser)
    for count, scale in counted:
        if count > _count(partitions[0]):
            partitions.insert(0, intersections(partitions[0], scale))
    parents = [
        fine.new_empty(_count(fine)).index_put_((fine,), coarse)
        for fine, coarse in pairwise(partitions)
    ]
    return [partitions[0], *parents]


def _count(labels: Tensor) -> int:
    return int(labels.max()) + 1
