"""Intersect pairs of rows on the CPU: spread the longer row over a table, and walk the shorter."""

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows

_NO_WEIGHTS = np.empty(0)
_ONE_THREAD_PAIRS = 1 << 12


def intersect(
    ptr: np.ndarray, col: np.ndarray, weight: Tensor | None, pairs: np.ndarray, multiply: bool
) -> np.ndarray:
    weights = _NO_WEIGHTS if weight is None else array(weight).astype(np.float64, copy=False)
    count = pairs.shape[1]
    pairs, out = np.ascontiguousarray(pairs), np.empty(count)
    if count < _ONE_THREAD_PAIRS:
        _intersect_in_one_call(ptr, col, weights, multiply, pairs, out)
    else:
        # Uncompiled, so that NumPy allocates: it asks for huge pages.
        groups, order, partner = _grouped.py_func(ptr, pairs)
        arguments = ptr, col, weights, multiply, groups, order, partner, out
        run_ranges(_intersect_groups, split_rows(groups[1, :-1]), *arguments)
    return out


@kernel
def _intersect_in_one_call(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    multiply: bool,
    pairs: np.ndarray,
    out: np.ndarray,
) -> None:
    groups, order, partner = _grouped(ptr, pairs)
    first, last = np.int64(0), len(ptr) - 1
    _intersect_groups(first, last, ptr, col, weight, multiply, groups, order, partner, out)


@kernel(inline="always")
def _grouped(ptr: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order, partner = np.empty(pairs.shape[1], np.int64), np.empty(pairs.shape[1], np.int32)
    groups = np.zeros((2, len(ptr) + 1), np.int64)
    _group_by_longer_row(ptr, pairs, order, partner, groups)
    return groups, order, partner


@kernel
def _group_by_longer_row(
    ptr: np.ndarray, pairs: np.ndarray, order: np.ndarray, partner: np.ndarray, groups: np.ndarray
) -> None:
    """A counting sort of the pairs. `groups` gets their pointer and their cumulative work."""
    num_rows = len(ptr) - 1
    rank = np.empty(num_rows, np.int64)
    for row in range(num_rows):
        rank[row] = (ptr[row + 1] - ptr[row]) << 32 | row
    group_ptr, work = groups[0], groups[1]
    for pair in range(pairs.shape[1]):
        first, second = rank[np.uint64(pairs[0, pair])], rank[np.uint64(pairs[1, pair])]
        owner = max(first, second) & 0xFFFFFFFF
        group_ptr[np.uint64(owner + 2)] += 1
        work[np.uint64(owner + 1)] += (min(first, second) >> 33) + 8
    for row in range(num_rows):
        group_ptr[row + 2] += group_ptr[row + 1]
        work[row + 1] += work[row]
    for pair in range(pairs.shape[1]):
        first, second = rank[np.uint64(pairs[0, pair])], rank[np.uint64(pairs[1, pair])]
        cursor = np.uint64((max(first, second) & 0xFFFFFFFF) + 1)
        slot = np.uint64(group_ptr[cursor])
        group_ptr[cursor] += 1
        order[slot], partner[slot] = pair, min(first, second) & 0xFFFFFFFF


@kernel
def _intersect_groups(
    start: int,
    stop: int,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    multiply: bool,
    groups: np.ndarray,
    order: np.ndarray,
    partner: np.ndarray,
    out: np.ndarray,
) -> None:
    weighted = len(weight) > 0
    marks = np.zeros(0 if weighted else len(ptr), np.uint8)  # a byte a node stays in the cache
    table = np.zeros(len(ptr) if weighted else 0)
    latest = np.zeros(len(ptr), np.uint32)
    for owner in range(start, stop):
        first, last = groups[0, owner], groups[0, owner + 1]
        if first == last:
            continue
        for entry in range(np.uint64(ptr[owner]), np.uint64(ptr[owner + 1])):
            if weighted:
                table[np.uint32(col[entry])] = weight[entry]
            else:
                marks[np.uint32(col[entry])] = 1
        for slot in range(first, last):
            other = partner[slot]
            # An undirected edge is listed twice; `latest` finds the first one's result.
            twin = first + latest[np.uint32(other)]
            if twin < slot and partner[twin] == other:
                out[np.uint64(order[slot])] = out[np.uint64(order[twin])]
                continue
            latest[np.uint32(other)] = slot - first
            begin, end = np.uint64(ptr[other]), np.uint64(ptr[other + 1])
            total = 0.0
            if not weighted:
                count = 0
                for entry in range(begin, end):
                    count += marks[np.uint32(col[entry])]
                total = count
            elif multiply:
                for entry in range(begin, end):
                    total += table[np.uint32(col[entry])] * weight[entry]
            else:
                for entry in range(begin, end):
                    total += min(table[np.uint32(col[entry])], weight[entry])
            out[np.uint64(order[slot])] = total
        for entry in range(np.uint64(ptr[owner]), np.uint64(ptr[owner + 1])):
            if weighted:
                table[np.uint32(col[entry])] = 0
            else:
                marks[np.uint32(col[entry])] = 0
