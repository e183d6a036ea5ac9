"""Logarithms from a table of the mantissa's first nine bits, for kernels to inline."""

import math

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine

_LN2 = math.log(2)
_MIDPOINTS = 1 + (np.arange(512) + 0.5) / 512
_INVERSES = 1 / _MIDPOINTS
_LOGS = -np.log(_INVERSES)
_SLOPE_OFFSETS = 1 + _LOGS - (_MIDPOINTS + 1022) * _LN2
_MANTISSA_BITS, _EXPONENT_OF_ONE = (1 << 52) - 1, 1023


@subroutine
def rough_slope(x: float) -> float:
    """1 + ln |x|, the derivative of x ln x, to three decimals.

    Read as an integer, a float is its binary logarithm, scaled, shifted, and linear between
    powers of two. The table corrects that.
    """
    bits = np.float64(abs(x)).view(np.int64)
    return bits * (2.0**-52 * _LN2) + _SLOPE_OFFSETS[np.uint64(bits >> 43 & 511)]


@subroutine
def x_log_x(x: float) -> float:
    """x ln |x| to rounding, by the series of the mantissa's distance from the table's."""
    bits = np.float64(abs(x)).view(np.int64)
    exponent, row = (bits >> 52) - _EXPONENT_OF_ONE, np.uint64(bits >> 43 & 511)
    mantissa = np.int64(bits & _MANTISSA_BITS | _EXPONENT_OF_ONE << 52).view(np.float64)
    rest = mantissa * _INVERSES[row] - 1
    series = rest * (1 + rest * (-1 / 2 + rest * (1 / 3 - rest / 4)))
    return x * (exponent * _LN2 + _LOGS[row] + series)
