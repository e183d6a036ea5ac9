"""Row-wise maps from raw features to the directions in which linked nodes agree."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.csr import Csr
from neuromap_pyg._kernels.spmm import spmm
from neuromap_pyg.nn.node_features import Features, num_channels, times, to_dense

_SUBSPACE, _CHANNELS = 128, 64
_POWER_STEPS = 3
_SAMPLE_ROWS = 50_000
_BLOCK_ROWS = 1 << 16
# Columns are rescaled to within this factor of the typical one, so that units do not decide.
_SCALE_SPREAD = 2.0
_MIN_VOCABULARY = 32


class Reduction(NamedTuple):
    """From F columns to at most 128: TF-IDF for counts or centring for the rest, then PCA."""

    center: Tensor  #: [F]
    scale: Tensor  #: [F]
    basis: Tensor  #: [F, D]
    counts: bool  #: whether rows are scaled to unit length

    def __call__(self, x: Features) -> Tensor:
        if isinstance(x, Csr):
            return times(self.weigh(x), self.basis) - (self.center * self.scale) @ self.basis
        out = x.new_empty(len(x), self.basis.size(1))
        for rows, part in zip(x.split(_BLOCK_ROWS), out.split(_BLOCK_ROWS), strict=True):
            part.copy_(times(self.weigh(rows), self.basis))
        return out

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


def fit_reduction(x: Features) -> Reduction:
    """Its statistics come from a sample of the rows."""
    x = sample_rows(x)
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
    center = torch.zeros(width, device=x.device)
    if counts or isinstance(x, Csr):
        spread = (squares / used.clamp_min(1)).sqrt().float()
    else:
        spread, center = torch.std_mean(x, 0, correction=0)
    typical = spread[spread > 0].median().nan_to_num(1.0)
    scale = (spread / typical).clamp(1 / _SCALE_SPREAD, _SCALE_SPREAD) / spread
    scale = torch.where(spread > 0, scale, 0)
    if counts:
        scale *= 1 + ((1 + size) / (1 + used)).log()
    reduction = Reduction(center, scale, center.new_empty(width, 0), counts)
    return reduction._replace(basis=_leading_subspace(reduction.weigh(x)))


def _leading_subspace(x: Features) -> Tensor:
    """An orthonormal basis [F, D] of the directions of most variance, by subspace iteration."""
    width = num_channels(x)
    if width <= _SUBSPACE:
        return torch.eye(width, device=x.device)
    transposed = x.transposed if isinstance(x, Csr) else x.T
    basis = torch.randn(width, _SUBSPACE, device=x.device)
    for _ in range(_POWER_STEPS):
        image = times(x, basis)
        basis = torch.linalg.qr(times(transposed, image.sub_(image.mean(0)))).Q
    return basis.contiguous()


def link_moments(links: Csr, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean [D] of `rows`, their covariance, and that between the ends of a link [D, D].

    A link weighs `A_ij / √(d_i d_j)`, so that hubs do not decide. Self-loops do not count.
    """
    center, degree = rows.mean(0), links.row_sums()
    scale = torch.where(degree > 0, degree.rsqrt(), 0).float().unsqueeze(1)
    centered = rows - center
    covariance = centered.T @ centered / len(rows)
    scaled = centered.mul_(scale)
    across = scaled.T @ spmm(links, scaled) / (scale.T @ spmm(links, scale)).clamp_min(1e-30)
    return center, covariance, across


def fit_projection(center: Tensor, covariance: Tensor, across: Tensor) -> tuple[Projection, Tensor]:
    """Regularised canonical correlation between the two ends of a link.

    Each direction is whitened, then weighed by its correlation across links: one that varies much
    but says nothing of the graph fades. Also returns the correlations [d], highest first.
    """
    # A GPU takes longer to start on matrices this small than a CPU to finish.
    variance, axes = torch.linalg.eigh(covariance.cpu().double())
    varies = variance > 1e-6 * variance[-1].clamp_min(1e-30)
    variance, axes = variance[varies], axes[:, varies]
    whitening = axes * (variance + variance.median()).rsqrt()
    correlation, directions = torch.linalg.eigh(whitening.T @ across.cpu().double() @ whitening)
    kept = (correlation > 0).nonzero().flatten().flip(0)[:_CHANNELS]
    basis = whitening @ directions[:, kept] * correlation[kept]
    return Projection(center, basis.to(center)), correlation[kept]


def sample_rows(x: Features) -> Features:
    size = len(x) if isinstance(x, Tensor) else x.num_rows
    if size <= _SAMPLE_ROWS:
        return x
    chosen = torch.randperm(size, device=x.device)[:_SAMPLE_ROWS].sort().values
    if isinstance(x, Tensor):
        return x.index_select(0, chosen)
    lengths = x.ptr.diff()[chosen]
    ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    entries = (x.ptr[chosen] - ptr[:-1]).repeat_interleave(lengths)
    entries += torch.arange(len(entries), device=x.device)
    return Csr(ptr, x.col[entries], x.values(torch.float32)[entries], x.num_cols)
