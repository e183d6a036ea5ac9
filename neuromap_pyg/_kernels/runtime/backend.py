"""Which form of a primitive runs: Numba on the CPU, Triton on CUDA, plain torch elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Literal

from torch import Tensor

Backend = Literal["numba", "triton", "torch"]

_forced: Backend | None = None


def backend_for(tensor: Tensor) -> Backend:
    if _forced is not None:
        return _forced
    if tensor.is_cpu:
        return "numba"
    return "triton" if tensor.is_cuda and _has_triton() else "torch"


@contextmanager
def use_backend(backend: Backend) -> Iterator[None]:
    """Force one form in the whole process, for tests and benchmarks."""
    global _forced
    previous, _forced = _forced, backend
    try:
        yield
    finally:
        _forced = previous


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None  # torch's Windows builds come without it
