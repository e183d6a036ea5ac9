"""Register primitives as `torch.ops.neuromap_pyg.*`, which `torch.compile` leaves whole."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Function = Callable[..., Any]


def define_op(
    name: str,
    values: Function,
    shapes: Function,
    save: Function | None = None,
    backward: Function | None = None,
) -> Function:
    op = torch.library.custom_op(f"neuromap_pyg::{name}", values, mutates_args=())
    op.register_fake(shapes)
    if backward is not None:
        op.register_autograd(backward, setup_context=save)
    return getattr(torch.ops.neuromap_pyg, name).default


def widened(tensor: Tensor) -> Tensor:
    """In float32 or wider: sums over a graph overflow or vanish in half precision."""
    return tensor if tensor.dtype == torch.float64 else tensor.float()
