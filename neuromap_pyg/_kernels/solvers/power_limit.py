"""The limit of x ← x + Bx for any non-negative B, by its strong components, on the CPU.

The limit points along (μI − B)⁻¹ x as μ falls to the largest eigenvalue ρ. Solved one component
after the other, that gains a factor 1 / (μ − ρ) in each leading component: one whose own largest
eigenvalue is ρ. The limit lies on the nodes with the most such factors, which is their height.
In a graph without cycles every node leads, and the height is the length of its longest path.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import gmres

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.solvers import ConvergenceError
from neuromap_pyg._kernels.solvers.perron import (
    TOO_CLOSE,
    factorise,
    group_max,
    is_narrow,
    leads,
    log_sums,
    perron,
)

_MAX_SWEEPS = 300


def power_limit(matrix: csr_array, start: np.ndarray, graph_of: np.ndarray) -> np.ndarray:
    """The limit [N] in each graph of a batch, with a largest entry of 1.

    `matrix` stores no 0. The first x is `start`: bool [N], true somewhere in each cycle.
    """
    order, bounds, within, between = _components(matrix)
    sizes, graph_of = np.diff(bounds), graph_of[order]
    group = graph_of[bounds[:-1]]
    value, log_right = perron(within, bounds, group)
    leading, radius = leads(value, value, group), group_max(value, group)

    # A leading component turns its inflow b into u wᵀb, for eigenvectors with wᵀu = 1. Where it is
    # the only one, that number does not matter, nor does anything upstream.
    has_rivals = np.bincount(group, leading)[group] > 1
    log_left = np.zeros(len(order))
    if (needs_left := leading & has_rivals & (sizes > 1)).any():
        kept = np.repeat(needs_left, sizes)
        transposed = within[kept][:, kept].T.tocsr()
        their_bounds = np.append(0, sizes[needs_left].cumsum())
        log_left[kept] = perron(transposed, their_bounds, np.arange(needs_left.sum()))[1]
    log_left -= np.repeat(log_sums(log_left + log_right, bounds), sizes)

    log_x = np.where(start[order] & np.repeat(leading | has_rivals, sizes), 0, -np.inf)
    height = np.zeros(len(order), np.int64)
    links = [(part.indptr, part.indices, part.data) for part in (within, between)]
    arguments = bounds, *links, leading, radius, log_left, log_right, height, log_x
    stuck = -1
    while (stuck := _pass_downstream(stuck + 1, *arguments)) < len(sizes):
        nodes = slice(bounds[stuck], bounds[stuck + 1])
        log_x[nodes] = _solve(within[nodes, nodes], radius[stuck], log_x[nodes])

    log_x[height < group_max(height, graph_of)] = -np.inf
    limit = np.empty(len(order))
    limit[order] = np.exp(log_x - group_max(log_x, graph_of))
    return limit


def _components(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, csr_array, csr_array]:
    """The nodes by component, upstream first; the bounds of those; the links within and between."""
    _, label = connected_components(matrix, connection="strong")
    order = np.argsort(label, stable=True)
    place = np.empty_like(label)
    place[order] = np.arange(len(order))
    rows = matrix[order]
    step = np.repeat(label[order], np.diff(rows.indptr)) - label.take(rows.indices)
    if (step < 0).any():
        raise RuntimeError("SciPy no longer numbers strong components in topological order")

    def select(kept: np.ndarray) -> csr_array:
        entries = np.flatnonzero(kept)
        ptr = np.searchsorted(entries, rows.indptr).astype(rows.indptr.dtype)
        return csr_array((rows.data[entries], place.take(rows.indices[entries]), ptr), rows.shape)

    return order, np.append(0, np.bincount(label).cumsum()), select(step == 0), select(step > 0)


@kernel
def _pass_downstream(
    first: int,
    bounds: np.ndarray,
    within: tuple[np.ndarray, ...],
    between: tuple[np.ndarray, ...],
    leading: np.ndarray,
    radius: np.ndarray,
    log_left: np.ndarray,
    log_right: np.ndarray,
    height: np.ndarray,
    log_x: np.ndarray,
) -> int:
    """Write `height` and `log_x`, which starts as the source term, from the component `first` on.

    Returns the first component that it cannot solve, whose `log_x` is then its inflow.
    """
    ptr, col, weight = between
    for component in range(first, len(leading)):
        low, high = bounds[component], bounds[component + 1]
        top = 0
        for entry in range(ptr[low], ptr[high]):
            top = max(top, height[col[entry]])
        for node in range(low, high):
            height[node] = top + leading[component]
            inflow = -np.inf if top else log_x[node]
            for entry in range(ptr[node], ptr[node + 1]):
                if height[col[entry]] == top:
                    inflow = np.logaddexp(inflow, np.log(weight[entry]) + log_x[col[entry]])
            log_x[node] = inflow
        if leading[component]:
            amount = -np.inf
            for node in range(low, high):
                amount = np.logaddexp(amount, log_left[node] + log_x[node])
            for node in range(low, high):
                log_x[node] = amount + log_right[node]
        elif not _gauss_seidel(within, low, high, radius[component], log_x):
            return component
    return len(leading)


@kernel
def _gauss_seidel(
    within: tuple[np.ndarray, ...], low: int, high: int, radius: float, log_x: np.ndarray
) -> bool:
    """Replace a component's inflow b by the solution of ρx = b + Bx, if that converges soon."""
    ptr, col, weight = within
    log_unit = log_x[low:high].max()
    if log_unit == -np.inf:
        return True
    x = np.zeros(high - low)
    inflow = np.exp(log_x[low:high] - log_unit)
    for _ in range(_MAX_SWEEPS):
        settled = True
        for node in range(low, high):
            total = inflow[node - low]
            for entry in range(ptr[node], ptr[node + 1]):
                total += weight[entry] * x[col[entry] - low]
            settled &= total / radius - x[node - low] <= 1e-14 * x[node - low]
            x[node - low] = total / radius
        if settled:
            for node in range(low, high):
                log_x[node] = np.log(x[node - low]) + log_unit
            return True
    return False


def _solve(matrix: csr_array, radius: float, log_inflow: np.ndarray) -> np.ndarray:
    """The same for a component whose own eigenvalue is close to ρ."""
    system = radius * eye_array(len(log_inflow)) - matrix
    inflow = np.exp(log_inflow - log_inflow.max())
    if is_narrow(matrix):
        x, failed = factorise(system).solve(inflow), False
    else:
        x, failed = gmres(system, inflow, rtol=1e-10, restart=50, maxiter=200)
    if failed or not np.isfinite(x).all():
        raise ConvergenceError(TOO_CLOSE)
    with np.errstate(divide="ignore"):
        return np.log(abs(x)) + log_inflow.max()
