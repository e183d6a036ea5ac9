"""Register primitives as `torch.ops.neuromap_pyg.*`, which `torch.compile` leaves whole."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Any]

_library = torch.library.Library("neuromap_pyg", "FRAGMENT")


def define_op(
    name: str,
    values: Function,
    shapes: Function,
    save: Function | None = None,
    backward: Function | None = None,
) -> Function:
    """An op from annotated `values`, its result's `shapes`, and its autograd formula if any.

    `torch.library.custom_op` would add a sixth to a pooling step on small graphs, and `torch.func`
    cannot differentiate its ops.
    """
    _library.define(name + torch.library.infer_schema(values, mutates_args=()))
    _library.impl(name, torch.compiler.disable(values), "CompositeExplicitAutograd")
    _library.impl(name, shapes, "Meta")  # `register_fake` would search every module for its caller
    op = getattr(torch.ops.neuromap_pyg, name).default

    def forward(*args: Any) -> Any:
        return op(*args)

    # Autograd asks for the signature at every call, and working it out is slow.
    forward.__signature__ = inspect.signature(forward)  # type: ignore[attr-defined]

    def refuse(ctx: Any, *grads: Any) -> None:
        raise RuntimeError(f"neuromap_pyg::{name} has no derivative")

    methods = {
        "forward": staticmethod(forward),
        "setup_context": staticmethod(save or (lambda ctx, inputs, output: None)),
        "backward": staticmethod(backward or refuse),
    }
    recorded: Any = type(name, (torch.autograd.Function,), methods)

    @torch.compiler.allow_in_graph
    def call(*args: Any) -> Any:
        learned = any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)
        return recorded.apply(*args) if learned and torch.is_grad_enabled() else op(*args)

    return call


def widened(tensor: Tensor) -> Tensor:
    """In float32 or wider: sums over a graph overflow or vanish in half precision."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
