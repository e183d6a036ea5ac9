"""Sort, merge and transpose the entries of a sparse matrix.

The functions here move indices only. They return where each entry went, and the caller moves the
weights in torch, where autograd sees it.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import (
    array,
    kernel,
    run_ranges,
    split_evenly,
    split_rows,
)


class Pattern(NamedTuple):
    ptr: Tensor
    col: Tensor
    #: For each sorted entry, its position in the input. None if untracked.
    origin: Tensor | None


def if_coalesced(row: Tensor, col: Tensor, num_rows: int) -> tuple[Tensor, Tensor] | None:
    """`ptr` and `col` in one pass, if the entries are on the CPU, in order and without repeats."""
    if not row.is_cpu:
        return None
    rows, cols = array(row), array(col)
    ptr, narrow = np.zeros(num_rows + 1, np.int64), np.empty(len(cols), np.int32)
    if not all(run_ranges(_copy_if_coalesced, split_evenly(len(cols), 4), rows, cols, ptr, narrow)):
        return None
    np.maximum.accumulate(ptr, out=ptr)  # for the empty rows
    return torch.from_numpy(ptr), torch.from_numpy(narrow)


def sort_entries(row: Tensor, col: Tensor, shape: tuple[int, int], track: bool) -> Pattern:
    """Entries by row, then by column. Repeats are kept, next to each other."""
    if not row.is_cpu:
        origin = torch.argsort(row * shape[1] + col, stable=True)
        return Pattern(_ptr_of_sorted(row[origin], shape[0]), col[origin].int(), origin)
    rows, cols = array(row), array(col)
    narrow = np.empty(len(cols), np.int32)
    # A radix sort in two digits: group by column, then transpose.
    col_ptr, tracked = np.zeros(shape[1] + 1, np.int64), _positions(len(cols), track)
    _group_by_key(cols, rows, col_ptr, narrow, tracked)
    return _transpose_arrays(col_ptr, narrow, shape[0], tracked, track)


def transpose_entries(ptr: Tensor, col: Tensor, num_cols: int, track: bool) -> Pattern:
    if not ptr.is_cpu:
        keys, origin = torch.sort(col, stable=True)
        return Pattern(_ptr_of_sorted(keys, num_cols), expand_rows(ptr, col)[origin].int(), origin)
    return _transpose_arrays(array(ptr), array(col), num_cols, _positions(0, False), track)


def merge_repeats(ptr: Tensor, col: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
    """One entry per position, and the slot of each given entry (None if there are no repeats)."""
    if ptr.is_cpu and not _has_repeats(array(ptr), array(col)):
        return ptr, col, None
    first = torch.ones(len(col) + 1, dtype=torch.bool, device=col.device)
    first[1:-1] = col[1:] != col[:-1]
    first[ptr] = True
    slot = first.cumsum(0).sub_(1)
    if int(slot[-1]) == len(col):
        return ptr, col, None
    return slot[ptr], col[first[:-1]], slot[:-1]


def unite(ptr: Tensor, col: Tensor, other_ptr: Tensor, other_col: Tensor) -> tuple[Tensor, ...]:
    """The union of two patterns, and the slot in it of each entry of the one and of the other."""
    if not ptr.is_cpu:
        parts = (ptr, col), (other_ptr, other_col)
        keys = torch.cat([expand_rows(*part) << 32 | part[1] for part in parts])
        keys, slot = torch.unique(keys, return_inverse=True)
        new_ptr = _ptr_of_sorted(keys >> 32, len(ptr) - 1)
        return new_ptr, (keys & 0xFFFFFFFF).int(), slot[: len(col)], slot[len(col) :]
    starts, cols = np.zeros(len(ptr), np.int64), np.empty(len(col) + len(other_col), np.int32)
    mine, theirs = np.empty(len(col), np.int64), np.empty(len(other_col), np.int64)
    _unite(*map(array, (ptr, col, other_ptr, other_col)), starts, cols, mine, theirs)
    return tuple(map(torch.from_numpy, (starts, cols[: starts[-1]], mine, theirs)))


def expand_rows(ptr: Tensor, col: Tensor) -> Tensor:
    """The row of every entry."""
    return torch.repeat_interleave(ptr.diff(), output_size=col.size(0))


def _ptr_of_sorted(keys: Tensor, size: int) -> Tensor:
    return torch.searchsorted(keys, torch.arange(size + 1, dtype=keys.dtype, device=keys.device))


def _positions(count: int, track: bool) -> np.ndarray:
    # An empty array stands for "untracked", so that each kernel is compiled once.
    return np.empty(count if track else 0, np.int64)


def _transpose_arrays(
    ptr: np.ndarray, col: np.ndarray, num_cols: int, origin: np.ndarray, track: bool
) -> Pattern:
    new_ptr, new_col = np.zeros(num_cols + 1, np.int64), np.empty_like(col)
    new_origin = _positions(len(col), track)
    _transpose(ptr, col, origin, new_ptr, new_col, new_origin)
    tracked = torch.from_numpy(new_origin) if track else None
    return Pattern(torch.from_numpy(new_ptr), torch.from_numpy(new_col), tracked)


@kernel
def _copy_if_coalesced(
    start: int, stop: int, row: np.ndarray, col: np.ndarray, ptr: np.ndarray, out: np.ndarray
) -> bool:
    previous = (row[start - 1] << 32) | col[start - 1] if start else -1
    # Of a row that goes on in the next range, that one writes the end.
    continued = row[stop] if stop < len(row) else -1
    for entry in range(np.uint64(start), np.uint64(stop)):
        key = (row[entry] << 32) | col[entry]
        if key <= previous:
            return False
        previous = key
        out[entry] = col[entry]
        if row[entry] != continued:
            ptr[np.uint64(row[entry] + 1)] = entry + np.uint64(1)
    return True


@kernel(inline="always")
def _start_groups(keys: np.ndarray, ptr: np.ndarray) -> None:
    """Put group k's start in `ptr[k + 1]`; filling the groups then leaves a CSR pointer."""
    for key in keys:
        ptr[np.uint64(key + 1)] += 1
    start = 0
    for group in range(1, len(ptr)):
        size = ptr[group]
        ptr[group] = start
        start += size


@kernel
def _group_by_key(
    keys: np.ndarray, values: np.ndarray, ptr: np.ndarray, out: np.ndarray, origin: np.ndarray
) -> None:
    _start_groups(keys, ptr)
    for entry in range(len(keys)):
        cursor = np.uint64(keys[entry] + 1)
        slot = np.uint64(ptr[cursor])
        ptr[cursor] += 1
        out[slot] = values[entry]
        if len(origin):
            origin[slot] = entry


@kernel
def _transpose(
    ptr: np.ndarray,
    col: np.ndarray,
    origin: np.ndarray,
    new_ptr: np.ndarray,
    new_col: np.ndarray,
    new_origin: np.ndarray,
) -> None:
    _start_groups(col, new_ptr)
    for row in range(len(ptr) - 1):
        for entry in range(ptr[row], ptr[row + 1]):
            cursor = np.uint64(col[np.uint64(entry)] + 1)
            slot = np.uint64(new_ptr[cursor])
            new_ptr[cursor] += 1
            new_col[slot] = row
            if len(new_origin):
                new_origin[slot] = origin[entry] if len(origin) else entry


@kernel
def _unite(
    ptr: np.ndarray,
    col: np.ndarray,
    other_ptr: np.ndarray,
    other_col: np.ndarray,
    new_ptr: np.ndarray,
    new_col: np.ndarray,
    mine: np.ndarray,
    theirs: np.ndarray,
) -> None:
    slot = np.uint64(0)
    for row in range(len(ptr) - 1):
        left, left_end = np.uint64(ptr[row]), np.uint64(ptr[row + 1])
        right, right_end = np.uint64(other_ptr[row]), np.uint64(other_ptr[row + 1])
        while left < left_end and right < right_end:
            # No branch to mispredict: a slot written too early is written again.
            first, second = col[left], other_col[right]
            new_col[slot], mine[left], theirs[right] = min(first, second), slot, slot
            left += np.uint64(first <= second)
            right += np.uint64(second <= first)
            slot += np.uint64(1)
        for entry in range(left, left_end):
            new_col[slot], mine[entry] = col[entry], slot
            slot += np.uint64(1)
        for entry in range(right, right_end):
            new_col[slot], theirs[entry] = other_col[entry], slot
            slot += np.uint64(1)
        new_ptr[row + 1] = slot


@kernel
def has_diagonal(ptr: np.ndarray, col: np.ndarray) -> bool:
    for row in range(len(ptr) - 1):
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            if col[entry] == row:
                return True
    return False


@kernel
def _has_repeats(ptr: np.ndarray, col: np.ndarray) -> bool:
    # Equal neighbours in `col` are repeats, except those that straddle two rows.
    equal = 0
    for entry in range(1, len(col)):
        equal += col[np.uint64(entry)] == col[np.uint64(entry - 1)]
    for row in range(len(ptr) - 1):
        if 0 < ptr[row] < ptr[row + 1]:
            equal -= col[ptr[row]] == col[ptr[row] - 1]
    return equal > 0


def mirrors_itself(ptr: np.ndarray, col: np.ndarray, weight: np.ndarray) -> bool:
    """Whether a square matrix equals its transpose, without looking up any entry's mirror.

    The 64-bit hashes of the entries above the diagonal and below it cancel if it does, and
    otherwise with a chance of 2⁻⁶⁴.
    """
    return sum(run_ranges(_hash_balance, split_rows(ptr, 4), ptr, col, weight)) % 2**64 == 0


@kernel
def _hash_balance(
    start: int, stop: int, ptr: np.ndarray, col: np.ndarray, weight: np.ndarray
) -> np.uint64:
    balance = np.uint64(0)
    for row in range(start, stop):
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            other = int(col[entry])
            low, high = np.uint64(min(row, other)), np.uint64(max(row, other))
            hashed = _mix(low << np.uint64(32) | high)
            if len(weight) > 1:
                hashed = _mix(hashed ^ np.float64(abs(weight[entry])).view(np.uint64))
            balance += hashed * np.uint64(np.sign(other - row))
    return balance


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
