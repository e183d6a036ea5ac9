"""A Numba type for 16 neighbouring entries of a matrix's row, held in vector registers.

LLVM's vectoriser takes longer to set up and finish a loop over a short row than to run it, and has
no `exp`. With plain loops and torch's softmax, the dense passes, which are a third of a loss step,
take 1.6 times as long with 40 clusters and 2.8 times with 4.

Lanes add, subtract and multiply with each other and with numbers, in the wider of the two types.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from neuromap_pyg._kernels.runtime.threads import kernel

LANES = 16

_INT32 = ir.IntType(32)
# Untyped, since callers do not pass the `typing_context`.
_intrinsic: Any = intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        scalar = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(scalar, LANES))


@_intrinsic
def filled(typing_context: Any, value: Any) -> Any:
    """A float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeated(builder, args[0])

    return _Lanes(value)(value), generate


@_intrinsic
def load(typing_context: Any, matrix: Any, row: Any, start: Any, padding: Any) -> Any:
    """`matrix[row, start : start + LANES]` of a contiguous matrix, with `padding` past its edge."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, inside, _ = _locate(context, builder, matrix, *args[:3])
        arguments = [pointer, _INT32(1), inside, _repeated(builder, args[3])]
        return _call_masked(builder, "load", matrix.dtype, arguments[-1].type, arguments)

    return _Lanes(matrix.dtype)(matrix, types.int64, types.int64, matrix.dtype), generate


@_intrinsic
def store(typing_context: Any, matrix: Any, row: Any, start: Any, lanes: Any) -> Any:
    """Write what `load` reads."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, inside, is_whole = _locate(context, builder, matrix, *args[:3])
        with builder.if_else(is_whole) as (whole, partial):  # masked stores are slow before AVX-512
            with whole:
                builder.store(args[3], pointer, align=1)
            with partial:
                arguments = [args[3], pointer, _INT32(1), inside]
                _call_masked(builder, "store", matrix.dtype, ir.VoidType(), arguments)

    return types.none(matrix, types.int64, types.int64, _Lanes(matrix.dtype)), generate


def _locate(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, start: Any) -> Any:
    """The lanes' address, which of them lie inside the row, and whether all do."""
    assert (kind.ndim, kind.layout) == (2, "C"), kind
    matrix = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(matrix.shape, 1)
    first = builder.gep(matrix.data, [builder.add(builder.mul(row, width), start)])
    pointer = builder.bitcast(first, context.get_value_type(_Lanes(kind.dtype)).as_pointer())
    left = builder.trunc(builder.sub(width, start), _INT32)
    inside = builder.icmp_signed("<", _integers(range(LANES)), _repeated(builder, left))
    return pointer, inside, builder.icmp_signed(">=", left, _INT32(LANES))


def _call_masked(builder: Any, name: str, dtype: Any, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{name}.v{LANES}f{dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _integers(values: Any) -> Any:
    return ir.VectorType(_INT32, LANES)(list(values))


def _repeated(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, _integers([0] * LANES))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" lets a product and a sum become one instruction.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _larger(builder: Any, first: Any, second: Any) -> Any:
    """A NaN in `first` is kept."""
    return builder.select(builder.fcmp_ordered(">", second, first), second, first)


def maximum(first: Any, second: Any) -> Any:
    raise TypeError("lanes exist only inside kernels")


def _define_lane_by_lane(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def result_type(first: Any, second: Any) -> Any:
        if not (isinstance(first, _Lanes) or isinstance(second, _Lanes)):
            return None
        return _Lanes(max(getattr(kind, "dtype", kind) for kind in (first, second)))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        a, b = (
            arg if isinstance(kind, _Lanes) else _repeated(builder, arg)
            for kind, arg in zip(signature.args, args, strict=True)
        )
        return emit(builder, builder.fpext(a, vector), builder.fpext(b, vector))

    type_callable(function)(lambda typing_context: result_type)
    for operands in (_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes):
        lower_builtin(function, *operands)(generate)


def _across_lanes(emit: Callable[..., Any]) -> Any:
    @_intrinsic
    def reduce(typing_context: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = args[0]
            for distance in 8, 4, 2, 1:
                partners = _integers(lane ^ distance for lane in range(LANES))
                values = emit(builder, values, builder.shuffle_vector(values, values, partners))
            return builder.extract_element(values, _INT32(0))

        return lanes.dtype(lanes), generate

    return reduce


_define_lane_by_lane(operator.add, _arithmetic("fadd"))
_define_lane_by_lane(operator.iadd, _arithmetic("fadd"))
_define_lane_by_lane(operator.sub, _arithmetic("fsub"))
_define_lane_by_lane(operator.mul, _arithmetic("fmul"))
_define_lane_by_lane(maximum, _larger)
largest = _across_lanes(_larger)
total = _across_lanes(_arithmetic("fadd"))

# Adding it rounds a float32 to an integer n, and leaves n plus the exponent's bias in the low bits.
_ROUNDER = np.float32(1.5 * 2**23 + 127)
_LOG2_E = np.float32(1 / np.log(2))
_LN2_HEAD = np.float32(355 / 512)  # short enough for its multiples to be exact
_LN2_TAIL = np.float32(np.log(2) - 355 / 512)
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1, 1))


@kernel
def exp(x: Any) -> Any:
    """Of float32 lanes up to 0, to the last bit or two: 2ⁿ exp(x − n ln 2). It is 0 below −88."""
    x = maximum(x, np.float32(-88))
    biased = x * _LOG2_E + _ROUNDER
    n = biased - _ROUNDER
    rest = x - n * _LN2_HEAD - n * _LN2_TAIL
    series = filled(_TAYLOR[0])
    for coefficient in _TAYLOR[1:]:
        series = series * rest + coefficient
    return series * _low_bits_as_exponent(biased)


@_intrinsic
def _low_bits_as_exponent(typing_context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shift = _integers([23] * LANES)
        shifted = builder.shl(builder.bitcast(args[0], shift.type), shift)
        return builder.bitcast(shifted, args[0].type)

    return lanes(lanes), generate
