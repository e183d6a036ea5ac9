"""The map equation's sums and their gradient on the CPU."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_evenly

_REORDER = {"reassoc", "contract"}


def node_sums(s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor) -> Tensor:
    arrays, ptr = list(map(array, (s, y, masses))), array(node_ptr)
    shape = masses.size(1) + 1, s.size(1)

    def sum_range(start: int, stop: int) -> tuple[int, np.ndarray]:
        first, last = ptr.searchsorted([start, stop], side="right") - 1
        part = np.zeros((last - first + 1, *shape))
        _sum_rows(start, stop, *arrays, ptr[first:], part)
        return first, part

    sums = np.zeros((len(ptr), *shape))
    for first, part in run_ranges(sum_range, split_evenly(len(s), 4 * s.size(1))):
        sums[first : first + len(part)] += part
    return torch.from_numpy(sums[:-1])


def scores_gradient(
    grad: Tensor, s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor, from_logits: bool
) -> Tensor:
    out = new_matrix(s, *s.shape)
    arrays = map(array, (grad, s, y, masses, node_ptr, out))
    run_ranges(_gradient_rows, split_evenly(len(s), 4 * s.size(1)), *arrays, from_logits)
    return out


@kernel(fastmath=_REORDER)
def _sum_rows(
    start: int,
    stop: int,
    s: np.ndarray,
    y: np.ndarray,
    masses: np.ndarray,
    node_ptr: np.ndarray,
    sums: np.ndarray,
) -> None:
    num_masses, width = masses.shape[1], s.shape[1]
    graph = 0
    for node in range(np.uint64(start), np.uint64(stop)):
        while node_ptr[graph + 1] <= np.int64(node):
            graph += 1
        for line in range(num_masses):
            mass = masses[node, line]
            for k in range(width):
                sums[graph, line, k] += mass * s[node, k]
        for k in range(width):
            sums[graph, num_masses, k] += s[node, k] * y[node, k]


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
