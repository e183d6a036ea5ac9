"""Parts of kernels that allocate nothing, compiled without Numba's reference counting.

Counting is atomic, so threads that pass the same arrays from function to function wait for each
other.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import register_jitable

_FAST_MATH = {"contract", "nnan", "ninf", "nsz"}


def subroutine(function: Callable[..., Any]) -> Any:
    """For kernels to call. It is inlined, and cached with them."""
    options = {"_nrt": False, "forceinline": True, "error_model": "numpy", "fastmath": _FAST_MATH}
    return register_jitable(**options)(function)
