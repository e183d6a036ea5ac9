"""The sums over nodes and links that the map equation needs of soft assignments, as a custom op.

For a symmetric matrix M and `Y = M S`, they are `massesᵀ S` and `Σ_i S_ik Y_ik`. The gradient of
the second is `2 Y`, so the one sparse pass of the forward step serves the backward step too.
"""

from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._kernels.map_equation import cluster_sums_numba
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.ops import define_op
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.segment_matmul import (
    graph_of_nodes,
    segment_matmul,
    segment_outer,
)
from neuromap_pyg._kernels.sparse.spmm import entry_dots, product

#: How far a row of probabilities may be from summing to 1: bfloat16's rounding just fits.
ROW_SUM_TOLERANCE = 5e-3
MAX_TRITON_CLUSTERS = 4096  # a row must fit in one program's registers


def cluster_sums(
    scores: Tensor, links: Csr, masses: Tensor, node_ptr: Tensor, from_logits: bool
) -> Tensor:
    """float64 [B, R + 1, K]: per graph, the R rows of `massesᵀ S`, then `diag(Sᵀ links S)`.

    `scores` [N, K] is S or its logits, `links` is symmetric and `masses` is float64 [N, R].
    """
    matrix = links.ptr, links.col, links.weight
    return _cluster_sums(scores, *matrix, masses, node_ptr, from_logits)[0]


def sums_given_product(scores: Tensor, y: Tensor, masses: Tensor, from_logits: bool) -> Tensor:
    """The part of one graph's `cluster_sums` that falls to some nodes, given their rows of Y.

    Its gradient for `scores` is that of the whole sum, so every part must enter the loss.
    """
    return _SumsGivenProduct.apply(scores, y, masses, from_logits)


class _SumsGivenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, y: Tensor, masses: Tensor, from_logits: bool) -> Tensor:
        s = _softmax(scores) if from_logits else scores.contiguous()
        ctx.node_ptr, ctx.from_logits = torch.arange(2, device=s.device) * len(s), from_logits
        ctx.save_for_backward(s, y, masses)
        return _node_sums(s, y, masses, ctx.node_ptr)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs = *ctx.saved_tensors, ctx.node_ptr, ctx.from_logits
        return scores_gradient(grad, *inputs), None, None, None


def _softmax(logits: Tensor) -> Tensor:
    if backend_for(logits) == "numba":
        return cluster_sums_numba.softmax(logits)
    return logits.softmax(1)


def _node_sums(s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor) -> Tensor:
    backend = backend_for(s)
    if backend == "numba":
        return cluster_sums_numba.node_sums(s, y, masses, node_ptr)
    if backend == "triton" and s.size(1) <= MAX_TRITON_CLUSTERS:
        from neuromap_pyg._kernels.map_equation import cluster_sums_triton

        return cluster_sums_triton.node_sums(s, y, masses, node_ptr)
    moments = segment_outer(masses.to(s.dtype), s, node_ptr)
    within = segment_outer(s.new_ones(len(s), 1), s * y, node_ptr)
    return torch.cat([moments, within], 1).double()


def _scores_gradient(
    grad: Tensor,
    s: Tensor,
    y: Tensor,
    masses: Tensor,
    node_ptr: Tensor,
    from_logits: bool,
    scale: Tensor | None = None,
) -> Tensor:
    """From the gradient `grad` for the sums, times each graph's `scale` [B]."""
    backend = backend_for(s)
    if backend == "numba":
        return cluster_sums_numba.scores_gradient(grad, s, y, masses, node_ptr, from_logits, scale)
    if backend == "triton" and s.size(1) <= MAX_TRITON_CLUSTERS:
        from neuromap_pyg._kernels.map_equation import cluster_sums_triton

        return cluster_sums_triton.scores_gradient(grad, s, y, masses, node_ptr, from_logits, scale)
    grad = (grad if scale is None else grad * scale.view(-1, 1, 1)).to(s.dtype)
    out = segment_matmul(masses.to(s.dtype), grad[:, :-1], node_ptr)
    out.addcmul_(y, _per_node(grad[:, -1], node_ptr, len(s)), value=2)
    if from_logits:
        out.mul_(s)
        out.addcmul_(s, out.sum(1, keepdim=True), value=-1)
    return out


def _per_node(per_graph: Tensor, node_ptr: Tensor, num_nodes: int) -> Tensor:
    if per_graph.size(0) == 1:
        return per_graph
    return per_graph.index_select(0, graph_of_nodes(node_ptr, num_nodes))


def _check_probabilities(s: Tensor) -> None:
    # Reading the answer waits for the device, which a CUDA graph capture does not allow.
    if s.numel() == 0 or (s.is_cuda and torch.cuda.is_current_stream_capturing()):
        return
    error = s.sum(-1).sub_(1).abs_().max()
    if not bool((error <= ROW_SUM_TOLERANCE) & (s.min() >= 0)):
        if error.isnan():
            raise ValueError("s holds NaN or infinity")
        raise ValueError(
            "the rows of s must be non-negative and sum to 1, but the sums are off by up to "
            f"{float(error):.3g} and the least entry is {float(s.min()):.3g}; "
            "if s holds logits, pass from_logits=True"
        )


def _checked_probabilities(s: Tensor) -> Tensor:
    _check_probabilities(s)
    return s.clone()


def values(
    scores: Tensor,
    ptr: Tensor,
    col: Tensor,
    weight: Tensor | None,
    masses: Tensor,
    node_ptr: Tensor,
    from_logits: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The sums, Y, and S where it is not the input."""
    if from_logits:
        s = kept = _softmax(scores)
    else:
        _check_probabilities(scores)
        s, kept = scores.contiguous(), scores.new_empty(0)
    if backend_for(s) == "numba":
        return *cluster_sums_numba.sums_and_product(s, ptr, col, weight, masses, node_ptr), kept
    y = product(ptr, col, weight, s)
    return _node_sums(s, y, masses, node_ptr), y, kept


def shapes(scores: Tensor, *args: Any) -> tuple[Tensor, Tensor, Tensor]:
    *_, masses, node_ptr, from_logits = args
    sums = masses.new_empty(node_ptr.size(0) - 1, masses.size(1) + 1, scores.size(1))
    return (
        sums,
        scores.new_empty(scores.shape),
        scores.new_empty(scores.shape if from_logits else 0),
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    scores, ptr, col, _, masses, node_ptr, ctx.from_logits = inputs
    _, y, s = output
    ctx.mark_non_differentiable(y, s)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(s if ctx.from_logits else scores, y, ptr, col, masses, node_ptr)


def _backward(ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    s, y, ptr, col, masses, node_ptr = ctx.saved_tensors
    grad_scores = grad_weight = grad_masses = None
    if grad is None:
        return (None,) * 7
    if ctx.needs_input_grad[0]:
        grad_scores = scores_gradient(grad, s, y, masses, node_ptr, ctx.from_logits)
    if ctx.needs_input_grad[3]:
        scaled = s * _per_node(grad[:, -1].to(s.dtype), node_ptr, s.size(0))
        grad_weight = entry_dots(ptr, col, scaled, s)
    if ctx.needs_input_grad[4]:
        grad_masses = segment_matmul(s, grad[:, :-1].mT.to(s.dtype), node_ptr).double()
    return grad_scores, None, None, grad_weight, grad_masses, None, None


_cluster_sums = define_op("cluster_sums", values, shapes, _save, _backward)
scores_gradient = define_op(
    "cluster_sums_backward", _scores_gradient, lambda grad, s, *_: s.new_empty(s.shape)
)
#: A copy of `s`, whose rows are checked to be probabilities even under `torch.compile`.
checked_probabilities = define_op(
    "checked_probabilities",
    _checked_probabilities,
    torch.empty_like,
    backward=lambda ctx, grad: grad,
)
