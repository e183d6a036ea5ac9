"""The map equation's sums and their gradient on the CPU."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import new_matrix
from neuromap_pyg._kernels.runtime.threads import (
    array,
    kernel,
    run_ranges,
    split_evenly,
    split_rows,
)
from neuromap_pyg._kernels.sparse.spmm_numba import csr_arrays, product_rows

_BLOCK_ROWS = 64  # added in the assignments' precision before the sum moves to float64
_REORDER = {"reassoc", "contract"}


def sums_and_product(
    s: Tensor, ptr: Tensor, col: Tensor, weight: Tensor | None, masses: Tensor, node_ptr: Tensor
) -> tuple[Tensor, Tensor]:
    y = new_matrix(s, *s.shape)
    matrix = csr_arrays(ptr, col, weight)
    return _sums(s, y, masses, node_ptr, split_rows(matrix[0], s.size(1)), matrix), y


def node_sums(s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor) -> Tensor:
    return _sums(s, y, masses, node_ptr, split_evenly(len(s), 4 * s.size(1)), None)


def scores_gradient(
    grad: Tensor, s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor, from_logits: bool
) -> Tensor:
    out = new_matrix(s, *s.shape)
    arrays = map(array, (grad, s, y, masses, node_ptr, out))
    run_ranges(_gradient_rows, split_evenly(len(s), 4 * s.size(1)), *arrays, from_logits)
    return out


def _sums(
    s: Tensor,
    y: Tensor,
    masses: Tensor,
    node_ptr: Tensor,
    bounds: list[int],
    matrix: tuple[np.ndarray, ...] | None,
) -> Tensor:
    s_, y_, masses_, node_ptr_ = map(array, (s, y, masses, node_ptr))
    shape = masses.size(1) + 1, s.size(1)
    graphs = np.searchsorted(node_ptr_, bounds, side="right") - 1
    graph_at = dict(zip(bounds, graphs.tolist(), strict=True))

    def sum_range(start: int, stop: int) -> np.ndarray:
        if matrix is not None:  # these rows of Y are summed while they are still in the cache
            product_rows(start, stop, *matrix, s_, y_)
        part = np.zeros((graph_at[stop] - graph_at[start] + 1, *shape))
        block = np.empty(shape, s_.dtype)
        _sum_rows(start, stop, s_, y_, masses_, node_ptr_[graph_at[start] :], block, part)
        return part

    sums = np.zeros((len(node_ptr), *shape))
    for start, part in zip(bounds, run_ranges(sum_range, bounds), strict=False):
        sums[graph_at[start] :][: len(part)] += part
    return torch.from_numpy(sums[:-1])


@kernel(fastmath=_REORDER)
def _sum_rows(
    start: int,
    stop: int,
    s: np.ndarray,
    y: np.ndarray,
    masses: np.ndarray,
    node_ptr: np.ndarray,
    block: np.ndarray,
    sums: np.ndarray,
) -> None:
    num_masses, width = masses.shape[1], s.shape[1]
    graph = 0
    while start < stop:
        while node_ptr[graph + 1] <= start:
            graph += 1
        end = min(start + _BLOCK_ROWS, stop, node_ptr[graph + 1])
        for line in range(num_masses + 1):
            for k in range(width):
                block[line, k] = 0
        for node in range(np.uint64(start), np.uint64(end)):
            for line in range(num_masses):
                mass = s.dtype.type(masses[node, line])
                for k in range(width):
                    block[line, k] += mass * s[node, k]
            for k in range(width):
                block[num_masses, k] += s[node, k] * y[node, k]
        for line in range(num_masses + 1):
            for k in range(width):
                sums[graph, line, k] += block[line, k]
        start = end


@kernel(fastmath=_REORDER)
def _gradient_rows(
    start: int,
    stop: int,
    grad: np.ndarray,
    s: np.ndarray,
    y: np.ndarray,
    masses: np.ndarray,
    node_ptr: np.ndarray,
    out: np.ndarray,
    from_logits: bool,
) -> None:
    num_masses, width = masses.shape[1], s.shape[1]
    graph = 0
    for node in range(np.uint64(start), np.uint64(stop)):
        while node_ptr[graph + 1] <= np.int64(node):
            graph += 1
        for k in range(width):
            out[node, k] = grad[graph, num_masses, k] * (y[node, k] + y[node, k])
        for line in range(num_masses):
            mass = s.dtype.type(masses[node, line])
            for k in range(width):
                out[node, k] += mass * grad[graph, line, k]
        if from_logits:
            mean = s.dtype.type(0)
            for k in range(width):
                mean += s[node, k] * out[node, k]
            for k in range(width):
                out[node, k] = s[node, k] * (out[node, k] - mean)
