"""Visit rates of a random walk with teleportation: the linear system behind flow and PageRank."""

import math
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._kernels.spmm import spmm
from neuromap_pyg.functional.graph import Graph


def visit_rates(
    graph: Graph, target: Tensor, damping: float, tolerance: float, start: Tensor | None = None
) -> Tensor:
    """The solution of r = target + damping · Tᵀ r, not normalised: float64 [N]."""
    return _VisitRates.apply(graph.outgoing.weight, target, graph, damping, tolerance, start)


def _inverse_strength(graph: Graph) -> Tensor:
    strength = graph.outgoing.row_sums()
    return torch.where(strength > 0, 1 / strength, 0)


def _steps(damping: float, tolerance: float) -> int:
    return math.ceil(math.log(tolerance * (1 - damping)) / math.log(damping)) if damping else 1


class _VisitRates(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        weight: Tensor | None,
        target: Tensor,
        graph: Graph,
        damping: float,
        tolerance: float,
        start: Tensor | None,
    ) -> Tensor:
        share = _inverse_strength(graph)
        rates = target if start is None else start
        for _ in range(_steps(damping, tolerance)):
            rates = target + damping * spmm(graph.incoming, (rates * share)[:, None])[:, 0]
        ctx.save_for_backward(rates)
        ctx.problem = graph, damping, tolerance
        return rates

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graph, damping, tolerance = ctx.problem
        (rates,) = ctx.saved_tensors
        links, share, adjoint = graph.outgoing, _inverse_strength(graph), grad
        for _ in range(_steps(damping, tolerance)):
            mean = share * spmm(links, adjoint[:, None])[:, 0]
            adjoint = grad + damping * mean
        grad_weight = None
        if ctx.needs_input_grad[0]:
            row = links.rows()
            grad_weight = (damping * rates * share)[row] * (adjoint[links.col] - mean[row])
        return grad_weight, adjoint, None, None, None, None
