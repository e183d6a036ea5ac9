"""The adjacency matrix normalised by its degrees, and the diffusion of features over it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

Product = Callable[[Csr, Tensor], Tensor]


@dataclass(frozen=True)
class Propagator:
    """`diag(left) (A + loop · I) diag(right)`. Applying it needs no scaled copy of A."""

    links: Csr  #: A
    left: Tensor  #: [N]
    right: Tensor | None = None  #: [N]
    loop: float = 0.0
    product: Product = spmm

    @staticmethod
    def mean(links: Csr, loop: float = 0.0, product: Product = spmm) -> "Propagator":
        """`D⁻¹ (A + loop · I)`: the weighted mean over each node's row."""
        return Propagator(links, reciprocal(links.row_sums() + loop), None, loop, product)

    @staticmethod
    def symmetric(links: Csr, loop: float = 0.0, added_degree: float = 0.0) -> "Propagator":
        """`(D + τ)^(−1/2) (A + loop · I) (D + τ)^(−1/2)`, where τ is `added_degree`."""
        scale = inverse_root(links.row_sums() + loop + added_degree)
        return Propagator(links, scale, scale, loop)

    def __call__(self, rows: Tensor) -> Tensor:
        """The product with `rows` [N, K], as a new tensor."""
        if self.right is not None:
            rows = rows * self.right.to(rows.dtype).unsqueeze(1)
        out = self.product(self.links, rows)
        if self.loop:
            out.add_(rows, alpha=self.loop)
        return out.mul_(self.left.to(out.dtype).unsqueeze(1))

    def matrix(self, dtype: torch.dtype = torch.float32) -> Csr:
        """Scaled once, which pays where it is applied many times. It must have no `loop`."""
        weight = self.links.values(torch.float64) * self.left[self.links.rows()]
        if self.right is not None:
            weight = weight * self.right.index_select(0, self.links.col)
        return self.links.with_weight(weight.to(dtype))


def diffuse(step: Propagator, rows: Tensor, coefficients: Sequence[float]) -> Tensor:
    """`Σ_k coefficients[k] · stepᵏ rows`, by Horner's rule. It takes two or more."""
    out = step(rows).mul_(coefficients[-1]).add_(rows, alpha=coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        out = step(out).add_(rows, alpha=coefficient)
    return out


def reciprocal(values: Tensor) -> Tensor:
    """1 / values, and 0 with a zero gradient where they are 0."""
    return torch.where(values > 0, values, torch.inf).reciprocal()


def inverse_root(values: Tensor) -> Tensor:
    """1 / √values, and 0 with a zero gradient where they are 0."""
    return torch.where(values > 0, values, torch.inf).rsqrt()
