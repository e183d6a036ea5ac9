"""The row-wise map from raw features, in any units, to at most 128 columns."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import (
    Features,
    num_channels,
    num_rows,
    take_rows,
    times,
    to_dense,
    transposed,
)
from neuromap_pyg._kernels.runtime.arrays import map_rows, row_blocks
from neuromap_pyg._kernels.solvers.subspace import randomized_svd_basis
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neural.randomness import sample_ids
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.fence import Fence, fit_fence

_SUBSPACE = 2 * CONSTANTS.width
_SAMPLE_ROWS = 50_000
# Columns are rescaled to within this factor of the typical one, so that units do not decide.
_SCALE_SPREAD = 2.0
_MIN_VOCABULARY, _MAX_LIFTED = 32, 4  # columns


class Reduction(NamedTuple):
    """From F columns to at most 128: TF-IDF for counts or centring for the rest, then PCA.

    Up to four columns are lifted to random Fourier features (Rahimi and Recht, NIPS 2007), as the
    directions of so few dimensions cannot tell many clusters apart.
    """

    center: Tensor  #: [F]
    scale: Tensor  #: [F]
    basis: Tensor  #: [F, D]; the identity if it is square
    counts: bool  #: whether rows are scaled to unit length
    phase: Tensor | None = None  #: [D], of the Fourier features
    fence: Fence | None = None

    def __call__(self, x: Features) -> Tensor:
        if isinstance(x, Csr):
            out = times(self.weigh(x), self.basis).sub_((self.center * self.scale) @ self.basis)
        else:
            # By blocks, since `x` may be memory-mapped, in half precision or on another device.
            out = map_rows(self._reduce_block, x, self.basis)
        return out if self.phase is None else out.add_(self.phase).cos_()

    def _reduce_block(self, rows: Tensor) -> Tensor:
        weighed = self.weigh(rows.to(self.basis))
        assert isinstance(weighed, Tensor)
        return weighed if self.basis.size(0) == self.basis.size(1) else weighed @ self.basis

    def weigh(self, x: Features) -> Features:
        """Sparse rows are not centred, so they stay sparse."""
        x = x if self.fence is None else self.fence(x)
        if isinstance(x, Tensor):
            x = (x - self.center).mul_(self.scale)
            return normalize(x, out=x) if self.counts else x
        values = x.values(torch.float32) * self.scale.index_select(0, x.col)
        if self.counts:
            length = x.with_weight(values.square()).row_sums().sqrt().clamp_min(1e-12).float()
            values /= length.index_select(0, x.rows())
        return x.with_weight(values)


def fit_reduction(x: Features, generator: torch.Generator) -> Reduction:
    """On the device of `generator`. Its statistics come from a sample of the rows."""
    device = generator.device
    if num_rows(x) > _SAMPLE_ROWS:
        x = take_rows(x, sample_ids(num_rows(x), _SAMPLE_ROWS, generator))
    x = x.to(device, torch.float32) if isinstance(x, Tensor) else x
    width = num_channels(x)
    if width <= _SUBSPACE:
        x = to_dense(x)
    fence = fit_fence(x)
    x = fence(x)
    if isinstance(x, Csr):
        values, size = x.values(torch.float64), x.num_rows
        powers = torch.stack([(values != 0).double(), values.square()], 1)
        used, squares = powers.new_zeros(width, 2).index_add_(0, x.col, powers).unbind(1)
    else:
        values, size = x, len(x)
        used = torch.stack([part.sign().abs_().sum(0) for part in row_blocks(x, width)]).sum(0)
    is_mostly_zero = bool(used.double().sum() < size * width / 2)
    counts = width >= _MIN_VOCABULARY and is_mostly_zero and bool((values >= 0).all())
    center = torch.zeros(width, dtype=torch.float32, device=device)
    if isinstance(x, Csr):
        spread = (squares / used.clamp_min(1)).sqrt().float()
    elif counts:
        spread = torch.linalg.vector_norm(x, dim=0) / used.clamp_min(1).sqrt()
    else:
        spread, center = torch.std_mean(x, 0, correction=0)
    typical = spread[spread > 0].median().nan_to_num(1.0)
    scale = (spread / typical).clamp(1 / _SCALE_SPREAD, _SCALE_SPREAD) / spread
    scale = torch.where(spread > 0, scale, 0)
    if counts:
        scale *= 1 + ((1 + size) / (1 + used)).log()
    if width <= _MAX_LIFTED:
        waves = center.new_empty(width, CONSTANTS.width).normal_(generator=generator)
        # Long waves tell broad clusters apart, and short ones the values of a category.
        waves *= torch.logspace(0, 5, CONSTANTS.width, base=2).to(waves) / width**0.5
        phase = center.new_empty(CONSTANTS.width).uniform_(generator=generator) * math.tau
        return Reduction(center, scale, waves, counts, phase, fence)
    if width <= _SUBSPACE:
        return Reduction(center, scale, torch.ones_like(center).diag(), counts, None, fence)
    reduction = Reduction(center, scale, center.new_empty(width, 0), counts)
    basis = _leading_subspace(reduction.weigh(x), generator)
    return reduction._replace(basis=basis, fence=fence)


def fit_plain_reduction(x: Tensor, generator: torch.Generator) -> Reduction:
    """One that keeps the distances among the dense rows `x`, but for what PCA drops."""
    center = x.mean(0)
    scale = torch.ones_like(center)
    basis = scale.diag() if x.size(1) <= _SUBSPACE else _leading_subspace(x - center, generator)
    return Reduction(center, scale, basis, counts=False)


def _leading_subspace(x: Features, generator: torch.Generator) -> Tensor:
    """An orthonormal basis [F, D] of the directions of most variance."""
    width = num_channels(x)
    return randomized_svd_basis(
        partial(times, x),
        lambda image: times(transposed(x), image.sub_(image.mean(0))),
        torch.randn(width, _SUBSPACE, generator=generator, dtype=torch.float32, device=x.device),
        3,
    )
