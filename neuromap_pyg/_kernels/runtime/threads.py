"""Compile Numba kernels and run them over ranges of rows on several threads.

Numba's own `parallel=True` is not used: its OpenMP layer does not survive the fork of a
`DataLoader` worker, and it takes several times longer to compile.
"""

import inspect
import math
import os
import sys
import threading
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.openmp import has_torch_threads, run_on_torch_threads
from neuromap_pyg._kernels.runtime.resources import cpu_limit

# Roughly the multiply-adds below which handing a range to a thread costs more than it saves.
_MIN_RANGE_WORK = 1 << 19
_MAX_RANGES = 64

_thread = threading.local()


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` without the GIL, and cached where Numba finds a folder that it may write to."""
    if function is None:
        return partial(kernel, **options)
    # Numba names its cache files by this. It would otherwise keep code whose callees in other files
    # have changed, and fail on argument types that have moved.
    function.__qualname__ += f"_{_source_stamp(function.__module__):08x}"
    jit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return jit(cache=not _would_cache_under_tilde(function))
    except RuntimeError:
        return jit(cache=False)


@cache
def _source_stamp(name: str) -> int:
    """A checksum of a module, its constants, and the modules of its functions and types."""
    module, package = sys.modules[name], name.partition(".")[0]
    homes = {getattr(item, "__module__", None) or name for item in vars(module).values()} - {name}
    stamps = [_source_stamp(home) for home in sorted(homes) if home.startswith(f"{package}.")]
    numbers = [item for key, item in vars(module).items() if key.isupper() and _is_number(item)]
    return zlib.crc32(Path(inspect.getfile(module)).read_bytes() + repr((stamps, numbers)).encode())


def _is_number(item: object) -> bool:
    return isinstance(item, int | float | np.number)


def _would_cache_under_tilde(function: Callable[..., Any]) -> bool:
    """For a user without a home, Numba's last resort is a folder named "~" where the job runs."""
    chosen = os.getenv("NUMBA_CACHE_DIR") or os.getenv("XDG_CACHE_HOME")
    if chosen or os.path.expanduser("~") != "~":
        return False
    beside = Path(function.__code__.co_filename).with_name("__pycache__")
    folder = beside if beside.exists() else beside.parent
    return not (folder.is_dir() and os.access(folder, os.W_OK))


def array(tensor: Tensor) -> np.ndarray:
    """A CPU tensor as the contiguous array that kernels are compiled for."""
    return tensor.contiguous().numpy(force=True)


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
    """`function(start, stop, *args)` for each range, on up to `torch.get_num_threads()` threads.

    The ranges must not wait for each other, and `function` must not call torch.
    """
    ranges = list(pairwise(bounds))
    num_threads = count_threads(len(ranges))
    if num_threads < 2:
        return [function(start, stop, *args) for start, stop in ranges]
    results: list[Any] = [None] * len(ranges)
    errors: list[BaseException] = []
    pending = enumerate(ranges)

    def drain() -> None:
        try:
            _thread.is_sharing = True
            for index, (start, stop) in pending:
                results[index] = function(start, stop, *args)
        except BaseException as error:  # nothing passes through a C caller
            errors.append(error)
            deque(pending, maxlen=0)
        finally:
            _thread.is_sharing = False

    if has_torch_threads():
        run_on_torch_threads(drain, num_threads)
    else:
        with ThreadPoolExecutor(num_threads - 1) as pool:
            for _ in range(num_threads - 1):
                pool.submit(drain)
            drain()
    if errors:
        raise errors[0]
    return results


def count_threads(num_tasks: int) -> int:
    """One inside a range, since the others are busy with theirs."""
    if num_tasks < 2 or getattr(_thread, "is_sharing", False):
        return 1
    return min(torch.get_num_threads(), cpu_limit(), num_tasks)


def _count_ranges(work: int) -> int:
    # Powers of two share out evenly, and ranges grow with the job: each one costs a GIL handover.
    units = work // _MIN_RANGE_WORK
    count = min(units, 4 * math.isqrt(units // 16) or 2, _MAX_RANGES)
    return 1 << max(count.bit_length() - 1, 0)
