"""The fixed embedding of Neuromap's default: features, reduced and smoothed over the links."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, num_channels
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.row_share import RowShare, agree_on, node_mean, over_ranks
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.clustering._neuromap.feature_map import (
    OtherNodes,
    Projection,
    Reduction,
    fit_projection,
    fit_reduction,
    link_moments,
    own_ids,
    take_rows,
)

_SMOOTHING_STEPS, _RETURN_RATE = 10, 0.1
_SETTLED_COSINE, _MAX_AVERAGINGS = 0.97, 5


class Embedding(NamedTuple):
    """The fitted map from a graph and its features to unit rows [N, d]."""

    reduction: Reduction
    projection: Projection
    centers: Tensor  #: [1 + averagings, d]: the mean row after smoothing and after each averaging

    def __call__(self, links: Csr, x: Features) -> Tensor:
        expected = len(self.reduction.scale)
        if num_channels(x) != expected:
            raise ValueError(f"the model reads {expected} features, but x has {num_channels(x)}")
        rows = recentered(smooth(links, self.projection(self.reduction(x))), self.centers[0])
        for center in self.centers[1:]:
            rows = recentered(average(links, rows), center)
        return rows


@torch.no_grad()
def fit_embedding(links: Csr, x: Features) -> tuple[Embedding, Tensor] | None:
    """The map and its rows, or `None` where linked nodes are no more alike than any two."""
    reduction = fit_reduction(x, links.device)
    agree_on(links, reduction.basis, reduction.phase)
    if isinstance(links, RowShare):
        x = x[links.own] if isinstance(x, Tensor) else take_rows(x, own_ids(links))
    rows = reduction(x)
    projection = fit_projection(link_moments(links, rows))
    if projection is None:
        return None
    agree_on(links, projection.basis)
    rows = projection(rows)
    is_noisy = signal_share(links, rows) < 0.5
    rows = smooth(links, rows)
    centers = [node_mean(links, rows)]
    rows = recentered(rows, centers[0])
    # Smoothing keeps a tenth of each node's own features. Where those are mostly noise, plain
    # averaging goes on until the rows agree with their neighbourhoods.
    for _ in range(_MAX_AVERAGINGS if is_noisy else 0):
        averaged = average(links, rows)
        center = node_mean(links, averaged)
        averaged = recentered(averaged, center)
        if (
            over_ranks(links, averaged.flatten() @ rows.flatten())
            > _SETTLED_COSINE * links.num_cols
        ):
            break
        rows = averaged
        centers.append(center)
    return Embedding(reduction, projection, torch.stack(centers)), rows


def signal_share(links: Csr, rows: Tensor) -> float:
    """The share of the variance of `rows` that is signal rather than each node's own noise.

    Signal keeps a factor λ of its covariance along a link, noise nothing. So the covariances over
    one link and over two (without stepping back) are λ s and λ² s, which gives s.
    """
    others = OtherNodes.of(links)
    inverse = torch.where(others.degree > 0, others.degree.reciprocal(), 0).unsqueeze(1)
    around = others.sum(rows).mul_(inverse.float())  # the mean of each node's neighbours
    stepping_back = others.squared().degree * inverse.squeeze(1).square()

    def mean(values: Tensor) -> Tensor:
        weight = others.degree.to(values.dtype)
        return over_ranks(links, weight @ values) / over_ranks(links, weight.sum()).clamp_min(1e-30)

    offset, back = mean(rows).square().sum(), float(mean(stepping_back))
    variance, one_link, two_links = (
        float(mean(torch.einsum("nd,nd->n", *pair)) - offset)
        for pair in ((rows, rows), (rows, around), (around, around))
    )
    onward = two_links - back * variance
    return one_link**2 * (1 - back) / (onward * variance) if onward > 0 < variance else 1.0


def smooth(links: Csr, rows: Tensor) -> Tensor:
    """Personalised PageRank smoothing (Gasteiger et al., ICLR 2019) as unit rows.

    `Z ← (1 − α) Â Z + α X`, with `Â` the symmetric normalisation of `links` plus self-loops. It is
    run on `D^(-1/2) Z`, which needs no normalised copy of the links. `rows` is overwritten.
    """
    loop = _loop_weight(links)
    degree = (links.row_sums() + loop).float().unsqueeze(1)
    start = rows.mul_((loop / degree).sqrt())
    step, rows = (1 - _RETURN_RATE) / degree, start
    for _ in range(_SMOOTHING_STEPS):
        rows = spmm(links, rows).add_(rows, alpha=loop).mul_(step).add_(start, alpha=_RETURN_RATE)
    return normalize(rows, out=rows)


def average(links: Csr, rows: Tensor) -> Tensor:
    """The direction of the sum over each node and its neighbours."""
    loop = _loop_weight(links)
    rows = spmm(links, rows).div_(loop).add_(rows)
    return normalize(rows, out=rows)


def recentered(rows: Tensor, center: Tensor) -> Tensor:
    """Unit rows about `center`, in place."""
    return normalize(rows.sub_(center), out=rows)


def _loop_weight(links: Csr) -> float:
    """The mean weight of a link, so that the unit of the weights does not matter."""
    weight = links.weight
    count = links.ptr[-1] if weight is None else weight.count_nonzero()
    totals = torch.stack([(count if weight is None else weight.sum()).double(), count.double()])
    total, number = over_ranks(links, totals).tolist()
    return total / number if number else 1.0
