"""Register primitives as `torch.ops.neuromap_pyg.*`, which `torch.compile` leaves whole."""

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

    This is `torch.library.custom_op` without the generality that costs it 0.1 ms a call, which
    is as long as the kernels take on a batch of small graphs.
    """
    _library.define(name + torch.library.infer_schema(values, mutates_args=()))
    _library.impl(name, torch.compiler.disable(values), "CompositeExplicitAutograd")
    op = getattr(torch.ops.neuromap_pyg, name).default
    torch.library.register_fake(op, shapes, lib=_library)

    def below_autograd(*args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op(*args)

    def forward(ctx: Any, *args: Any) -> Any:
        output = below_autograd(*args)
        if save is not None:
            save(ctx, args, output)
        return output

    def refuse(ctx: Any, *grads: Any) -> None:
        raise RuntimeError(f"neuromap_pyg::{name} has no derivative")

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward or refuse)}
    recorded: Any = type(name, (torch.autograd.Function,), methods)

    def with_autograd(*args: Any) -> Any:
        wanted = torch.is_grad_enabled() and torch._C._any_requires_grad(*args)
        return recorded.apply(*args) if wanted else below_autograd(*args)

    _library.impl(name, with_autograd, "Autograd")
    return op


def widened(tensor: Tensor) -> Tensor:
    """In float32 or wider: sums over a graph overflow or vanish in half precision."""
    return tensor if tensor.dtype in (torch.float32, torch.float64) else tensor.float()
