"""The fixed embedding of Neuromap's default: features, reduced and smoothed over the links."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, num_channels
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse, reciprocal
from neuromap_pyg.clustering._neuromap.feature_map import (
    OtherNodes,
    Projection,
    Reduction,
    fit_projection,
    fit_reduction,
    link_moments,
    take_rows,
)

_SMOOTHING_STEPS, _RETURN_RATE = 10, 0.1
_SETTLED_COSINE, _MAX_AVERAGINGS = 0.97, 5


class Embedding(NamedTuple):
    """The fitted map from a graph and its features to unit rows [N, d]."""

    reduction: Reduction
    projection: Projection
    centers: Tensor  #: [1 + averagings, d]: the mean row after smoothing and after each averaging

    def __call__(self, graph: Graph, x: Features) -> Tensor:
        expected = len(self.reduction.scale)
        if num_channels(x) != expected:
            raise ValueError(f"the model reads {expected} features, but x has {num_channels(x)}")
        rows = recentered(smooth(graph, self.projection(self.reduction(x))), self.centers[0])
        for center in self.centers[1:]:
            rows = recentered(average(graph, rows), center)
        return rows


@torch.no_grad()
def fit_embedding(
    graph: Graph, x: Features, generator: torch.Generator
) -> tuple[Embedding, Tensor] | None:
    """The map and its rows, or `None` where linked nodes are no more alike than any two."""
    ranks = graph.ranks
    reduction = fit_reduction(x, generator)
    ranks.agree_on(reduction.basis, reduction.phase)
    rows = reduction(_own_rows(graph, x))
    projection = fit_projection(link_moments(graph, rows))
    if projection is None:
        return None
    ranks.agree_on(projection.basis)
    rows = projection(rows)
    is_noisy = signal_share(graph, rows) < 0.5
    rows = smooth(graph, rows)
    centers = [graph.node_mean(rows)]
    rows = recentered(rows, centers[0])
    # Smoothing keeps a tenth of each node's own features. Where those are mostly noise, plain
    # averaging goes on until the rows agree with their neighbourhoods.
    for _ in range(_MAX_AVERAGINGS if is_noisy else 0):
        averaged = average(graph, rows)
        center = graph.node_mean(averaged)
        averaged = recentered(averaged, center)
        if ranks.sum(averaged.flatten() @ rows.flatten()) > _SETTLED_COSINE * graph.total_nodes:
            break
        rows = averaged
        centers.append(center)
    return Embedding(reduction, projection, torch.stack(centers)), rows


def signal_share(graph: Graph, rows: Tensor) -> float:
    """The share of the variance of `rows` that is signal rather than each node's own noise.

    Signal keeps a factor λ of its covariance along a link, noise nothing. So the covariances over
    one link and over two (without stepping back) are λ s and λ² s, which gives s.
    """
    others = OtherNodes.of(graph.undirected, graph.ranks)
    inverse = reciprocal(others.degree)
    around = others.sum(rows).mul_(inverse.float().unsqueeze(1))  # the mean of the neighbours
    stepping_back = others.squared().degree * inverse.square()

    def mean(values: Tensor) -> Tensor:
        weight = others.degree.to(values.dtype)
        return graph.ranks.sum(weight @ values) / graph.ranks.sum(weight.sum()).clamp_min(1e-30)

    offset, back = mean(rows).square().sum(), float(mean(stepping_back))
    variance, one_link, two_links = (
        float(mean(torch.einsum("nd,nd->n", *pair)) - offset)
        for pair in ((rows, rows), (rows, around), (around, around))
    )
    onward = two_links - back * variance
    if onward <= 0 or variance <= 0:
        return 1.0
    return one_link**2 * (1 - back) / (onward * variance)


def smooth(graph: Graph, rows: Tensor) -> Tensor:
    """Personalised PageRank smoothing (Gasteiger et al., ICLR 2019) as unit rows.

    Ten steps of `Z ← (1 − α) Â Z + α X`, with `Â` the symmetric normalisation of the links plus
    self-loops. They run on `D^(-1/2) Z`, where a step is a plain mean. `rows` is overwritten.
    """
    step = _neighborhood_mean(graph)
    start = rows.mul_((step.loop * step.left).sqrt().float().unsqueeze(1))
    onward = [(1 - _RETURN_RATE) ** length for length in range(_SMOOTHING_STEPS + 1)]
    rows = diffuse(step, start, [_RETURN_RATE * share for share in onward[:-1]] + onward[-1:])
    return normalize(rows, out=rows)


def average(graph: Graph, rows: Tensor) -> Tensor:
    """The direction of the mean over each node and its neighbours."""
    rows = _neighborhood_mean(graph)(rows)
    return normalize(rows, out=rows)


def recentered(rows: Tensor, center: Tensor) -> Tensor:
    """Unit rows about `center`, in place."""
    return normalize(rows.sub_(center), out=rows)


def _neighborhood_mean(graph: Graph) -> Propagator:
    """A node counts itself with the mean weight of a link, so the weights' unit does not matter."""
    links = graph.undirected
    return Propagator.mean(links, graph.mean_weight(links), graph.ranks.product)


def _own_rows(graph: Graph, x: Features) -> Features:
    if isinstance(x, Tensor):
        return graph.ranks.own(x)  # a view, as `x` may be memory-mapped
    return take_rows(x, graph.ranks.own(torch.arange(x.num_rows, device=x.device)))
