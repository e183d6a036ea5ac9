"""Row-wise maps from raw features to the directions in which linked nodes agree."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, num_channels, times, to_dense, transposed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.ranks import Ranks
from neuromap_pyg._kernels.map_equation.within_labels import weight_within
from neuromap_pyg._kernels.solvers.subspace import randomized_svd_basis
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import inverse_root

_SUBSPACE, _CHANNELS = 128, 64
_POWER_STEPS = 3
_SAMPLE_ROWS = 50_000
_BLOCK_ROWS = 1 << 16
# Columns are rescaled to within this factor of the typical one, so that units do not decide.
_SCALE_SPREAD = 2.0
_MIN_VOCABULARY = 32
_MARGIN_OVER_CHANCE = 1.5
_MAX_LIFTED, _WAVES = 4, 32


class Reduction(NamedTuple):
    """From F columns to at most 128: TF-IDF for counts or centring for the rest, then PCA.

    Up to four columns are lifted to random Fourier features (Rahimi and Recht, NIPS 2007), as the
    directions of so few dimensions cannot tell many clusters apart.
    """

    center: Tensor  #: [F]
    scale: Tensor  #: [F]
    basis: Tensor  #: [F, D]
    counts: bool  #: whether rows are scaled to unit length
    phase: Tensor | None = None  #: [D], of the Fourier features

    def __call__(self, x: Features) -> Tensor:
        if isinstance(x, Csr):
            out = times(self.weigh(x), self.basis).sub_((self.center * self.scale) @ self.basis)
        else:
            # By blocks, since `x` may be memory-mapped, in half precision or on another device.
            out = self.basis.new_empty(len(x), self.basis.size(1))
            for rows, part in zip(x.split(_BLOCK_ROWS), out.split(_BLOCK_ROWS), strict=True):
                part.copy_(times(self.weigh(rows.to(out)), self.basis))
        return out if self.phase is None else out.add_(self.phase).cos_()

    def weigh(self, x: Features) -> Features:
        """Sparse rows are not centred, so they stay sparse."""
        if isinstance(x, Tensor):
            x = (x - self.center).mul_(self.scale)
            return normalize(x, out=x) if self.counts else x
        values = x.values(torch.float32) * self.scale.index_select(0, x.col)
        if self.counts:
            length = x.with_weight(values.square()).row_sums().sqrt().clamp_min(1e-12).float()
            values /= length.index_select(0, x.rows())
        return x.with_weight(values)


class Projection(NamedTuple):
    """An affine map onto the unit sphere."""

    center: Tensor  #: [D]
    basis: Tensor  #: [D, d]

    def __call__(self, rows: Tensor) -> Tensor:
        out = torch.addmm(-self.center @ self.basis, rows, self.basis)
        return normalize(out, out=out)


def fit_reduction(x: Features, generator: torch.Generator) -> Reduction:
    """On the device of `generator`. Its statistics come from a sample of the rows."""
    device = generator.device
    size = len(x) if isinstance(x, Tensor) else x.num_rows
    if size > _SAMPLE_ROWS:
        x = take_rows(x, sample_ids(size, _SAMPLE_ROWS, generator))
    x = x.to(device, torch.float32) if isinstance(x, Tensor) else x
    width = num_channels(x)
    if width <= _SUBSPACE:
        x = to_dense(x)
    if isinstance(x, Csr):
        values, size = x.values(torch.float64), x.num_rows
        powers = torch.stack([(values != 0).double(), values.square()], 1)
        used, squares = powers.new_zeros(width, 2).index_add_(0, x.col, powers).unbind(1)
    else:
        values, size = x, len(x)
        used, squares = x.count_nonzero(0), torch.linalg.vector_norm(x, dim=0).square()
    counts = width >= _MIN_VOCABULARY and bool(
        (values >= 0).all() & (used.sum() < size * width / 2)
    )
    center = torch.zeros(width, dtype=torch.float32, device=device)
    if counts or isinstance(x, Csr):
        spread = (squares / used.clamp_min(1)).sqrt().float()
    else:
        spread, center = torch.std_mean(x, 0, correction=0)
    typical = spread[spread > 0].median().nan_to_num(1.0)
    scale = (spread / typical).clamp(1 / _SCALE_SPREAD, _SCALE_SPREAD) / spread
    scale = torch.where(spread > 0, scale, 0)
    if counts:
        scale *= 1 + ((1 + size) / (1 + used).to(squares.dtype)).log()
    if width <= _MAX_LIFTED:
        waves = center.new_empty(width, _WAVES).normal_(generator=generator) * (2 / width) ** 0.5
        phase = center.new_empty(_WAVES).uniform_(generator=generator) * math.tau
        return Reduction(center, scale, waves, counts, phase)
    reduction = Reduction(center, scale, center.new_empty(width, 0), counts)
    return reduction._replace(basis=_leading_subspace(reduction.weigh(x), generator))


def _leading_subspace(x: Features, generator: torch.Generator) -> Tensor:
    """An orthonormal basis [F, D] of the directions of most variance."""
    width = num_channels(x)
    if width <= _SUBSPACE:
        return torch.eye(width, dtype=torch.float32, device=x.device)
    return randomized_svd_basis(
        partial(times, x),
        lambda image: times(transposed(x), image.sub_(image.mean(0))),
        torch.randn(width, _SUBSPACE, generator=generator, dtype=torch.float32, device=x.device),
        _POWER_STEPS,
    )


class Moments(NamedTuple):
    mean: Tensor  #: [D]
    covariance: Tensor  #: [D, D]
    across: Tensor  #: [D, D]: the covariance between the two ends of a link
    noise: float  #: the standard error of a correlation across links; 0 without links


class OtherNodes(NamedTuple):
    """Links without their self-loops, and without a copy of them."""

    links: Csr
    ranks: Ranks
    loops: Tensor  #: [N]
    degree: Tensor  #: [N]

    @staticmethod
    def of(links: Csr, ranks: Ranks) -> "OtherNodes":
        ids = torch.arange(links.num_cols, device=links.device)
        loops = weight_within(links, ranks.own(ids), ids)
        degree = links.row_sums() - loops
        # Less than this is rounding, or has no reciprocal in float32.
        return OtherNodes(links, ranks, loops, degree * (degree > 1e-6 * loops + 1e-30))

    def sum(self, rows: Tensor) -> Tensor:
        """The weighted sum of `rows` over each node's neighbours."""
        loops = self.loops.to(rows.dtype).unsqueeze(1)
        return self.ranks.product(self.links, rows).addcmul_(loops, rows, value=-1)

    def squared(self) -> "OtherNodes":
        if self.links.weight is None:
            return self
        return self.of(self.links.with_weight(self.links.weight.double().square()), self.ranks)


def link_moments(graph: Graph, rows: Tensor) -> Moments:
    """A link weighs `A_ij / √(d_i d_j)`, so that hubs do not decide. Self-loops do not count."""
    others = OtherNodes.of(graph.undirected, graph.ranks)
    scale = inverse_root(others.degree).unsqueeze(1)

    def over_links(neighbours: OtherNodes, values: Tensor) -> Tensor:
        return graph.ranks.sum(values.T @ neighbours.sum(values))

    mean = graph.node_mean(rows)
    centered = rows - mean
    covariance = graph.ranks.sum(centered.T @ centered) / graph.total_nodes
    total = float(over_links(others, scale))
    if total <= 0:
        return Moments(mean, covariance, covariance, 0.0)
    noise = float(over_links(others.squared(), scale.square()).clamp_min(0).sqrt()) / total
    across = over_links(others, centered.mul_(scale.float())) / total
    return Moments(mean, covariance, across, noise)


def fit_projection(moments: Moments) -> Projection | None:
    """Regularised canonical correlation between the two ends of a link.

    Each direction is whitened, then weighed by its correlation across links: one that varies much
    but says nothing of the graph fades. Returns `None` if no correlation exceeds chance.
    """
    # A GPU takes longer to start on matrices this small than a CPU to finish.
    variance, axes = torch.linalg.eigh(moments.covariance.cpu().double())
    varies = variance > max(1e-6 * float(variance[-1]), 1e-10 * float(moments.mean.square().sum()))
    if not varies.any():
        return None
    variance, axes = variance[varies], axes[:, varies]
    damped = variance + variance.median()
    whitening = axes * damped.rsqrt()
    across = whitening.T @ moments.across.cpu().double() @ whitening
    correlation, directions = torch.linalg.eigh(across)
    # Unrelated features give a random matrix, whose spectrum ends near Wigner's edge.
    edge = 2 * moments.noise * (variance / damped).norm()
    if correlation[-1] <= _MARGIN_OVER_CHANCE * edge:
        return None
    kept = (correlation > 0).nonzero().flatten().flip(0)[:_CHANNELS]
    basis = whitening @ directions[:, kept] * correlation[kept]
    return Projection(moments.mean, basis.to(moments.mean))


def sample_ids(size: int, count: int, generator: torch.Generator) -> Tensor:
    """`count` of `size` ids, ascending, drawn without replacement."""
    return torch.randperm(size, generator=generator, device=generator.device)[:count].sort().values


def take_rows(x: Features, chosen: Tensor) -> Features:
    if isinstance(x, Tensor):
        return x.index_select(0, chosen.to(x.device))
    lengths = x.ptr.diff()[chosen]
    ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    _, entries = x.entries_of(chosen)
    return Csr(ptr, x.col[entries], x.values(torch.float32)[entries], x.num_cols)
