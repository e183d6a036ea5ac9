"""Intersect pairs of rows on the CPU: spread the longer row over a table, and walk the shorter."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights


def intersect(matrix: Csr, pairs: Tensor, multiply: bool) -> Tensor:
    (ptr, col), count = matrix.pattern, pairs.size(1)
    order, partner, out = np.empty(count, np.int64), np.empty(count, np.int32), np.empty(count)
    group_ptr, work = np.zeros(len(ptr) + 1, np.int64), np.zeros(len(ptr), np.int64)
    _group_by_longer_row(ptr, array(pairs), order, partner, group_ptr, work)
    weight = kernel_weights(matrix.weight, np.float64)
    arguments = ptr, col, weight, multiply, group_ptr, order, partner, out
    run_ranges(_intersect_groups, split_rows(work), *arguments)
    return torch.from_numpy(out)


@kernel
def _group_by_longer_row(
    ptr: np.ndarray,
    pairs: np.ndarray,
    order: np.ndarray,
    partner: np.ndarray,
    group_ptr: np.ndarray,
    work: np.ndarray,
) -> None:
    """A counting sort of the pairs. Writes the last four arrays; `work` is cumulative."""
    num_rows = len(ptr) - 1
    rank = np.empty(num_rows, np.int64)
    for row in range(num_rows):
        rank[row] = (ptr[row + 1] - ptr[row]) << 32 | row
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
    group_ptr: np.ndarray,
    order: np.ndarray,
    partner: np.ndarray,
    out: np.ndarray,
) -> None:
    weighted = len(weight) != 1
    marks = np.zeros(0 if weighted else len(ptr), np.uint8)  # a byte a node stays in the cache
    table = np.zeros(len(ptr) if weighted else 0)
    latest = np.zeros(len(ptr), np.uint32)
    for owner in range(start, stop):
        first, last = group_ptr[owner], group_ptr[owner + 1]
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
                total = count * (weight[0] * weight[0] if multiply else weight[0])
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
