"""The softmax, the map equation's sums and their gradient on the CPU.

Each kernel takes a tile of rows that fits the nearest cache, and goes down it once for each block
of lanes. The inner loop is then long however few the clusters are. The CPU cannot foresee that
order, so the kernels ask for the next tile as they go.
"""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private import lanes
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.private.lanes import LANES, filled, load, store
from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.private.product_rows import product_rows
from neuromap_pyg._kernels.runtime.threads import (
    array,
    kernel,
    run_ranges,
    split_evenly,
    split_rows,
)
from neuromap_pyg._kernels.sparse.weights import kernel_weights

_TILE_ELEMENTS = 1024


def softmax(logits: Tensor) -> Tensor:
    out = new_matrix(logits, *logits.shape)
    if logits.dtype != torch.float32:
        return torch.softmax(logits, 1, out=out)
    run_ranges(_softmax_rows, _ranges(logits), array(logits), array(out))
    return out


def node_sums(s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor) -> Tensor:
    parts = run_ranges(_sum_rows, _ranges(s), *map(array, (s, y, masses, node_ptr)))
    return _added_up(parts, node_ptr)


def sums_and_product(
    s: Tensor, ptr: Tensor, col: Tensor, weight: Tensor | None, masses: Tensor, node_ptr: Tensor
) -> tuple[Tensor, Tensor]:
    """`node_sums` and Y, with each range's rows summed by the thread that has just made them."""
    y = new_matrix(s, *s.shape)
    links, s_and_y = (array(ptr), array(col), kernel_weights(weight)), (array(s), array(y))
    nodes = array(masses), array(node_ptr)

    def multiply_and_sum(start: int, stop: int) -> tuple[int, np.ndarray]:
        product_rows(start, stop, *links, *s_and_y)
        return _sum_rows(start, stop, *s_and_y, *nodes)

    parts = run_ranges(multiply_and_sum, split_rows(links[0], s.size(1)))
    return _added_up(parts, node_ptr), y


def scores_gradient(
    grad: Tensor,
    s: Tensor,
    y: Tensor,
    masses: Tensor,
    node_ptr: Tensor,
    from_logits: bool,
    scale: Tensor | None,
) -> Tensor:
    out = new_matrix(s, *s.shape)
    arrays = list(map(array, (s, y, masses, node_ptr, out)))
    slopes = array(grad) if scale is None else array(grad) * array(scale)[:, None, None]
    slopes = slopes.astype(arrays[0].dtype, copy=False)
    run_ranges(_gradient_rows, _ranges(s), slopes, *arrays, from_logits)
    return out


def _added_up(parts: list[tuple[int, np.ndarray]], node_ptr: Tensor) -> Tensor:
    sums = np.zeros((node_ptr.size(0) - 1, *parts[0][1].shape[1:]))
    for first, part in parts:
        sums[first : first + len(part)] += part
    return torch.from_numpy(sums)


def _ranges(s: Tensor) -> list[int]:
    return split_evenly(s.size(0), 4 * s.size(1))


@kernel
def _tile_rows(width: int) -> int:
    return _TILE_ELEMENTS // max(width, LANES) + 1


@kernel
def _graphs_in(start: int, stop: int, node_ptr: np.ndarray) -> range:
    """The graphs that hold the nodes from `start` to `stop`."""
    first = last = 0
    for graph in range(len(node_ptr) - 1):
        first += node_ptr[graph + 1] <= start
        last += node_ptr[graph] < stop
    return range(first, last)


@kernel
def _softmax_rows(start: int, stop: int, logits: np.ndarray, out: np.ndarray) -> None:
    width = logits.shape[1]
    blocks, step = range(0, width, LANES), _tile_rows(width)
    # For each row of a tile: what its blocks come to, lane by lane and then across the lanes.
    by_lane, by_row = np.empty((step, LANES), np.float32), np.empty(step, np.float32)
    for first in range(start, stop, step):
        rows = range(min(step, stop - first))
        by_lane[:] = -np.inf
        for k in blocks:
            for row in rows:
                block = load(logits, first + row, k, -np.inf)
                store(by_lane, row, 0, lanes.maximum(load(by_lane, row, 0, 0), block))
        for row in rows:
            by_row[row] = lanes.largest(load(by_lane, row, 0, 0))
        by_lane[:] = 0
        for k in blocks:
            for row in rows:
                odds = lanes.exp(load(logits, first + row, k, -np.inf) - by_row[row])
                store(out, first + row, k, odds)
                next_tile = (first + row + step) * width + k
                prefetch(logits, next_tile)
                prefetch(out, next_tile)
                store(by_lane, row, 0, load(by_lane, row, 0, 0) + odds)
        for row in rows:
            by_row[row] = np.float32(1) / lanes.total(load(by_lane, row, 0, 0))
        for k in blocks:
            for row in rows:
                store(out, first + row, k, load(out, first + row, k, 0) * by_row[row])


@kernel
def _sum_rows(
    start: int, stop: int, s: np.ndarray, y: np.ndarray, masses: np.ndarray, node_ptr: np.ndarray
) -> tuple[int, np.ndarray]:
    """The first graph that has nodes in the range, and the range's sums from that graph on."""
    num_masses, width = masses.shape[1], s.shape[1]
    graphs, step = _graphs_in(start, stop, node_ptr), _tile_rows(width)
    parts = np.zeros((len(graphs), num_masses + 1, width))
    for graph in graphs:
        sums, end = parts[graph - graphs.start], min(node_ptr[graph + 1], stop)
        for first in range(max(node_ptr[graph], start), end, step):
            nodes = range(np.uint64(first), np.uint64(min(first + step, end)))
            for k in range(0, width, LANES):
                sum0 = sum1 = sum2 = within = filled(0.0)
                for node in nodes:
                    share = load(s, node, k, 0)
                    sum0 += masses[node, 0] * share
                    sum1 += masses[node, 1] * share
                    sum2 += masses[node, 2] * share
                    within += share * load(y, node, k, 0)
                    next_tile = (np.int64(node) + step) * width + k
                    prefetch(s, next_tile)
                    prefetch(y, next_tile)
                for line, total in (0, sum0), (1, sum1), (2, sum2), (num_masses, within):
                    store(sums, line, k, load(sums, line, k, 0) + total)
                for line in range(3, num_masses):
                    total = load(sums, line, k, 0)
                    for node in nodes:
                        total += masses[node, line] * load(s, node, k, 0)
                    store(sums, line, k, total)
    return graphs.start, parts


@kernel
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
    blocks, step = range(0, width, LANES), _tile_rows(width)
    by_lane, mean, real = np.empty((step, LANES), s.dtype), np.empty(step, s.dtype), s.dtype.type
    for graph in _graphs_in(start, stop, node_ptr):
        slopes, end = grad[graph], min(node_ptr[graph + 1], stop)
        for first in range(max(node_ptr[graph], start), end, step):
            rows = range(min(step, end - first))
            by_lane[:] = 0
            for k in blocks:
                slope0, slope1, slope2 = (
                    load(slopes, 0, k, 0),
                    load(slopes, 1, k, 0),
                    load(slopes, 2, k, 0),
                )
                link_slope = real(2) * load(slopes, num_masses, k, 0)
                for row in rows:
                    node = np.uint64(first + row)
                    value = link_slope * load(y, node, k, 0)
                    value += real(masses[node, 0]) * slope0
                    value += real(masses[node, 1]) * slope1
                    value += real(masses[node, 2]) * slope2
                    for line in range(3, num_masses):
                        value += real(masses[node, line]) * load(slopes, line, k, 0)
                    store(out, node, k, value)
                    store(by_lane, row, 0, load(by_lane, row, 0, 0) + value * load(s, node, k, 0))
                    next_tile = (first + row + step) * width + k
                    prefetch(s, next_tile)
                    prefetch(y, next_tile)
                    prefetch(out, next_tile)
            if not from_logits:
                continue
            for row in rows:
                mean[row] = lanes.total(load(by_lane, row, 0, 0))
            for k in blocks:
                for row in rows:
                    centred = load(out, first + row, k, 0) - mean[row]
                    store(out, first + row, k, load(s, first + row, k, 0) * centred)
