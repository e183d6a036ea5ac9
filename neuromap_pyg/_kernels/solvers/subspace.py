"""Leading eigenvectors and singular vectors by iteration on a block, in torch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.arrays import row_blocks
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

Operator = Callable[[Tensor], Tensor]

_MAX_PRODUCTS = 4000
_MAX_DEGREE = 60
# How much a filter may favour one direction of the block over another and leave float32 digits.
_MAX_GAIN = 3e4
_TOLERANCE, _ROUNDING = 3e-3, 2e-6
_WELL_CONDITIONED = 10


def random_block(size: int, width: int, seed: int) -> Tensor:
    """A start [size, width] that is the same for every device."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(size, width, generator=generator, dtype=torch.float32)


def randomized_svd_basis(
    forward: Operator, backward: Operator, start: Tensor, steps: int
) -> Tensor:
    """An orthonormal basis [F, D] of about the D leading right singular vectors of a matrix M.

    Power iteration on MᵀM from the random `start` [F, D] (Halko, Martinsson and Tropp, 2011).
    `forward` multiplies by M, and `backward` by Mᵀ.
    """
    basis = start
    for _ in range(steps):
        basis = torch.linalg.qr(backward(forward(basis))).Q
    return basis.contiguous()


def leading_eigenpairs(
    matrix: Csr, count: int, seed: int, max_products: int = _MAX_PRODUCTS
) -> tuple[Tensor, Tensor]:
    """Of a symmetric matrix with its spectrum in [−1, 1]: values [count], vectors [N, count]."""
    return subspace_iteration(
        lambda block: spmm(matrix, block),
        matrix.num_rows,
        count,
        -1.0,
        seed,
        matrix.device,
        max_products,
    )


def subspace_iteration(
    product: Operator,
    size: int,
    count: int,
    floor: float,
    seed: int,
    device: torch.device,
    max_products: int = _MAX_PRODUCTS,
) -> tuple[Tensor, Tensor]:
    """The largest eigenpairs of a symmetric operator with its spectrum in [floor, 1].

    Chebyshev-filtered subspace iteration (Zhou, Saad, Tiago, Chelikowsky, 2006). Unlike Lanczos
    it finds repeated eigenvalues, which disconnected graphs have, and all its work is in blocks.
    After `max_products` products it returns what it has.
    """
    width = min(size, (count + max(6, count // 4) + 7) // 8 * 8)
    block = random_block(size, width, seed).to(device)
    products = 0
    while True:
        block = orthonormal(block)
        image = product(block)
        values, rotation = torch.linalg.eigh((block.T @ image).double())
        values, rotation = values.flip(0).float(), rotation.flip(1).float()
        block = _times(block, rotation)
        if width == size or products >= max_products:
            return values[:count], block[:, :count]
        residuals = _times(image, rotation).addcmul_(block, values, value=-1)
        squares = torch.stack([part.square().sum(0) for part in row_blocks(residuals, width)])
        residual = squares.sum(0)[:count].max().sqrt()
        top, cut, error = torch.stack([values[0], values[-1], residual]).tolist()
        if error <= max(_TOLERANCE * (top - cut), _ROUNDING):
            return values[:count], block[:, :count]

        # The polynomial stays within ±1 on [floor, cut], and grows fastest above it.
        radius = max(cut - floor, 1e-3) / 2
        middle = floor + radius
        growth = math.acosh(max((1 - middle) / radius, 1 + 1e-9))
        degree = max(
            1, min(int(math.acosh(_MAX_GAIN) / growth), _MAX_DEGREE, max_products - products)
        )
        previous, block = block, residuals.addcmul_(block, values - middle).div_(radius)
        for order in range(1, degree):
            step = product(block).sub_(block, alpha=middle)
            # The terms take the signs + + − − in turn, which spares a pass to negate `previous`.
            previous, block = block, previous.add_(step, alpha=(-1) ** order * 2 / radius)
        products += degree


def orthonormal(block: Tensor) -> Tensor:
    """A basis of the columns of a float32 `block`, by Cholesky QR where they are independent.

    A pass loses as many digits as the columns' condition has, so it is repeated where that is high.
    """
    for _ in range(2):
        parts = (part.double() for part in row_blocks(block, block.size(1)))
        gram = torch.stack([part.T @ part for part in parts]).sum(0).cpu()
        factor, failed = torch.linalg.cholesky_ex(gram, upper=True)
        if failed:
            break
        block = _times(block, factor.inverse().to(block))
        if torch.linalg.cond(factor / gram.diagonal().sqrt()) < _WELL_CONDITIONED:
            return block
    return torch.linalg.qr(block).Q.contiguous()


def _times(block: Tensor, square: Tensor) -> Tensor:
    return torch.mm(block, square, out=new_matrix(block, *block.shape))
