"""Visit rates of a random walk with teleportation: the linear system behind flow and PageRank."""

import math
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.solvers import ConvergenceError, walk_solver
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import reciprocal

_MAX_SWEEPS = 100_000
_STEPS_PER_CHECK = 8  # each check waits for the device


def visit_rates(
    graph: Graph, target: Tensor, damping: float, tolerance: float, start: Tensor | None = None
) -> Tensor:
    """The solution of r = target + damping · Tᵀ r, not normalised: float64 [N].

    T is A with rows scaled to sum to 1, or zero. In each graph, the L1 error is at most
    `tolerance` · Σr. Gradients reach the weights and `target`; `start` is a first guess.
    """
    if not (graph.requires_grad or target.requires_grad):
        return _solve(graph, target, damping, tolerance, start)
    return _VisitRates.apply(graph.outgoing.weight, target, graph, damping, tolerance, start)


def _solve(
    graph: Graph,
    rhs: Tensor,
    damping: float,
    tolerance: float,
    start: Tensor | None = None,
    adjoint: bool = False,
) -> Tensor:
    """x = rhs + damping · Tᵀ x, or with `adjoint` x = rhs + damping · T x."""
    limit = _sweep_limit(damping, tolerance)
    if backend_for(graph.outgoing.ptr) != "numba" or graph.ranks.is_distributed:
        solution = _iterate(graph, rhs, damping, tolerance, start, adjoint, limit)
    else:
        matrix = graph.outgoing
        if adjoint:
            matrix = graph.incoming
            share = _inverse_strength(graph).index_select(0, matrix.col)
            matrix = matrix.with_weight(matrix.values(torch.float64) * share)
        solution = walk_solver.solve(
            matrix, graph.node_ptr, rhs, start, not adjoint, damping, tolerance, limit
        )
    if solution is None:
        raise ConvergenceError(
            f"the random walk did not converge to {tolerance:g} in {limit:,} steps; "
            f"lower the damping ({damping}), that is, teleport more"
        )
    return solution


def _sweep_limit(damping: float, tolerance: float) -> int:
    # Each sweep leaves at most `damping` of the residual; the rest is a margin.
    needed = math.log(tolerance * (1 - damping)) / math.log(damping) if damping else 0
    return min(2 * max(int(needed), 0) + 64, _MAX_SWEEPS)


@torch.no_grad()
def _iterate(
    graph: Graph,
    rhs: Tensor,
    damping: float,
    tolerance: float,
    start: Tensor | None,
    adjoint: bool,
    limit: int,
) -> Tensor | None:
    """The torch form: plain iteration, in which a step's change is the residual before it."""
    share = damping * _inverse_strength(graph)
    matrix = graph.outgoing if adjoint else graph.incoming
    x = rhs if start is None else start
    for step in range(limit):
        before = x
        if adjoint:
            x = rhs + share * _times(graph, matrix, x)
        else:
            x = rhs + _times(graph, matrix, share * x)
        if step % _STEPS_PER_CHECK == 0:
            excess = damping * (x - before).abs() - tolerance * (1 - damping) * x.abs()
            if (graph.graph_total(excess) <= 0).all():
                return x
    return None


def _times(graph: Graph, matrix: Csr, vector: Tensor) -> Tensor:
    return graph.ranks.product(matrix, vector[:, None])[:, 0]


def _inverse_strength(graph: Graph) -> Tensor:
    return reciprocal(graph.outgoing.row_sums())


class _VisitRates(torch.autograd.Function):
    """Implicit differentiation: the backward pass solves the transposed system."""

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
        rates = _solve(graph, target, damping, tolerance, start)
        ctx.save_for_backward(rates)
        ctx.problem = graph, damping, tolerance
        return rates

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        graph, damping, tolerance = ctx.problem
        (rates,) = ctx.saved_tensors
        # An overflow passes through, for a gradient scaler to see.
        finite = grad.isfinite()
        adjoint = _solve(graph, grad.where(finite, 0), damping, tolerance, adjoint=True)
        adjoint = adjoint.where(finite, grad)
        grad_weight = None
        if ctx.needs_input_grad[0]:
            links, share = graph.outgoing, _inverse_strength(graph)
            row, mean = links.rows(), share * _times(graph, links, adjoint)
            grad_weight = (damping * rates * share)[row] * (adjoint[links.col] - mean[row])
        return grad_weight, adjoint, None, None, None, None
