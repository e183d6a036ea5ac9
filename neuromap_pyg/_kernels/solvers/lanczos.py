"""The leading eigenvector of a symmetric A, or of AᵀA, on the CPU: Lanczos without restarts.

One loop serves all sizes. For small graphs it is compiled; for a large one it runs in Python, so
that its products can use threads.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numba.extending import overload
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.solvers.tiled_matrix import TiledMatrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights

#: Relative to the eigenvalue. Below this, rounding noise would start to enter the Krylov space.
RESIDUAL_FLOOR = 1e-13
#: Eigenvalues whose relative difference is smaller count as equal.
TIE = 1e-11

_MAX_STEPS = 4096
_THREADED_ENTRIES = 1 << 20
_TILED_NODES = 1 << 17
_BASIS_ELEMENTS = 1 << 25
_SUM_BLOCK = 1 << 8
_vector_kernel = kernel(fastmath={"reassoc", "contract"})

Matrix = tuple[np.ndarray, np.ndarray, np.ndarray]


def residual_per_gap(tolerance: float, num_nodes: Any) -> Any:
    """The L2 error is residual / gap, and the L1 error up to √N times that; 100 is a margin."""
    return tolerance / (num_nodes**0.5 + 100)


_residual_per_gap = kernel(residual_per_gap)


def leading_vector(
    factors: list[Csr], start: Tensor, node_ptr: Tensor, tolerance: float
) -> Tensor | None:
    """For x ↦ A x (one factor) or Aᵀ A x (A, then Aᵀ); None if it did not converge."""
    bounds, out = array(node_ptr), np.empty(len(start))
    is_large = len(bounds) == 2 and factors[0].num_entries >= _THREADED_ENTRIES
    # A symmetric A is its own transpose, and is then prepared once.
    matrices: dict[Csr, Any] = {factor: _parts(factor) for factor in factors}
    if is_large and len(start) > _TILED_NODES:
        matrices = {factor: TiledMatrix(*parts) for factor, parts in matrices.items()}
    first, second = matrices[factors[0]], matrices[factors[-1]]
    arguments = bounds, first, second, len(factors) == 2, array(start), out, tolerance, _MAX_STEPS
    solver = _solve_graphs.py_func if is_large else _solve_graphs
    done = run_ranges(solver, split_rows(array(factors[0].ptr)[bounds], 32), *arguments)
    return torch.from_numpy(out) if all(done) else None


def _parts(matrix: Csr) -> Matrix:
    return *matrix.pattern, kernel_weights(matrix.weight, np.float64)


def multiply(
    matrix: Matrix | TiledMatrix, offset: int, vector: np.ndarray, out: np.ndarray
) -> None:
    """The product with one graph's block, whose first node is `offset`."""
    if isinstance(matrix, TiledMatrix):
        matrix.multiply(vector, out)
    elif len(matrix[1]) < _THREADED_ENTRIES:
        _multiply_rows(0, len(out), matrix, offset, vector, out)
    else:
        run_ranges(_multiply_rows, split_rows(matrix[0], 4), matrix, offset, vector, out)


@overload(multiply)
def _multiply_compiled(
    matrix: Matrix, offset: int, vector: np.ndarray, out: np.ndarray
) -> Callable[..., None]:
    def in_one_thread(matrix: Matrix, offset: int, vector: np.ndarray, out: np.ndarray) -> None:
        _multiply_rows(np.int64(0), len(out), matrix, offset, vector, out)

    return in_one_thread


@kernel
def _multiply_rows(
    start: int, stop: int, matrix: Matrix, offset: int, vector: np.ndarray, out: np.ndarray
) -> None:
    ptr, col, weight = matrix
    for row in range(start, stop):
        begin, end = np.uint64(ptr[offset + row]), np.uint64(ptr[offset + row + 1])
        total = 0.0
        if len(weight) == 1:
            for entry in range(begin, end):
                total += vector[np.uint64(col[entry] - offset)]
            total *= weight[0]
        else:
            for entry in range(begin, end):
                total += weight[entry] * vector[np.uint64(col[entry] - offset)]
        out[row] = total


@kernel
def _solve_graphs(
    first_graph: int,
    last_graph: int,
    node_ptr: np.ndarray,
    first: Matrix,
    second: Matrix,
    twice: bool,
    start: np.ndarray,
    out: np.ndarray,
    tolerance: float,
    max_steps: int,
) -> bool:
    alpha, beta, ritz = np.empty(max_steps), np.empty(max_steps + 1), np.empty(max_steps)
    for graph in range(first_graph, last_graph):
        low, high = int(node_ptr[graph]), int(node_ptr[graph + 1])
        if low == high:
            continue
        # The first `kept` basis vectors are stored. Later ones take turns in three rows, and a
        # second pass makes them again, so memory stays linear however many steps it takes.
        kept = max(min(_BASIS_ELEMENTS // (high - low), 64), 2)
        basis, between, x = np.empty((kept + 3, high - low)), np.empty(high - low), out[low:high]
        _normalise(start[low:high], basis[0])
        accuracy = _residual_per_gap(tolerance, high - low)
        beta[0], step, total = 0.0, 0, 0
        while total == 0 or step < total - 1:
            if step == max_steps:
                return False
            current, new = basis[_row(step, kept)], basis[_row(step + 1, kept)]
            multiply(first, low, current, between if twice else new)
            if twice:
                multiply(second, low, between, new)
            previous = basis[_row(max(step - 1, 0), kept)]
            alpha[step], beta[step + 1] = _recur(previous, current, new, beta[step])
            step += 1
            if total:
                _add(ritz[step], new, x)
            elif not np.isfinite(beta[step]):
                return False
            elif _check_is_due(beta, step) and _converged(alpha, beta, step, accuracy, ritz):
                total, step = step, min(step, kept) - 1
                x.fill(0)
                for stored in range(step + 1):
                    _add(ritz[stored], basis[stored], x)
    return True


@kernel
def _check_is_due(beta: np.ndarray, step: int) -> bool:
    """Ever more rarely, but always when the Krylov space runs out, as it does on a path."""
    return step % (step // 32 + 1) == 0 or beta[step] < 0.1 * beta[step - 1]


@kernel
def _row(step: int, kept: int) -> int:
    return step if step < kept else kept + step % 3


@kernel
def _add(factor: float, vector: np.ndarray, total: np.ndarray) -> None:
    for index in range(len(total)):
        total[index] += factor * vector[index]


@kernel(fastmath=False)
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    # Kahan's sum of blocks. A plain sum of nearly equal terms, as on a grid, errs by more than
    # `RESIDUAL_FLOOR`, and the iteration then never ends.
    total = lost = 0.0
    for start in range(0, len(first), _SUM_BLOCK):
        part = _block_dot(first, second, start, min(start + _SUM_BLOCK, len(first))) + lost
        before, total = total, total + part
        lost = part - (total - before)
    return total


@_vector_kernel
def _block_dot(first: np.ndarray, second: np.ndarray, start: int, stop: int) -> float:
    total = 0.0
    for index in range(np.uint64(start), np.uint64(stop)):
        total += first[index] * second[index]
    return total


@_vector_kernel
def _normalise(vector: np.ndarray, out: np.ndarray) -> float:
    square = _dot(vector, vector)
    unit = 1 / np.sqrt(square) if square > 0 else 0.0
    for index in range(len(out)):
        out[index] = vector[index] * unit
    return np.sqrt(square)


@_vector_kernel
def _recur(
    previous: np.ndarray, current: np.ndarray, new: np.ndarray, beta: float
) -> tuple[float, float]:
    """Turn `new`, the image of `current`, into the next basis vector. Returns α and the next β."""
    _add(-beta, previous, new)
    alpha = _dot(new, current)
    _add(-alpha, current, new)
    return alpha, _normalise(new, new)


@kernel
def _converged(
    alpha: np.ndarray, beta: np.ndarray, size: int, accuracy: float, ritz: np.ndarray
) -> bool:
    """Put the tridiagonal matrix's leading eigenvector in `ritz`, and judge its residual."""
    value = 0.0
    for row in range(size):
        value = max(value, alpha[row] + beta[row] + beta[row + 1])
    # Laguerre's method descends from Gershgorin's bound to the determinant's largest root. The
    # pivots run from the last row up, the direction in which the eigenvector grows.
    for _ in range(100):
        pivot, slope, bend, first, second, above = np.inf, 0.0, 0.0, 0.0, 0.0, True
        for row in range(size - 1, -1, -1):
            coupling = beta[row + 1] * beta[row + 1] / pivot
            ritz[row] = pivot = value - alpha[row] - coupling
            above &= pivot > 0
            slope, bend = (1 + coupling * slope) / pivot, coupling * (bend - 2 * slope**2) / pivot
            first, second = first + slope, second + slope**2 - bend
        descent = size / (first + np.sqrt(max((size - 1) * (size * second - first**2), 0.0)))
        if not (above and descent > 2e-16 * value):
            break
        value -= descent
    ritz[0] = square = 1.0
    for row in range(1, size):
        ritz[row] = ritz[row - 1] * beta[row] / ritz[row]
        square += ritz[row] ** 2
    residual = beta[size] * abs(ritz[size - 1]) / np.sqrt(square)
    # The second eigenvalue must be far enough below for this residual. Nor may rounding have made
    # a copy of the first: where components tie, their mixture would then be arbitrary.
    gap = TIE * value if residual <= RESIDUAL_FLOOR * value else residual / accuracy
    pivot, higher = np.inf, 0
    for row in range(size):  # Sturm's count
        pivot = value - gap - alpha[row] - beta[row] * beta[row] / pivot
        higher += pivot < 0
    return higher == 1 if size > 1 else residual <= RESIDUAL_FLOOR * value
