"""Ask the CPU for memory ahead of its use, which Numba has no function for.

Kernels that jump about a large graph otherwise spend most of their time waiting.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Untyped, since callers do not pass the `typing_context`.
_intrinsic: Any = intrinsic


@_intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to load `array[index]` of a contiguous array. An index past its end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        items = context.make_array(array)(context, builder, args[0]).data
        place = context.cast(builder, args[1], index, types.int64)
        emit_prefetch(builder, builder.gep(items, [place]))

    return types.none(array, index), generate


def emit_prefetch(builder: Any, pointer: Any) -> None:
    int32 = ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    to_read, keep_near, as_data = int32(0), int32(3), int32(1)
    builder.call(
        function,
        [builder.bitcast(pointer, cgutils.voidptr_t), to_read, keep_near, as_data],
        attrs=["convergent"],
    )
