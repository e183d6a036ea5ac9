"""Intersect pairs of rows on the CPU: spread the longer row over a table, and walk the shorter."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.lookahead import fetch_row, fetch_value
from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights

_PAIRS_AHEAD = 40


def intersect(matrix: Csr, pairs: Tensor, multiply: bool) -> Tensor:
    (ptr, col), count = matrix.pattern, pairs.size(1)
    order = np.empty(count, np.int32 if count < 2**31 else np.int64)
    partner, out = np.empty(count, np.int32), np.empty(count)
    group_ptr, work = _group_by_longer_row(ptr, array(pairs), order, partner)
    weight = kernel_weights(matrix.weight, np.float64)
    arguments = ptr, col, weight, multiply, group_ptr, order, partner, out
    run_ranges(_intersect_groups, split_rows(work), *arguments)
    return torch.from_numpy(out)


@kernel
def _group_by_longer_row(
    ptr: np.ndarray, pairs: np.ndarray, order: np.ndarray, partner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort into `order` and `partner`. Returns the groups' bounds and running work."""
    num_rows, firsts, seconds = len(ptr) - 1, pairs[0], pairs[1]
    degree = np.empty(num_rows, np.int32)
    for row in range(num_rows):
        degree[row] = ptr[row + 1] - ptr[row]
    owners, cursor = np.empty(len(order), np.uint32), np.zeros(num_rows + 2, order.dtype)
    for pair in range(len(order)):
        first, second = np.uint32(firsts[pair]), np.uint32(seconds[pair])
        by_degree = np.int64(degree[first]) << 32 | first, np.int64(degree[second]) << 32 | second
        owners[pair] = max(by_degree) & 0xFFFFFFFF
    for owner in owners:
        cursor[owner + 2] += 1
    # A pair walks its shorter row, which is seldom far longer than the mean.
    work, longest = np.zeros(num_rows + 1, np.int64), 4 * ptr[-1] // max(num_rows, 1)
    for row in range(num_rows):
        work[row + 1] = work[row] + cursor[row + 2] * (min(degree[row], longest) // 4 + 8)
        cursor[row + 2] += cursor[row + 1]
    for pair in range(len(order)):
        later = cursor[owners[min(pair + _PAIRS_AHEAD, len(order) - 1)] + 1]
        prefetch(order, later)
        prefetch(partner, later)
        owner = owners[pair]
        slot = np.uint64(cursor[owner + 1])
        cursor[owner + 1] += 1
        order[slot], partner[slot] = pair, firsts[pair] + seconds[pair] - owner
    return cursor, work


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
            fetch_row(ptr, col, partner, slot)
            fetch_value(latest, partner, slot)
            fetch_value(out, order, slot)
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
