"""The leading eigenvalue and positive eigenvector of irreducible blocks, on the CPU.

Power iteration settles most small blocks, and ARPACK most large ones. Rings, paths and grids have
too small a spectral gap for either, but cheap factorisations, so they go to Newton's method.

For a positive x, the eigenvalue lies between the least and the largest ratio (Bx)ᵢ / xᵢ. Where
those bounds stay apart, a small residual proves nothing unless the eigenvalue is well-conditioned.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import ArpackError, LinearOperator, SuperLU, eigs, splu

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.solvers import ConvergenceError
from neuromap_pyg._kernels.solvers.lanczos import TIE, multiply

TOO_CLOSE = "the scores did not converge: the leading eigenvalues are too close; use PageRank"

_SMALL_BLOCK = 128
_POWER_STEPS = 1000
_BASIS = 12
_QUICK_RESTARTS = 25
_PATIENT_RESTARTS = 2000
_PRODUCTS_PER_STEP = 3  # a step of ARPACK costs more than a product
_NEWTON_STEPS = 1000
_MAX_FACTOR_WORK = 3e10
_NEGLIGIBLE = 1e-250


def perron(blocks: csr_array, bounds: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each block's eigenvalue, and the logarithm of its eigenvector, in one array [N].

    Block k is `bounds[k]:bounds[k + 1]`. Of a block that cannot have the largest eigenvalue of its
    `group`, only an upper bound is found.
    """
    sizes, x = np.diff(bounds), np.ones(bounds[-1])
    steps = np.where(sizes <= _SMALL_BLOCK, _POWER_STEPS, 0)
    lower, value = _power(blocks.indptr, blocks.indices, blocks.data, bounds, steps, 1e-14, x)
    pending = (value - lower > 1e-14 * value) & leads(value, lower, group)
    rival = (1 - TIE) * group_max(lower, group)
    for block in np.flatnonzero(pending & (sizes > _SMALL_BLOCK)):
        nodes = slice(bounds[block], bounds[block + 1])
        if found := _solve_large(blocks[nodes, nodes], x[nodes], rival[block]):
            value[block], pending[block] = found, False
    log_x = np.log(x)
    if pending.any():
        kept = np.repeat(pending, sizes)
        value[pending], log_x[kept] = _newton(blocks[kept][:, kept], sizes[pending])
    return value, log_x


def leads(value: np.ndarray, rival: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Whether no `rival` in the same `group` exceeds each `value`."""
    return value >= (1 - TIE) * group_max(rival, group)


def group_max(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    largest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(largest, group, values)
    return largest[group]


def log_sums(logs: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """log Σ exp of each non-empty run `logs[bounds[k]:bounds[k + 1]]`."""
    largest = np.maximum.reduceat(logs, bounds[:-1])
    terms = np.exp(logs - np.repeat(largest, np.diff(bounds)))
    return largest + np.log(np.add.reduceat(terms, bounds[:-1]))


def is_narrow(matrix: csr_array) -> bool:
    """Whether a sparse factorisation is affordable, going by the cost of a banded one."""
    both_ways = (matrix + matrix.T).tocsr()
    place = np.argsort(reverse_cuthill_mckee(both_ways, symmetric_mode=True))
    width = place - np.minimum.reduceat(place[both_ways.indices], both_ways.indptr[:-1])
    return bool(np.square(width.clip(0), dtype=float).sum() <= _MAX_FACTOR_WORK)


def factorise(system: csr_array) -> SuperLU:
    """An M-matrix needs no pivoting, which would undo the ordering that keeps it sparse."""
    options = {"SymmetricMode": True}
    return splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


@kernel
def _power(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    bounds: np.ndarray,
    max_steps: np.ndarray,
    spread: float,
    x: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Improve `x` until each block's ratios lie within `spread`. Gives their least and largest."""
    lower, upper, image = np.empty(len(max_steps)), np.empty(len(max_steps)), np.empty(len(x))
    for block in range(len(max_steps)):
        nodes = range(np.uint64(bounds[block]), np.uint64(bounds[block + 1]))
        for step in range(max_steps[block] + 1):
            least, largest, total = np.inf, 0.0, 0.0
            for node in nodes:
                inflow = 0.0
                for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + np.uint64(1)])):
                    inflow += weight[entry] * x[np.uint32(col[entry])]
                image[node] = inflow
                total += inflow
                largest = max(largest, inflow / x[node])
                if x[node] > _NEGLIGIBLE:
                    least = min(least, inflow / x[node])
            if largest - least <= spread * largest or step == max_steps[block]:
                break
            # Keeping a part of x damps the cycling of a periodic block.
            for node in nodes:
                x[node] = max(0.8 * image[node] / total + 0.2 * x[node], _NEGLIGIBLE)
        lower[block], upper[block] = least, largest
    return lower, upper


def _solve_large(matrix: csr_array, x: np.ndarray, rival: float) -> float | None:
    """The eigenvalue, with its vector in `x`, or a bound below `rival`; None is for Newton."""
    for _ in range(_POWER_STEPS // 10):
        if _estimate(matrix, x) >= rival:
            break
        if (upper := _power_steps(matrix, x, 5)[1]) < rival:
            return upper
    value = _refine(matrix, x, _QUICK_RESTARTS)
    if value is None and not is_narrow(matrix):
        _power_steps(matrix, x, _POWER_STEPS)
        value = _refine(matrix, x, _PATIENT_RESTARTS)
        if value is None:
            raise ConvergenceError(TOO_CLOSE)
    return value


def _refine(matrix: csr_array, x: np.ndarray, restarts: int) -> float | None:
    """ARPACK finds a factor on each entry of `x`, so a good guess keeps small entries accurate."""
    guess, estimate = x.copy(), _estimate(matrix, x)
    factor = _arpack(matrix, guess, estimate, np.ones(len(x)), 1e-13, restarts)
    if factor is None:
        return None
    np.maximum(guess * factor / (guess @ factor), _NEGLIGIBLE, out=x)
    lower, upper = _power_steps(matrix, x, 3)
    if upper - lower <= TIE / 2 * upper:
        return upper
    left = _arpack(matrix.T.tocsr(), 1 / guess, estimate, factor, 1e-5, restarts)
    if left is None or left @ factor < 1e-3:  # the reciprocal of the condition number
        return None
    return (left / guess) @ (matrix @ x) / ((left / guess) @ x)


def _power_steps(matrix: csr_array, x: np.ndarray, count: int) -> tuple[float, float]:
    """Improve `x` in place. Gives the bounds on the eigenvalue."""
    bounds, steps = np.array([0, len(x)]), np.array([count])
    lower, upper = _power(matrix.indptr, matrix.indices, matrix.data, bounds, steps, TIE / 2, x)
    return lower[0], upper[0]


def _estimate(matrix: csr_array, x: np.ndarray) -> float:
    return (matrix @ x).sum() / x.sum()


def _arpack(
    matrix: csr_array,
    scale: np.ndarray,
    estimate: float,
    start: np.ndarray,
    tolerance: float,
    restarts: int,
) -> np.ndarray | None:
    """The leading unit eigenvector of diag(1 / scale) B diag(scale), its value near `estimate`."""
    weight = matrix.data if np.ptp(matrix.data) else matrix.data[:1]
    links, image = (matrix.indptr.astype(np.int64), matrix.indices, weight), np.empty(len(start))

    def products(vector: np.ndarray) -> np.ndarray:
        vector = vector * scale
        for _ in range(_PRODUCTS_PER_STEP):
            multiply(links, 0, vector, image)
            vector = image / estimate + 0.1 * vector  # a periodic block needs the shift
        return vector / scale

    operator = LinearOperator(matrix.shape, products, dtype=float)
    try:
        found = eigs(operator, 1, which="LR", v0=start, ncv=_BASIS, tol=tolerance, maxiter=restarts)
    except ArpackError:
        return None
    return abs(found[1][:, 0])


def _newton(blocks: csr_array, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve log (Bx)ᵢ − log xᵢ = log ρ for log x, which can span more than float64's range.

    The Jacobian is P − I, where row i of P holds the parts of (Bx)ᵢ, scaled to sum to 1.
    """
    starts, degree = np.cumsum(sizes) - sizes, np.diff(blocks.indptr)
    log_weight, log_x = np.log(blocks.data), np.zeros(len(degree))
    leak = 1e-12  # I − P itself is singular
    diagonal = (1 + leak) * eye_array(len(degree))
    log_value = np.zeros(len(sizes))
    # Rounding errors grow with a row's length, and with the logarithms that meet in it.
    magnitude = 1 + np.sqrt(degree) + np.maximum.reduceat(abs(log_weight), blocks.indptr[:-1])
    for _ in range(_NEWTON_STEPS):
        log_parts = log_weight + (log_x[blocks.indices] - np.repeat(log_x, degree))
        log_ratio = log_sums(log_parts, blocks.indptr)
        residual = log_ratio - np.repeat(log_value, sizes)
        if (abs(residual) <= 2e-15 * (magnitude + abs(log_ratio) - log_x)).all():
            return np.exp(log_value), log_x
        parts = np.exp(log_parts - np.repeat(log_ratio, degree))
        system = diagonal - csr_array((parts, blocks.indices, blocks.indptr))
        solve = factorise(system).solve
        # This ratio is the residual's mean under P's stationary distribution.
        log_value += np.maximum.reduceat(solve(residual) / solve(np.ones_like(residual)), starts)
        log_x += solve(log_ratio - np.repeat(log_value, sizes))
        log_x -= np.repeat(np.maximum.reduceat(log_x, starts), sizes)
    raise ConvergenceError(TOO_CLOSE)
