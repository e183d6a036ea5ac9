"""Rows of a sparse-dense product, with the inner loop written as LLVM IR.

LLVM's vectoriser keeps a row's running sum in memory. The intrinsic here keeps it in registers and
fetches the rows that come next. With plain loops the loss and its gradient take 1.2 to 1.6 times as
long once the assignments outgrow the CPU's cache.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from neuromap_pyg._kernels.runtime.private.prefetch import emit_prefetch
from neuromap_pyg._kernels.runtime.threads import kernel

_PREFETCH_BYTES = 4096
_CACHED_BYTES = 1 << 19

# Untyped, since callers do not pass the `typing_context`.
_intrinsic: Any = intrinsic(prefer_literal=True)


@kernel
def product_rows(
    start: int,
    stop: int,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
) -> None:
    width = dense.shape[1]
    row_bytes = width * dense.itemsize
    step = int(len(weight) > 1)  # as in `weight_at`
    ahead = _PREFETCH_BYTES // max(row_bytes, 64) + 1 if dense.nbytes > _CACHED_BYTES else 0
    for row in range(start, stop):
        first, last = ptr[row], ptr[row + 1]
        fetch = min(ahead, len(col) - last)
        done = 0
        while done < width:
            # The last block may overlap the one before: it stores the same sums again.
            left = width - done
            task = (out, row, dense, col, weight, step, first, last, fetch)
            if left > 40 and width >= 64:
                done = _sum_rows(task, min(done, width - 64), 64)
            elif left > 16 and width >= 32:
                done = _sum_rows(task, min(done, width - 32), 32)
            elif width >= 8:
                done = _sum_rows(task, min(done, width - 8), 8)
            elif width >= 4:
                done = _sum_rows(task, min(done, width - 4), 4)
            else:
                done = _sum_rows(task, done, 1)


@_intrinsic
def _sum_rows(typing_context: Any, task: Any, offset: Any, lanes: Any) -> Any:
    """`out[row, block] = Σ weight[e * step] * dense[col[e], block]` over `first <= e < last`.

    The block is `offset : offset + lanes`, and its end is returned.
    """
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    out_type, _, _, _, weight_type, *_ = task
    count, scalar = lanes.literal_value, out_type.dtype
    scalar_bytes = scalar.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        out, row, dense, col, weight, step, first, last, fetch = (
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(task, cgutils.unpack_tuple(builder, args[0]), strict=True)
        )
        index, int32 = ir.IntType(64), ir.IntType(32)
        vector = ir.VectorType(context.get_value_type(scalar), count)
        width = builder.extract_value(dense.shape, 1)

        def block(matrix: Any, at: Any) -> Any:
            return builder.gep(matrix.data, [builder.add(builder.mul(at, width), args[1])])

        def neighbor(entry: Any) -> Any:
            return block(dense, builder.sext(builder.load(builder.gep(col.data, [entry])), index))

        total = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, last, start=first) as loop:
            upcoming = neighbor(builder.add(loop.index, fetch))
            _prefetch(builder, upcoming, count * scalar_bytes)
            factor = builder.load(builder.gep(weight.data, [builder.mul(loop.index, step)]))
            factor = context.cast(builder, factor, weight_type.dtype, scalar)
            factors = builder.shuffle_vector(
                builder.insert_element(vector(None), factor, int32(0)),
                vector(None),
                ir.VectorType(int32, count)(None),
            )
            source = builder.bitcast(neighbor(loop.index), vector.as_pointer())
            term = builder.fmul(factors, builder.load(source, align=1), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        target = builder.bitcast(block(out, row), vector.as_pointer())
        builder.store(builder.load(total), target, align=1)
        return builder.add(args[1], index(count))

    return types.int64(task, types.int64, lanes), generate


def _prefetch(builder: Any, pointer: Any, num_bytes: int) -> None:
    start = builder.bitcast(pointer, cgutils.voidptr_t)
    for line in [*range(0, num_bytes, 64), num_bytes - 1]:
        emit_prefetch(builder, builder.gep(start, [ir.IntType(32)(line)]))
