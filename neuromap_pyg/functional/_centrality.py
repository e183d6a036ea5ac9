"""Centralities. Each scores the graphs of a batch one by one, on the input's device."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import block_array, csr_array
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_weights
from neuromap_pyg._graph.convert import GraphLike, to_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.per_graph import divide, graph_max, scaled_near_one
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.solvers import arnoldi, lanczos
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import matvec
from neuromap_pyg.functional._random_walk import visit_rates

SCALES = (None, "mean", "max", "log", "standard")
DIRECTIONS = ("out", "in", "all")

_NOISE_VARIANCE = 1e-10  # of score / mean: any less is the solver's error, not to be magnified


class HITS(NamedTuple):
    hubs: Tensor
    authorities: Tensor


@torch.compiler.disable
def pagerank(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    damping: float = 0.85,
    personalization: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> Tensor:
    """`PageRank <https://doi.org/10.1016/S0169-7552(98)00110-X>`__: r ∝ (I − damping · Tᵀ)⁻¹ v.

    T is A with rows scaled to sum to 1. Dangling nodes jump by v.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        batch: The graph of each node [N].
        damping: The probability of following a link, in [0, 1).
        personalization: v [N], non-negative and not all zero in any graph. Uniform by default.
        tolerance: A bound on each graph's L1 error: 1e-6, or 1e-12 with float64 weights.
        scale: None, "mean", "max", "log" or "standard"; see `centrality`.

    Returns:
        Scores [N] that sum to 1 in each graph. Gradients reach the weights and `personalization`.

    Example:
        >>> import torch
        >>> pagerank(torch.tensor([[0, 1], [2, 2]]))
        tensor([0.2128, 0.2128, 0.5745])
    """
    check_damping(damping)
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    dtype, target = graph.dtype, None
    if personalization is not None:
        check_same_device(adj=graph.outgoing.ptr, personalization=personalization)
        target = checked_weights(personalization, graph.num_nodes, "personalization")
        dtype, target = torch.promote_types(dtype, target.dtype), target.double()
        total = graph.graph_total(target)
        if graph.num_nodes and (total == 0).any():
            raise ValueError("personalization must have a positive value in every graph")
        target = target / total
    scores = _pagerank(graph, _tolerance(tolerance, dtype), damping, target)
    return _rescale(graph, scores, scale).to(dtype)


@torch.compiler.disable
def hits(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> HITS:
    """`Hubs and authorities <https://doi.org/10.1145/324133.324140>`__, outside autograd.

    They are the limit of a ← Aᵀh, h ← A a from h = 1, which also fixes them where the top
    singular value is repeated. Without links both are uniform.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        batch: The graph of each node [N].
        tolerance: The L1 error to iterate to: 1e-6, or 1e-12 with float64 weights.
        scale: None, "mean", "max", "log" or "standard"; see `centrality`.

    Returns:
        The named tuple of `hubs` [N] and `authorities` [N]. Each sums to 1 in each graph.

    Example:
        >>> import torch
        >>> hits(torch.tensor([[0, 1], [2, 2]])).hubs
        tensor([0.5000, 0.5000, 0.0000])
    """
    graph = to_graph(adj, edge_weight, num_nodes, batch).detach()
    both = _hits(graph, _tolerance(tolerance, graph.dtype))
    return HITS(*(_rescale(graph, scores, scale).to(graph.dtype) for scores in both))


@torch.compiler.disable
def centrality(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    measure: str,
    batch: Tensor | None = None,
    tolerance: float | None = None,
    scale: str | None = None,
) -> Tensor:
    """PageRank, HITS, degree or `eigenvector <https://doi.org/10.1080/0022250X.1972.9989806>`__.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        measure: "pagerank"; "hub" or "authority" (see `hits`); "eigenvector", the limit of
            x ← x + Aᵀx from x = 1, with L2 norm 1; "out_degree", "in_degree" or their sum
            "degree", which add up the weights if there are any.
        batch: The graph of each node [N].
        tolerance: The L1 error to iterate to: 1e-6, or 1e-12 with float64 weights.
        scale: Raw scores are near 1/N, which suits no network. Per graph, "mean" divides by the
            mean, "max" by the maximum, "log" gives log(1 + score / mean), and "standard" gives
            mean 0 and variance 1.

    Returns:
        Scores [N], outside autograd.

    Raises:
        ConvergenceError: If an iteration does not reach the tolerance.

    Example:
        >>> import torch
        >>> centrality(torch.tensor([[0, 1, 1], [2, 2, 0]]), measure="in_degree", scale="max")
        tensor([0.5000, 0.0000, 1.0000])
    """
    check_choice("measure", measure, MEASURES)
    graph = to_graph(adj, edge_weight, num_nodes, batch).detach()
    scores = MEASURES[measure](graph, _tolerance(tolerance, graph.dtype))
    return _rescale(graph, scores, scale).to(graph.dtype)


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


def _ones(graph: Graph) -> Tensor:
    return torch.ones(graph.num_nodes, dtype=torch.float64, device=graph.device)


def _pagerank(
    graph: Graph, tolerance: float, damping: float = 0.85, target: Tensor | None = None
) -> Tensor:
    target = _ones(graph) if target is None else target
    # Scaling to sum to 1 can double the error, and rounding to float32 adds a little.
    rates = visit_rates(graph, target, damping, tolerance / 2.2).abs()
    return rates / graph.graph_total(rates)


def _safe_to_square(graph: Graph) -> Graph:
    if graph.dtype != torch.float64:
        return graph
    graph_of = None if graph.batch is None else graph.batch[graph.outgoing.col]
    return Graph(scaled_near_one(graph.outgoing, graph_of), graph.batch, graph.num_graphs)


def _hits(graph: Graph, tolerance: float) -> tuple[Tensor, Tensor]:
    graph = _safe_to_square(graph)

    def normalised(scores: Tensor) -> Tensor:
        scores = scores + (graph.graph_total(scores) == 0)  # uniform without links
        return scores / graph.graph_total(scores)

    factors = [graph.outgoing, graph.incoming]
    authorities = _krylov(graph, factors, graph.incoming.row_sums(), tolerance)
    if authorities is None:  # the same limit, on the graph that links hubs with authorities
        links = _to_scipy(graph.outgoing)
        both = block_array([[None, links.T], [links, None]], format="csr")
        is_hub = np.arange(2 * graph.num_nodes) >= graph.num_nodes
        authorities = _by_components(graph, both, is_hub)[: graph.num_nodes]
    authorities = normalised(authorities)
    return normalised(matvec(graph.outgoing, authorities)), authorities


def _eigenvector(graph: Graph, tolerance: float) -> Tensor:
    graph, scores = _safe_to_square(graph), None
    if graph.is_symmetric:
        scores = _krylov(graph, [graph.outgoing], _ones(graph), tolerance)
    if scores is None:
        scores = _by_components(graph, _to_scipy(graph.incoming), np.ones(graph.num_nodes, bool))
    return scores / graph.graph_total(scores * scores).sqrt()


def _krylov(graph: Graph, factors: list[Csr], start: Tensor, tolerance: float) -> Tensor | None:
    """The limit of power iteration on a symmetric product, unless that takes too many steps."""
    if graph.num_nodes == 0:
        return start
    solver = lanczos if backend_for(start) == "numba" else arnoldi
    vector = solver.leading_vector(factors, start, graph.node_ptr, tolerance)
    return None if vector is None else vector.abs()


def _to_scipy(links: Csr) -> csr_array:
    return csr_array(links.without_zeros().to_scipy())


def _by_components(graph: Graph, matrix: csr_array, start: np.ndarray) -> Tensor:
    """`power_limit` of a `matrix` whose rows list the graph's nodes once or twice."""
    from neuromap_pyg._kernels.solvers.power_limit import power_limit  # SciPy's solvers load slowly

    graph_of = np.zeros(1, int) if graph.batch is None else graph.batch.numpy(force=True)
    limit = power_limit(matrix, start, np.resize(graph_of, len(start)))
    return torch.from_numpy(limit).to(graph.device)


def _in_degree(graph: Graph) -> Tensor:
    if graph.outgoing.weight is None:
        return torch.bincount(graph.outgoing.col, minlength=graph.num_nodes).double()
    return graph.incoming.row_sums()


#: Each takes a graph and a tolerance, and gives float64 scores.
MEASURES: dict[str, Callable[[Graph, float], Tensor]] = {
    "pagerank": _pagerank,
    "hub": lambda graph, tolerance: _hits(graph, tolerance)[0],
    "authority": lambda graph, tolerance: _hits(graph, tolerance)[1],
    "eigenvector": _eigenvector,
    "degree": lambda graph, _: graph.outgoing.row_sums() + _in_degree(graph),
    "in_degree": lambda graph, _: _in_degree(graph),
    "out_degree": lambda graph, _: graph.outgoing.row_sums(),
}


def _rescale(graph: Graph, scores: Tensor, scale: str | None) -> Tensor:
    check_choice("scale", scale, SCALES)
    if scale is None:
        return scores
    if scale == "max":
        return divide(scores, graph_max(graph, scores))
    size = graph.graph_total(torch.ones_like(scores))
    relative = divide(scores, graph.graph_total(scores) / size)
    if scale != "standard":
        return relative.log1p() if scale == "log" else relative
    centred = relative - graph.graph_total(relative) / size
    variance = graph.graph_total(centred * centred) / size
    return centred / variance.where(variance > _NOISE_VARIANCE, torch.inf).sqrt()
