"""Solve x = b + damping · Mᵀ diag(scale) x on the CPU, for each graph of a batch.

A Gauss–Seidel sweep pushes each node's residual along its row. That needs no transpose and keeps
the residual at hand, whose L1 norm over 1 − damping bounds the error. Each sweep's step is then
extrapolated from the last three (Anderson), unless the plain step leaves less residual.
"""

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.csr import Csr
from neuromap_pyg._kernels.threads import array, kernel, run_ranges, split_rows

_NO_WEIGHTS = np.empty(0, np.float32)
_EMPTY = np.empty(0)
_vector_kernel = kernel(fastmath={"reassoc", "contract"})


def solve(
    matrix: Csr,
    node_ptr: np.ndarray,
    rhs: Tensor | np.ndarray,
    start: Tensor | None,
    normalise: bool,
    damping: float,
    tolerance: float,
    max_sweeps: int,
) -> np.ndarray | None:
    """x in float64, or None if it did not converge. `normalise` scales M's rows to sum to 1."""
    ptr, col = matrix.pattern
    weight = _NO_WEIGHTS if matrix.weight is None else array(matrix.weight)
    rhs = array(rhs) if isinstance(rhs, Tensor) else rhs
    out, work = np.empty(len(rhs)), np.empty((9, len(rhs)))
    guess = _EMPTY if start is None else array(start)
    arguments = node_ptr, ptr, col, weight, rhs, guess, out, work
    settings = normalise, float(damping), float(tolerance), max_sweeps
    if len(node_ptr) == 2:
        return out if _solve_graphs(0, 1, *arguments, *settings) else None
    bounds = split_rows(ptr[node_ptr], 32)
    return out if all(run_ranges(_solve_graphs, bounds, *arguments, *settings)) else None


@_vector_kernel
def _solve_graphs(
    first_graph: int,
    last_graph: int,
    node_ptr: np.ndarray,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    rhs: np.ndarray,
    guess: np.ndarray,
    x: np.ndarray,
    work: np.ndarray,
    normalise: bool,
    damping: float,
    tolerance: float,
    max_sweeps: int,
) -> bool:
    scale, residual, swept, history = work[0], work[1], work[2], work[3:]
    gram = np.empty((3, 3))
    for graph in range(first_graph, last_graph):
        low, high = np.uint64(node_ptr[graph]), np.uint64(node_ptr[graph + 1])
        for node in range(low, high):
            strength = float(ptr[node + np.uint64(1)] - ptr[node]) if normalise else 1.0
            if normalise and len(weight):
                strength = 0.0
                for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + np.uint64(1)])):
                    strength += weight[entry]
            scale[node] = damping / strength if strength > 0 else 0.0
            x[node] = guess[node] if len(guess) else 0.0
            residual[node] = rhs[node] - x[node]
        if len(guess):
            for node in range(low, high):
                _push(ptr, col, weight, node, x[node] * scale[node], residual)
        error = size = 0.0
        for node in range(low, high):
            swept[node] = residual[node]
            error, size = error + abs(residual[node]), size + abs(x[node])
        for row in range(len(history)):
            for node in range(low, high):
                history[row, node] = 0
        gram.fill(0)
        sweeps = 0
        while not error <= tolerance * (1 - damping) * size:
            if sweeps == max_sweeps or not np.isfinite(error):
                return False
            slot = sweeps % 3
            for node in range(low, high):
                history[slot, node] = amount = swept[node]
                if amount != 0:
                    swept[node] = 0
                    _push(ptr, col, weight, node, amount * scale[node], swept)
            error, size = _extrapolate(low, high, history, slot, gram, x, residual, swept)
            sweeps += 1
    return True


@kernel(inline="always")
def _push(
    ptr: np.ndarray, col: np.ndarray, weight: np.ndarray, node: int, amount: float, out: np.ndarray
) -> None:
    begin, end = np.uint64(ptr[node]), np.uint64(ptr[node + np.uint64(1)])
    if len(weight):
        for entry in range(begin, end):
            out[np.uint32(col[entry])] += amount * weight[entry]
    else:
        for entry in range(begin, end):
            out[np.uint32(col[entry])] += amount


@_vector_kernel
def _extrapolate(
    low: int,
    high: int,
    history: np.ndarray,
    slot: int,
    gram: np.ndarray,
    x: np.ndarray,
    residual: np.ndarray,
    swept: np.ndarray,
) -> tuple[float, float]:
    """Take the sweep's step, corrected along the last three. Returns the residual's and x's L1.

    `history` holds three steps, then what each took off the residual; `slot` names the newest.
    """
    step, image = history[slot], history[3 + slot]
    p0, p1, p2, q0, q1, q2 = history[0], history[1], history[2], history[3], history[4], history[5]
    plain_error = g0 = g1 = g2 = b0 = b1 = b2 = 0.0
    for node in range(low, high):
        image[node] = residual[node] - swept[node]
    for node in range(low, high):
        new, left = image[node], swept[node]
        g0, g1, g2 = g0 + q0[node] * new, g1 + q1[node] * new, g2 + q2[node] * new
        b0, b1, b2 = b0 + q0[node] * left, b1 + q1[node] * left, b2 + q2[node] * left
        plain_error += abs(left)
    gram[slot, 0], gram[slot, 1], gram[slot, 2] = g0, g1, g2
    gram[0, slot], gram[1, slot], gram[2, slot] = g0, g1, g2
    c0, c1, c2 = _least_squares(gram, b0, b1, b2)
    error = size = 0.0
    for node in range(low, high):
        error += abs(swept[node] - c0 * q0[node] - c1 * q1[node] - c2 * q2[node])
    if not error < plain_error:
        error, c0, c1, c2 = plain_error, 0.0, 0.0, 0.0
    for node in range(low, high):
        step[node] += c0 * p0[node] + c1 * p1[node] + c2 * p2[node]
    for node in range(low, high):
        swept[node] -= c0 * q0[node] + c1 * q1[node] + c2 * q2[node]
    g0 = g1 = g2 = 0.0
    for node in range(low, high):
        image[node] = residual[node] - swept[node]
        residual[node] = swept[node]
        x[node] += step[node]
    for node in range(low, high):
        new = image[node]
        g0, g1, g2 = g0 + q0[node] * new, g1 + q1[node] * new, g2 + q2[node] * new
        size += abs(x[node])
    gram[slot, 0], gram[slot, 1], gram[slot, 2] = g0, g1, g2
    gram[0, slot], gram[1, slot], gram[2, slot] = g0, g1, g2
    return error, size


@kernel
def _least_squares(gram: np.ndarray, b0: float, b1: float, b2: float) -> tuple[float, float, float]:
    """Solve the 3 × 3 normal equations, leaving out steps that the others nearly span."""
    i0 = 1 / gram[0, 0] if gram[0, 0] > 0 else 0.0
    l1, l2 = gram[0, 1] * i0, gram[0, 2] * i0
    d1 = gram[1, 1] - l1 * gram[0, 1]
    i1 = 1 / d1 if d1 > 1e-6 * gram[1, 1] else 0.0
    mixed = gram[1, 2] - l1 * gram[0, 2]
    d2 = gram[2, 2] - l2 * gram[0, 2] - mixed * mixed * i1
    i2 = 1 / d2 if d2 > 1e-6 * gram[2, 2] else 0.0
    b1 -= l1 * b0
    c2 = (b2 - l2 * b0 - mixed * i1 * b1) * i2
    c1 = (b1 - mixed * c2) * i1
    return b0 * i0 - l1 * c1 - l2 * c2, c1, c2
