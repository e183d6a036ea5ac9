"""Compile Numba kernels and run them over ranges of rows on several threads.

Numba's own `parallel=True` is not used: its OpenMP layer does not survive the fork of a
`DataLoader` worker, and it takes several times longer to compile.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

kernel: Callable[..., Any] = partial(numba.njit, cache=True, nogil=True, error_model="numpy")

# Roughly the multiply-adds below which handing a range to a thread costs more than it saves.
_MIN_RANGE_WORK = 1 << 19
_MAX_RANGES = 64


def array(tensor: Tensor) -> np.ndarray:
    """A CPU tensor as the contiguous array that kernels are compiled for."""
    return tensor.detach().contiguous().numpy()


def split_rows(ptr: np.ndarray, work_per_entry: int = 1) -> list[int]:
    """Bounds of row ranges that hold about equally many entries.

    They do not depend on the number of threads, so neither do sums taken range by range.
    """
    num_rows, num_entries = len(ptr) - 1, int(ptr[-1] - ptr[0])
    count = _count_ranges((num_entries + num_rows) * work_per_entry)
    if count < 2:
        return [0, num_rows]
    cuts = np.searchsorted(ptr, ptr[0] + np.arange(1, count) * num_entries // count)
    return sorted({0, *cuts.tolist(), num_rows})


def split_evenly(num_rows: int, work_per_row: int) -> list[int]:
    """Bounds of ranges of about equally many rows."""
    count = min(_count_ranges(num_rows * work_per_row), max(num_rows, 1))
    return [index * num_rows // count for index in range(count + 1)]


def run_ranges(function: Callable[..., Any], bounds: list[int], *args: Any) -> list[Any]:
    """`function(start, stop, *args)` for each range, on up to `torch.get_num_threads()` threads."""
    results: list[Any] = [None] * (len(bounds) - 1)
    pending = iter(range(len(results)))

    def drain() -> None:
        for index in pending:
            results[index] = function(bounds[index], bounds[index + 1], *args)

    num_helpers = min(torch.get_num_threads(), len(results)) - 1
    helpers = [_pool().submit(drain) for _ in range(num_helpers)]
    drain()
    if helpers:
        for helper in wait(helpers).done:
            helper.result()
    return results


def _count_ranges(work: int) -> int:
    return min(max(work // _MIN_RANGE_WORK, 1), _MAX_RANGES)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="neuromap_pyg")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
