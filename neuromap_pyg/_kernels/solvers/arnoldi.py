"""The leading eigenvector of a symmetric A, or of AᵀA, in torch: the form of `lanczos` for a GPU.

Both search the Krylov space of the start vector and stop as soon as they have converged. So they
reach the same limit as power iteration, even where the leading eigenvalue is repeated.
"""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.arrays import run_sums
from neuromap_pyg._kernels.solvers import lanczos
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import matvec

_BASIS = 32
_MAX_RESTARTS = 64


def leading_vector(
    factors: list[Csr], start: Tensor, node_ptr: Tensor, tolerance: float
) -> Tensor | None:
    """The leading eigenvector of x ↦ factors[-1] ⋯ factors[0] x, or None: restarted Arnoldi.

    All graphs advance together. Only their small Hessenberg matrices leave the device.
    """
    sizes = node_ptr.diff()
    batch = torch.repeat_interleave(sizes, output_size=len(start))
    accuracy = lanczos.residual_per_gap(tolerance, sizes.cpu().numpy())

    def dots(vectors: Tensor, other: Tensor) -> Tensor:  # [graphs, vectors]
        if len(sizes) == 1:
            return (vectors @ other)[None]
        return run_sums((vectors * other).T.contiguous(), sizes)

    def combine(vectors: Tensor, coefficients: Tensor) -> Tensor:
        if len(sizes) == 1:
            return coefficients[0] @ vectors
        return (vectors * coefficients[batch].T).sum(0)

    def normalise(vector: Tensor) -> tuple[Tensor, Tensor]:
        norm = dots(vector[None], vector).sqrt()
        return combine(vector[None], torch.where(norm > 0, 1 / norm, 0)), norm

    basis, vector = start.new_empty(_BASIS + 1, len(start)), start
    active, known_gap = np.arange(len(sizes)), np.zeros(len(sizes))
    for _ in range(_MAX_RESTARTS):
        basis[0] = normalise(vector)[0]
        hessenberg = np.zeros((len(sizes), _BASIS + 1, _BASIS))
        ritz = np.zeros((len(sizes), _BASIS))
        ritz[:, 0] = 1
        for size in range(1, _BASIS + 1):
            image = basis[size - 1]
            for factor in factors:
                image = matvec(factor, image)
            column = image.new_zeros(len(sizes), size)
            for _ in range(2):  # Gram–Schmidt twice is as good as exact
                overlap = dots(basis[:size], image)
                image, column = image - combine(basis[:size], overlap), column + overlap
            basis[size], norm = normalise(image)
            hessenberg[:, : size + 1, size - 1] = torch.cat([column, norm], 1).cpu().numpy()
            if not np.isfinite(hessenberg[:, size, size - 1]).all():
                return None
            values, vectors = np.linalg.eigh(hessenberg[active, :size, :size])
            value, gap = values[:, -1], np.ptp(values[:, -2:], axis=1)
            ritz[active, :size] = vectors[:, :, -1]
            residual = hessenberg[active, size, size - 1] * abs(vectors[:, -1, -1])
            # Just after a restart the Ritz values overstate the gap.
            earlier = known_gap[active]
            gap = np.where(earlier > 0, np.minimum(gap, earlier), gap)
            if size == _BASIS:
                known_gap[active] = gap
            allowed = np.maximum(accuracy[active] * gap, lanczos.RESIDUAL_FLOOR * abs(value))
            active = active[residual > allowed]
            if len(active) == 0:
                break
        vector = combine(basis[:size], torch.from_numpy(ritz[:, :size]).to(start.device))
        if len(active) == 0:
            return vector
    return None
