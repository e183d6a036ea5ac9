"""Whether a cluster without known nodes is part of a known class, or a new one."""

import numpy as np
import torch
from scipy.special import bdtr
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array

_SIGNIFICANCE = 0.01


def find_new_clusters(
    clusters: Tensor, nodes: Tensor, classes: Tensor, num_new: int | None
) -> Tensor:
    """For each of the `clusters`, whether it stays new. `classes` are those of the known `nodes`.

    A class may span several clusters, of which its few known nodes miss some. How much they miss
    is told by those that are the only ones in their cluster (Good, Biometrika 1953). Where
    significantly more is missed, the largest such clusters stay new, until only that much is left.
    If each class has just one cluster, clusters are taken for classes, and all stay.
    """
    sizes, member, classes_ = (
        array(v.cpu()) for v in (clusters.bincount(), clusters[nodes], classes)
    )
    is_new = np.zeros(len(sizes), bool)
    hits = np.bincount(member, minlength=len(sizes))
    if num_new is not None:
        is_new[np.lexsort([-sizes, hits])[:num_new]] = True
    elif len(np.unique(member * len(nodes) + classes_)) == classes_.max() + 1:
        is_new = hits == 0
    else:
        missed = (hits == 0).nonzero()[0]
        missed = missed[sizes[missed].argsort(kind="stable")]
        unseen = sizes[missed].cumsum()
        share = unseen / (unseen + sizes[hits > 0].sum())
        lone = np.count_nonzero(hits == 1)
        if bdtr(lone, len(nodes), share.max(initial=0)) < _SIGNIFICANCE:
            is_new[missed] = share > lone / len(nodes)
    return torch.from_numpy(is_new).to(clusters.device)
