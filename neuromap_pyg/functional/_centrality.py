"""Centralities. Each scores the graphs of a batch one by one, on the input's device."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_weights
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.per_graph import (
    divide,
    l1_normalised,
    node_bounds,
    over_graph,
    scaled_near_one,
)
from neuromap_pyg._kernels.runtime.arrays import (
    Array,
    as_tensor,
    column_lengths,
    namespace,
    ones,
    row_lengths,
    view,
)
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.solvers import lanczos
from neuromap_pyg._kernels.solvers.arnoldi import arnoldi, times
from neuromap_pyg._kernels.solvers.longest_paths import longest_path_ends
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.functional._random_walk import ConvergenceError, visit_rates

SCALES = (None, "mean", "max", "log", "standard")
DIRECTIONS = ("out", "in", "all")

_MAX_STEPS = 50_000
_NOISE_VARIANCE = 1e-10  # of score / mean: any less is the solver's error, not to be magnified


class HITS(NamedTuple):
    hubs: Tensor
    authorities: Tensor


@torch.compiler.disable
def pagerank(
    adj: Tensor | Graph,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    damping: float = 0.85,
    personalization: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> Tensor:
    """PageRank [N] (Brin and Page, 1998): r ∝ (I − damping · Tᵀ)⁻¹ v, summing to 1 per graph.

    T is A with rows scaled to sum to 1. Dangling nodes jump by v. Gradients reach the weights
    and `personalization`.

    Args:
        damping: The probability of following a link, in [0, 1).
        personalization: v [N], non-negative and not all zero in any graph. Uniform by default.
        tolerance: A bound on each graph's L1 error: 1e-6, or 1e-12 with float64 weights.
        scale: See `centrality`.
    """
    check_damping(damping)
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    dtype, recorded = graph.dtype, graph.requires_grad
    if personalization is None:
        target = _ones(graph)
        target = as_tensor(target) if recorded else target
    else:
        check_same_device(adj=graph.outgoing.ptr, personalization=personalization)
        target = checked_weights(personalization, graph.num_nodes, "personalization")
        dtype, target = torch.promote_types(dtype, target.dtype), target.double()
        target = target if recorded or target.requires_grad else view(target)
        total = over_graph(graph, target)
        if namespace(target).any(total == 0):
            raise ValueError("personalization must have a positive value in every graph")
        target = target / total
    scores = _pagerank(graph, _tolerance(tolerance, dtype), damping, target)
    return as_tensor(_rescale(graph, scores, scale), dtype)


@torch.compiler.disable
def hits(
    adj: Tensor | Graph,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> HITS:
    """Hubs [N] and authorities [N] (Kleinberg, 1999), each summing to 1 per graph.

    They are the limit of a ← Aᵀh, h ← A a from h = 1, which also fixes them where the top
    singular value is repeated. Without links both are uniform. See `centrality` for the options.
    """
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    hubs, authorities = _hits(graph, _tolerance(tolerance, graph.dtype))
    hubs, authorities = _rescale(graph, hubs, scale), _rescale(graph, authorities, scale)
    return HITS(as_tensor(hubs, graph.dtype), as_tensor(authorities, graph.dtype))


@torch.compiler.disable
def centrality(
    adj: Tensor | Graph,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    measure: str,
    batch: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> Tensor:
    """One score per node [N], outside autograd.

    Args:
        measure: "pagerank"; "hub" or "authority" (see `hits`); "eigenvector", the limit of
            x ← x + Aᵀx from x = 1, with L2 norm 1; "out_degree", "in_degree" or their sum
            "degree", which add up the weights if there are any.
        tolerance: The L1 error to iterate to: 1e-6, or 1e-12 with float64 weights.
        scale: Raw scores are near 1/N, which suits no network. Per graph, "mean" divides by the
            mean, "max" by the maximum, "log" gives log(1 + score / mean), and "standard" gives
            mean 0 and variance 1.

    Raises:
        ConvergenceError: If an iteration does not reach the tolerance.
    """
    check_choice("measure", measure, MEASURES)
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    scores = MEASURES[measure](graph, _tolerance(tolerance, graph.dtype))
    return as_tensor(_rescale(graph, scores, scale), graph.dtype)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_damping(damping: float) -> None:
    if not 0 <= damping < 1:
        raise ValueError(f"damping must be at least 0 and below 1, not {damping}")


def _tolerance(tolerance: float | None, dtype: torch.dtype) -> float:
    if tolerance is None:
        return 1e-12 if dtype == torch.float64 else 1e-6
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie between 0 and 1, not {tolerance}")
    return tolerance


def _ones(graph: Graph) -> Array:
    return ones(graph.outgoing.ptr, graph.num_nodes)


def _pagerank(graph: Graph, tolerance: float, damping: float = 0.85, target: Array = None) -> Array:
    # Scaling to sum to 1 can double the error, and rounding to float32 adds a little.
    rates = visit_rates(graph, _ones(graph) if target is None else target, damping, tolerance / 2.2)
    return l1_normalised(graph, rates)


def _safe_to_square(graph: Graph) -> Graph:
    if graph.dtype != torch.float64:
        return graph
    graph_of = None if graph.batch is None else graph.batch[graph.outgoing.col]
    return Graph(scaled_near_one(graph.outgoing, graph_of), graph.batch, graph.num_graphs)


def _hits(graph: Graph, tolerance: float) -> tuple[Array, Array]:
    graph = _safe_to_square(graph)
    uniform = _ones(graph)
    size = over_graph(graph, uniform)

    def shares(scores: Array) -> Array:
        total = over_graph(graph, scores)
        return (scores + (total == 0)) / (total + (total == 0) * size)  # uniform without links

    factors = [graph.outgoing, graph.incoming]
    start = shares(times(factors[1], uniform))
    authorities = shares(_leading_vector(graph, factors, start, tolerance, "HITS"))
    return shares(times(graph.outgoing, authorities)), authorities


def _eigenvector(graph: Graph, tolerance: float) -> Array:
    graph = _safe_to_square(graph)
    start = _ones(graph) if graph.is_symmetric else _past_acyclic_part(graph)
    scores = _leading_vector(graph, [graph.incoming], start, tolerance, "eigenvector centrality")
    return scores / over_graph(graph, scores * scores) ** 0.5


def _past_acyclic_part(graph: Graph) -> Array:
    """Power iteration, for as long as it turns scores to zero.

    That leaves the nodes which a cycle reaches or, without cycles, the limit itself.
    """
    scores = _ones(graph)
    if isinstance(scores, np.ndarray):  # spares a product for each link of the longest path
        scores = longest_path_ends(graph.outgoing, node_bounds(graph))
    support = int((scores > 0).sum())
    for _ in range(_MAX_STEPS):
        image = times(graph.incoming, scores)
        total = over_graph(graph, image)
        scores = divide(image, total) + scores * (total == 0)
        before, support = support, int((scores > 0).sum())
        if support == before:
            break
    return scores


def _leading_vector(
    graph: Graph, factors: list[Csr], start: Array, tolerance: float, name: str
) -> Array:
    if graph.num_nodes == 0:
        return start
    vector: Array
    if isinstance(start, np.ndarray) and (len(factors) == 2 or graph.is_symmetric):
        vector = lanczos.leading_vector(factors, start, node_bounds(graph), tolerance, _MAX_STEPS)
    else:
        vector = arnoldi(factors, as_tensor(start), graph.node_ptr, tolerance, _MAX_STEPS // 10)
        vector = None if vector is None else view(vector)
    if vector is None:
        raise ConvergenceError(
            f"{name} did not converge to {tolerance:g}: the two leading eigenvalues are too "
            "close; raise the tolerance or use PageRank"
        )
    return abs(vector)


def _out_degree(graph: Graph, tolerance: float) -> Array:
    links = graph.outgoing
    return row_lengths(links) if links.weight is None else times(links, _ones(graph))


def _in_degree(graph: Graph, tolerance: float) -> Array:
    links = graph.outgoing
    if backend_for(links.ptr) != "numba":
        return times(graph.incoming, _ones(graph))
    if links.weight is None:
        return column_lengths(links)
    return np.bincount(links.pattern[1], view(links.weight), graph.num_nodes).astype(np.float64)


#: Each takes a graph and a tolerance, and gives float64 scores.
MEASURES: dict[str, Callable[[Graph, float], Array]] = {
    "pagerank": _pagerank,
    "hub": lambda graph, tolerance: _hits(graph, tolerance)[0],
    "authority": lambda graph, tolerance: _hits(graph, tolerance)[1],
    "eigenvector": _eigenvector,
    "degree": lambda graph, tolerance: _out_degree(graph, tolerance) + _in_degree(graph, tolerance),
    "in_degree": _in_degree,
    "out_degree": _out_degree,
}


def _rescale(graph: Graph, scores: Array, scale: str | None) -> Array:
    if scale is None:
        return scores
    check_choice("scale", scale, SCALES)
    if scale == "max":
        return divide(scores, over_graph(graph, scores, "max"))
    xp = namespace(scores)
    size = over_graph(graph, xp.ones_like(scores))
    relative = divide(scores, over_graph(graph, scores) / size)
    if scale != "standard":
        return xp.log1p(relative) if scale == "log" else relative
    centred = relative - over_graph(graph, relative) / size
    variance = over_graph(graph, centred * centred) / size
    varies = variance > _NOISE_VARIANCE
    return centred * varies / (variance + (variance <= _NOISE_VARIANCE)) ** 0.5
