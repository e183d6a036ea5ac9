"""Which form of a primitive runs: Numba on the CPU, Triton on CUDA, plain torch elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Literal

import numpy as np
import torch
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


def new_matrix(like: Tensor, num_rows: int, num_cols: int) -> Tensor:
    """An uninitialised matrix with the dtype and device of `like`."""
    num_bytes = num_rows * num_cols * like.element_size()
    if not like.is_cpu or num_bytes < 1 << 22:
        return like.new_empty(num_rows, num_cols)
    # NumPy asks for huge pages, which spare most page faults and the TLB misses of a gather.
    memory = np.empty(num_bytes + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:num_bytes]
    return torch.frombuffer(aligned.data, dtype=like.dtype).view(num_rows, num_cols).detach()


@cache
def _has_triton() -> bool:
    return find_spec("triton") is not None  # torch's Windows builds come without it
