"""The fixed embedding of Neuromap's default: features, reduced and smoothed over the links."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.csr import Csr
from neuromap_pyg._kernels.spmm import spmm
from neuromap_pyg.clustering.feature_map import (
    Projection,
    Reduction,
    fit_projection,
    fit_reduction,
    link_moments,
)
from neuromap_pyg.nn.node_features import Features, num_channels

_SMOOTHING_STEPS, _RETURN_RATE = 10, 0.1


class Embedding(NamedTuple):
    """The fitted map from a graph and its features to unit rows [N, d]."""

    reduction: Reduction
    projection: Projection
    center: Tensor  #: [d]: the mean of the smoothed rows

    def __call__(self, links: Csr, x: Features) -> Tensor:
        expected = len(self.reduction.scale)
        if num_channels(x) != expected:
            raise ValueError(f"the model reads {expected} features, but x has {num_channels(x)}")
        return recentered(smooth(links, self.projection(self.reduction(x))), self.center)


@torch.no_grad()
def fit_embedding(links: Csr, x: Features) -> tuple[Embedding, Tensor] | None:
    """The map and its rows, or `None` where linked nodes are no more alike than any two."""
    reduction = fit_reduction(x)
    rows = reduction(x)
    projection, correlation = fit_projection(*link_moments(links, rows))
    if len(correlation) == 0:
        return None
    rows = projection(rows)
    rows = smooth(links, rows)
    center = rows.mean(0)
    return Embedding(reduction, projection, center), recentered(rows, center)


def smooth(links: Csr, rows: Tensor) -> Tensor:
    """Personalised PageRank smoothing (Gasteiger et al., ICLR 2019) as unit rows.

    `Z ← (1 − α) Â Z + α X`, with `Â` the symmetric normalisation of `links` plus self-loops. It is
    run on `D^(-1/2) Z`, which needs no normalised copy of the links. `rows` is overwritten.
    """
    degree = links.row_sums()
    loop = float(degree.sum()) / max(links.num_entries, 1) or 1.0  # the mean weight of a link
    degree = (degree + loop).float().unsqueeze(1)
    start = rows.mul_((loop / degree).sqrt())
    step, rows = (1 - _RETURN_RATE) / degree, start
    for _ in range(_SMOOTHING_STEPS):
        rows = spmm(links, rows).add_(rows, alpha=loop).mul_(step).add_(start, alpha=_RETURN_RATE)
    return normalize(rows, out=rows)


def recentered(rows: Tensor, center: Tensor) -> Tensor:
    """Unit rows about `center`, in place."""
    return normalize(rows.sub_(center), out=rows)
