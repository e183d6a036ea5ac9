"""Leading eigenvectors and singular vectors by iteration on a block, in torch."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

Operator = Callable[[Tensor], Tensor]

_MAX_PRODUCTS = 4000
_MAX_DEGREE = 60
# How much a filter may favour one direction of the block over another and leave float32 digits.
_MAX_GAIN = 3e4
_TOLERANCE, _ROUNDING = 3e-3, 2e-6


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
        block = torch.linalg.qr(block).Q.contiguous()
        image = product(block)
        values, rotation = torch.linalg.eigh((block.T @ image).double())
        values, rotation = values.flip(0).float(), rotation.flip(1).float()
        block, image = block @ rotation, image @ rotation
        residual = (image[:, :count] - block[:, :count] * values[:count]).norm(dim=0).max()
        top, cut, error = torch.stack([values[0], values[-1], residual]).tolist()
        settled = error <= max(_TOLERANCE * (top - cut), _ROUNDING)
        if settled or width == size or products >= max_products:
            return values[:count], block[:, :count]

        # The polynomial stays within ±1 on [floor, cut], and grows fastest above it.
        radius = max(cut - floor, 1e-3) / 2
        middle = floor + radius
        growth = math.acosh(max((1 - middle) / radius, 1 + 1e-9))
        degree = max(
            1, min(int(math.acosh(_MAX_GAIN) / growth), _MAX_DEGREE, max_products - products)
        )
        previous, block = block, (image - middle * block) / radius
        for _ in range(degree - 1):
            step = product(block).sub_(block, alpha=middle)
            previous, block = block, previous.neg_().add_(step, alpha=2 / radius)
        products += degree
