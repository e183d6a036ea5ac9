"""Solve x = b + damping · Mᵀ diag(scale) x on the CPU, for each graph of a batch.

A Gauss–Seidel sweep pushes each node's residual along its row. That needs no transpose and keeps
the residual at hand, whose L1 norm over 1 − damping bounds the error. Each sweep's step is then
extrapolated from the last three (Anderson), unless the plain step leaves less residual.
"""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights

_vector_kernel = kernel(fastmath={"reassoc", "contract"})


def solve(
    matrix: Csr,
    node_ptr: Tensor,
    rhs: Tensor,
    start: Tensor | None,
    normalise: bool,
    damping: float,
    tolerance: float,
    max_sweeps: int,
) -> Tensor | None:
    """x in float64, or None if it did not converge. `normalise` scales M's rows to sum to 1."""
    (ptr, col), bounds = matrix.pattern, array(node_ptr)
    x = np.zeros(matrix.num_rows) if start is None else array(start).copy()
    work = np.empty((9, len(x)))
    arguments = bounds, ptr, col, kernel_weights(matrix.weight), array(rhs), x, work
    settings = normalise, float(damping), float(tolerance), max_sweeps
    done = run_ranges(_solve_graphs, split_rows(ptr[bounds], 32), *arguments, *settings)
    return torch.from_numpy(x) if all(done) else None


@_vector_kernel
def _solve_graphs(
    first_graph: int,
    last_graph: int,
    node_ptr: np.ndarray,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    rhs: np.ndarray,
    x: np.ndarray,
    work: np.ndarray,
    normalise: bool,
    damping: float,
    tolerance: float,
    max_sweeps: int,
) -> bool:
    """Writes `x`, which holds the first guess, and `work`."""
    scale, residual, swept, history = work[0], work[1], work[2], work[3:]
    for graph in range(first_graph, last_graph):
        low, high = np.uint64(node_ptr[graph]), np.uint64(node_ptr[graph + 1])
        for node in range(low, high):
            strength = _row_sum(ptr, weight, node) if normalise else 1.0
            scale[node] = damping / strength if strength > 0 else 0.0
            swept[node] = x[node]
            residual[node] = rhs[node] - x[node]
        _push(low, high, ptr, col, weight, scale, swept, x, residual)
        error = size = 0.0
        for node in range(low, high):
            swept[node] = residual[node]
            error, size = error + abs(residual[node]), size + abs(x[node])
        for row in range(len(history)):
            for node in range(low, high):
                history[row, node] = 0
        sweeps, least = np.int64(0), error
        while not error <= tolerance * (1 - damping) * size:
            if sweeps == max_sweeps or not np.isfinite(error):
                return False
            _push(low, high, ptr, col, weight, scale, swept, history[sweeps % 3], swept)
            # In the adjoint system a plain sweep may raise the L1 residual on its way to zero.
            # Extrapolation would undo that for ever, so it must also beat the record.
            goal = damping * least
            error, size = _extrapolate(low, high, history, sweeps, goal, x, residual, swept)
            sweeps, least = sweeps + 1, min(least, error)
    return True


@kernel(inline="always")
def _row_sum(ptr: np.ndarray, weight: np.ndarray, row: int) -> float:
    begin, end = ptr[row], ptr[row + np.uint64(1)]
    if len(weight) == 1:
        return np.float64(weight[0]) * (end - begin)
    total = 0.0
    for entry in range(begin, end):
        total += weight[entry]
    return total


@kernel
def _push(
    low: int,
    high: int,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    source: np.ndarray,
    taken: np.ndarray,
    out: np.ndarray,
) -> None:
    """Empty `source` node by node, noting each amount in `taken` and passing it on into `out`."""
    for node in range(low, high):
        taken[node] = amount = source[node]
        source[node] = 0
        if amount == 0:
            continue
        amount *= scale[node]
        entries = range(np.uint64(ptr[node]), np.uint64(ptr[node + np.uint64(1)]))
        if len(weight) == 1:
            amount *= weight[0]
            for entry in entries:
                out[np.uint32(col[entry])] += amount
        else:
            for entry in entries:
                out[np.uint32(col[entry])] += amount * weight[entry]


@_vector_kernel
def _extrapolate(
    low: int,
    high: int,
    history: np.ndarray,
    sweep: int,
    goal: float,
    x: np.ndarray,
    residual: np.ndarray,
    swept: np.ndarray,
) -> tuple[float, float]:
    """Take the sweep's step, corrected along the last three. Returns the residual's and x's L1.

    `history` holds three steps p, then what each took off the residual, q.
    """
    new, last, oldest = sweep % 3, (sweep + 2) % 3, (sweep + 1) % 3
    p0, p1, p2 = history[new], history[last], history[oldest]
    q0, q1, q2 = history[3 + new], history[3 + last], history[3 + oldest]
    plain_error = g00 = g01 = g02 = g11 = g12 = g22 = b0 = b1 = b2 = 0.0
    for node in range(low, high):
        left = swept[node]
        u, v, w = residual[node] - left, q1[node], q2[node]
        g00, g01, g02 = g00 + u * u, g01 + u * v, g02 + u * w
        g11, g12, g22 = g11 + v * v, g12 + v * w, g22 + w * w
        b0, b1, b2 = b0 + u * left, b1 + v * left, b2 + w * left
        plain_error += abs(left)
    # The normal equations, leaving out steps that the newer ones nearly span.
    i0 = 1 / g00 if g00 > 0 else 0.0
    l1, l2 = g01 * i0, g02 * i0
    d1, mixed = g11 - l1 * g01, g12 - l1 * g02
    i1 = 1 / d1 if d1 > 1e-6 * g11 else 0.0
    d2 = g22 - l2 * g02 - mixed * mixed * i1
    c2 = (b2 - l2 * b0 - mixed * i1 * (b1 - l1 * b0)) / d2 if d2 > 1e-6 * g22 else 0.0
    c1 = (b1 - l1 * b0 - mixed * c2) * i1
    c0 = 1 + b0 * i0 - l1 * c1 - l2 * c2
    error = size = 0.0
    for node in range(low, high):
        q0[node] = taken = c0 * (residual[node] - swept[node]) + c1 * q1[node] + c2 * q2[node]
        error += abs(residual[node] - taken)
    if not error < min(plain_error, goal):
        error, c0, c1, c2 = plain_error, 1.0, 0.0, 0.0
        for node in range(low, high):
            q0[node] = residual[node] - swept[node]
    for node in range(low, high):
        residual[node] = swept[node] = residual[node] - q0[node]
    for node in range(low, high):
        p0[node] = step = c0 * p0[node] + c1 * p1[node] + c2 * p2[node]
        x[node] = value = x[node] + step
        size += abs(value)
    return error, size
