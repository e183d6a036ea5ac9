"""The two-level map equation of each cluster's flows, with its gradient, as custom ops.

The formula's logarithms are also its gradient. That spares dozens of tiny autograd steps, which
would outlast the sparse pass on a small graph, and on a GPU at any size but the largest.
"""

from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._kernels.map_equation import cluster_sums, two_level_numba
from neuromap_pyg._kernels.map_equation.formula import BITS_PER_NAT, LEAST_FLOW, cluster_nats
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.ops import define_op
from neuromap_pyg._kernels.sparse.csr import Csr


def two_level_bits(words: Tensor) -> Tensor:
    """The sum [B] of `cluster_nats` in bits, of float64 `words` [B, 3, K] that hold its flows."""
    return _two_level_bits(words)[0]


def soft_codelength(
    scores: Tensor,
    links: Csr,
    masses: Tensor,
    node_ptr: Tensor,
    to_words: Tensor,
    node_entropy: Tensor,
    from_logits: bool,
) -> Tensor:
    """`node_entropy + two_level_bits(to_words @ cluster_sums(...))` as one step of autograd.

    The result [B] has the dtype of `scores`, and only they get a gradient.
    """
    graph = links.ptr, links.col, links.weight, masses, node_ptr
    return _soft_codelength(scores, *graph, to_words, node_entropy, from_logits)[0]


def _bits_and_gradient(
    sums: Tensor, to_words: Tensor | None, node_entropy: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The bits [B] and their gradient for `sums`, which without `to_words` are the words."""
    backend = backend_for(sums)
    if backend == "numba":
        return two_level_numba.bits_and_gradient(sums, to_words, node_entropy, dtype)
    if backend == "triton" and 0 < sums.size(2) <= cluster_sums.MAX_TRITON_CLUSTERS:
        from neuromap_pyg._kernels.map_equation import two_level_triton

        return two_level_triton.bits_and_gradient(sums, to_words, node_entropy, dtype)
    words = sums if to_words is None else to_words @ sums
    enter, leave, codebook = words.unbind(1)
    nats, *slopes = cluster_nats(enter, leave, codebook, enter.sum(1, keepdim=True), _log)
    bits, gradient = nats.sum(1) * BITS_PER_NAT, torch.stack(slopes, 1) * BITS_PER_NAT
    bits = bits if node_entropy is None else node_entropy + bits
    gradient = gradient if to_words is None else to_words.mT @ gradient
    return bits.to(dtype), gradient.to(dtype)


def _log(flow: Tensor) -> Tensor:
    return flow.clamp_min(LEAST_FLOW).log()


def _refuse_second_derivative(gradient: Tensor, grad_of_gradient: Tensor | None) -> None:
    # `torch.func` always records the backward pass, so there only a use of that is refused.
    under_torch_func = torch.func.debug_unwrap(gradient) is not gradient
    if grad_of_gradient is not None or (torch.is_grad_enabled() and not under_torch_func):
        raise RuntimeError("the codelength has no second derivative: create_graph must be False")


def _words_values(words: Tensor) -> tuple[Tensor, Tensor]:
    return _bits_and_gradient(words, None, None, words.dtype)


def _words_shapes(words: Tensor) -> tuple[Tensor, Tensor]:
    return words.new_empty(words.size(0)), words.new_empty(words.shape)


def _words_save(ctx: Any, inputs: tuple[Tensor], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1])


def _words_backward(ctx: Any, grad: Tensor | None, grad_of_gradient: Tensor | None) -> Any:
    (gradient,) = ctx.saved_tensors
    _refuse_second_derivative(gradient, grad_of_gradient)
    return None if grad is None else grad.view(-1, 1, 1) * gradient


def _soft_values(
    scores: Tensor,
    ptr: Tensor,
    col: Tensor,
    weight: Tensor | None,
    masses: Tensor,
    node_ptr: Tensor,
    to_words: Tensor,
    node_entropy: Tensor,
    from_logits: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The bits, their gradient for the sums, Y, and S where it is not the input."""
    sums, y, s = cluster_sums.values(scores, ptr, col, weight, masses, node_ptr, from_logits)
    return *_bits_and_gradient(sums, to_words, node_entropy, scores.dtype), y, s


def _soft_shapes(scores: Tensor, *args: Any) -> tuple[Tensor, ...]:
    *graph, _, _, from_logits = args
    sums, y, s = cluster_sums.shapes(scores, *graph, from_logits)
    return scores.new_empty(sums.size(0)), scores.new_empty(sums.shape), y, s


def _soft_save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    scores, _, _, _, masses, node_ptr, _, _, ctx.from_logits = inputs
    _, gradient, y, s = output
    ctx.mark_non_differentiable(y, s)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(gradient, s if ctx.from_logits else scores, y, masses, node_ptr)


def _soft_backward(ctx: Any, grad: Tensor | None, grad_of_gradient: Tensor | None, *_: Any) -> Any:
    gradient, *per_node = ctx.saved_tensors
    _refuse_second_derivative(gradient, grad_of_gradient)
    if grad is not None:
        grad = cluster_sums.scores_gradient(gradient, *per_node, ctx.from_logits, grad)
    return grad, *[None] * 8


_two_level_bits = define_op(
    "two_level_bits", _words_values, _words_shapes, _words_save, _words_backward
)
_soft_codelength = define_op(
    "soft_codelength", _soft_values, _soft_shapes, _soft_save, _soft_backward
)
