"""Atomic operations on an int64 array, which Numba has only on CUDA.

Each also orders the memory accesses around it, so what a thread wrote before one is seen by a
thread that reads its result.
"""

import sys
from typing import Any

from numba import types
from numba.extending import intrinsic

# Untyped, since callers do not pass the `typing_context`.
_intrinsic: Any = intrinsic

#: For a thread that waits on an atomic: let another one run, if any wants this core.
yield_core: Any = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


@_intrinsic
def atomic_load(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, array, args), "seq_cst", align=8)

    return types.int64(array, types.int64), generate


@_intrinsic
def atomic_store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store_atomic(args[2], _address(context, builder, array, args), "seq_cst", align=8)

    return types.none(array, types.int64, types.int64), generate


@_intrinsic
def atomic_add(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Returns the value before."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args)
        return builder.atomic_rmw("add", address, args[2], "seq_cst")

    return types.int64(array, types.int64, types.int64), generate


def _address(context: Any, builder: Any, array: Any, args: Any) -> Any:
    return builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
