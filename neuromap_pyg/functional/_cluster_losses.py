"""The objectives of the neural baselines, without an N × N matrix.

Each takes the symmetric adjacency matrix and returns the loss as a function of the assignments
`s` [N, K], having done once whatever depends on the graph alone.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import entry_dots, spmm
from neuromap_pyg.functional._modularity import ClusterWeights, modularity

Loss = Callable[[Tensor], Tensor]

_TINY = 1e-15


def dmon_loss(adjacency: Csr) -> Loss:
    """Negative modularity plus the collapse term `√K ‖Σ_i s_i‖ / N − 1`."""
    degree = adjacency.row_sums()

    def loss(s: Tensor) -> Tensor:
        volume = (degree.to(s.dtype) @ s).double()
        collapse = s.sum(0).norm() * s.size(1) ** 0.5 / len(s) - 1
        return collapse - modularity(ClusterWeights(volume, volume, _within(adjacency, s)))

    return loss


def ortho_loss(s: Tensor) -> Tensor:
    """`‖SᵀS / ‖SᵀS‖ − I / √K‖`, in Frobenius norms."""
    gram = s.T @ s
    identity = torch.eye(len(gram), dtype=s.dtype, device=s.device)
    return (gram / gram.norm() - identity / len(gram) ** 0.5).norm()


def mincut_loss(adjacency: Csr) -> Loss:
    """`−tr(SᵀAS) / tr(SᵀDS)` plus `ortho_loss`."""
    degree = adjacency.row_sums()

    def loss(s: Tensor) -> Tensor:
        volume = degree.to(s.dtype) @ s.square().sum(1)
        return ortho_loss(s) - _within(adjacency, s) / volume.clamp_min(_TINY)

    return loss


def diffpool_loss(adjacency: Csr) -> Loss:
    """`‖A − SSᵀ‖ / N²` plus the mean entropy of the rows of `s`."""
    squared_weight = adjacency.values(torch.float64).square().sum()

    def loss(s: Tensor) -> Tensor:
        error = squared_weight - 2 * _within(adjacency, s) + (s.T @ s).square().sum()
        entropy = -(s * (s + _TINY).log()).sum() / len(s)
        return error.clamp_min(_TINY).sqrt() / len(s) ** 2 + entropy

    return loss


def nocd_loss(adjacency: Csr) -> Loss:
    """The balanced Bernoulli–Poisson loss of non-negative memberships.

    The mean of `−log(1 − exp(−ε − s_i·s_j))` over links, weighted, and the mean of `s_i·s_j` over
    all other pairs, averaged. `ε` is the rate at which a background community gives the graph's
    density. Self-loops are ignored.
    """
    row, col = adjacency.rows(), adjacency.col.long()
    is_link = (row < col) & (adjacency.values(torch.float64) > 0)
    row, col, weight = row[is_link], col[is_link], adjacency.values(torch.float64)[is_link]
    share, size = weight / weight.sum(), adjacency.num_rows
    num_pairs = max(size * (size - 1) // 2, 1)
    background = -torch.tensor(-len(row) / (num_pairs + 1), dtype=torch.float64).log1p().item()
    links = Csr.from_entries(row, col, None, (size, size))

    def loss(s: Tensor) -> Tensor:
        linked = _LinkProducts.apply(s, links)
        missed = -(share.to(s.dtype) @ (-torch.expm1(-linked - background)).log())
        others = (s.sum(0).square().sum() - s.square().sum()) / 2 - linked.sum()
        return (missed + others / max(num_pairs - len(row), 1)) / 2

    return loss


def _within(adjacency: Csr, s: Tensor) -> Tensor:
    """`tr(SᵀAS)`. `A` is symmetric, so the gradient `2AS` needs no second product."""
    half = (s * spmm(adjacency, s.detach())).sum()
    return 2 * half - half.detach()


class _LinkProducts(torch.autograd.Function):
    """`s_i · s_j` for each link, with nothing of size E × K."""

    @staticmethod
    def forward(ctx: Any, s: Tensor, links: Csr) -> Tensor:
        ctx.save_for_backward(s)
        ctx.links = links
        return entry_dots(links.ptr, links.col, s, s)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        (s,), links = ctx.saved_tensors, ctx.links.with_weight(grads[0].contiguous())
        return spmm(links, s) + spmm(links.transposed, s), None
