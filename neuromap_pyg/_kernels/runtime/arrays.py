"""Write vector code once, for NumPy arrays on the CPU and for tensors on other devices.

A NumPy call costs a fifth of a torch call, which decides the time on a graph of forty nodes.
"""

import os
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.csr import Csr

Array = Any  #: a NumPy array or a tensor


def view(tensor: Tensor) -> Array:
    """`tensor` outside autograd, as its back end reads it."""
    return tensor.numpy(force=True) if backend_for(tensor) == "numba" else tensor.detach()


def ones(like: Tensor, length: int) -> Array:
    """float64, as `like`'s back end reads it."""
    if backend_for(like) == "numba":
        values = np.empty(length)
        values.fill(1)  # np.ones is written in Python, and slower
        return values
    return like.new_ones(length, dtype=torch.float64)


def row_lengths(matrix: Csr) -> Array:
    """float64 [rows]."""
    if backend_for(matrix.ptr) != "numba":
        return matrix.ptr.diff().double()
    ptr = matrix.pattern[0]
    _row_lengths(ptr, lengths := np.empty(len(ptr) - 1))  # Numba is slow to return an array
    return lengths


def column_lengths(matrix: Csr) -> np.ndarray:
    """float64 [columns] of a CPU matrix."""
    _count(matrix.pattern[1], lengths := np.zeros(matrix.num_cols))
    return lengths


def sort_runs(ids: Array, breaks: Array) -> Array:
    """The permutation `ids` with each run ascending. A run ends at place i where `breaks[i]`."""
    if isinstance(ids, np.ndarray):
        _sort_runs(ids, breaks, out := np.empty(len(ids), np.int64))
        return out
    keys = torch.cat([ids[:1], ids[1:] + (breaks.cumsum(0) << 32)])
    return ids[keys.argsort()]


@kernel
def _row_lengths(ptr: np.ndarray, lengths: np.ndarray) -> None:
    for row in range(len(lengths)):
        lengths[row] = ptr[row + 1] - ptr[row]


@kernel
def _count(ids: np.ndarray, counts: np.ndarray) -> None:
    for item in ids:
        counts[np.uint32(item)] += 1


@kernel
def _sort_runs(ids: np.ndarray, breaks: np.ndarray, out: np.ndarray) -> None:
    # A counting sort: each run is named by its first place, and filled in the order of the ids.
    run_of, cursor, run = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32), 0
    for place in range(len(ids)):
        run = place if place and breaks[place - 1] else run
        run_of[ids[place]], cursor[place] = run, place
    for item in range(len(ids)):
        out[cursor[run_of[item]]] = item
        cursor[run_of[item]] += 1


def namespace(values: Array) -> Any:
    """`numpy` or `torch`."""
    return np if isinstance(values, np.ndarray) else torch


def as_tensor(values: Array, dtype: torch.dtype | None = None) -> Tensor:
    if not isinstance(values, np.ndarray):
        return values if dtype is None else values.to(dtype)
    if dtype is not None:
        values = values.astype(np.float64 if dtype == torch.float64 else np.float32, copy=False)
    return torch.from_numpy(values)


def reduce_segments(values: Array, ptr: Array, reduction: str) -> Array:
    """The "sum" or "max" of each non-empty run `values[ptr[i]:ptr[i + 1]]`, in a fixed order."""
    if isinstance(values, np.ndarray):
        return (np.add if reduction == "sum" else np.maximum).reduceat(values, ptr[:-1])
    return torch.segment_reduce(values, reduction, offsets=ptr, unsafe=True)


def spread(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `counts.sum()` items, its group and its place in that group."""
    group = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return group, torch.arange(len(group), device=counts.device) - starts[group]


def split_by_work(work: Tensor, limit: int) -> list[slice]:
    """Consecutive slices whose `work` passes `limit` by less than one item's."""
    if len(work) == 0:
        return []
    chunk = (work.cumsum(0) - work) // limit
    stops = torch.unique_consecutive(chunk, return_counts=True)[1].cumsum(0).tolist()
    return list(map(slice, [0, *stops], stops))


@cache
def memory_limit(device: torch.device) -> float:
    """The bytes that `device` has in all."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if not hasattr(os, "sysconf"):
        return float("inf")
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_fits(num_bytes: float, device: torch.device, what: str, advice: str) -> None:
    if num_bytes > memory_limit(device):
        raise MemoryError(
            f"{what} would need {num_bytes / 1e9:,.1f} GB, but {device} has "
            f"{memory_limit(device) / 1e9:,.1f} GB; {advice}"
        )
