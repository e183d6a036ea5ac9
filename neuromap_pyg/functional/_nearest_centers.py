"""Pick the most central nodes, and find the nearest of them for every other node."""

from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_weights
from neuromap_pyg._graph.convert import to_graph, to_links
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.per_graph import over_graph
from neuromap_pyg._kernels.neighborhoods.nearest_sources import (
    first_to_reach,
    group_by_source,
    nearest_sources,
)
from neuromap_pyg._kernels.runtime.arrays import (
    Array,
    as_tensor,
    check_fits,
    namespace,
    sort_runs,
    view,
)
from neuromap_pyg._kernels.sparse import csr_build
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.functional._centrality import DIRECTIONS, MEASURES, check_choice

_TOLERANCE = 1e-12  # of the centrality, far below what counts as a tie
_BYTES_PER_LABEL = 64


class Memberships(NamedTuple):
    center_index: Tensor  #: int64 [M], ascending
    hyperedge_index: Tensor  #: int64 [2, I]: node, hyperedge; sorted by hyperedge, then node
    distance: Tensor  #: [I], from the node to the centre; 0 for the centre itself


@torch.compiler.disable
def nearest_centers(
    adj: Tensor,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    batch: Tensor | None = None,
    ratio: float = 0.05,
    num_nearest: int = 2,
    centrality: str | Tensor = "pagerank",
    cover: bool = True,
    direction: str = "out",
    edge_length: Tensor | None = None,
) -> Memberships:
    """The hyperedges of `CentralityLifting`, which describes the options.

    `centrality` names a measure or holds scores [N]. `edge_length` [E] replaces 1 / weight.
    One search finds all distances, in O(num_nearest · E · log N) time.
    """
    graph = to_graph(adj, edge_weight, num_nodes, batch)
    options = ratio, num_nearest, centrality, cover, direction, edge_length
    return Memberships(*map(as_tensor, find_memberships(graph, adj, *options)))


def find_memberships(
    graph: Graph,
    adj: Tensor,
    ratio: float,
    num_nearest: int,
    centrality: str | Tensor,
    cover: bool,
    direction: str,
    edge_length: Tensor | None,
) -> tuple[Array, Array, Array]:
    """`nearest_centers` of the `graph` made from `adj`, as its back end holds them."""
    check_lifting(ratio, num_nearest, direction)
    order = _best_first(graph, centrality)
    links = _search_links(graph, adj, edge_length, direction)
    xp = namespace(order)

    # `order` keeps each graph's nodes together, so its top places are known.
    if graph.batch is None:
        top = order[: int(_last_place(ratio, len(order))) + 1]
    else:
        ptr, graph_of = view(graph.node_ptr), view(graph.batch)
        place = xp.arange(len(order), device=order.device) - ptr[graph_of]
        size = xp.asarray(ptr[1:] - ptr[:-1], dtype=float)[graph_of]
        top = order[place <= _last_place(ratio, size)]
    chosen = first_to_reach(links, order) if cover else order < 0
    chosen[top] = True
    centers = xp.where(chosen)[0]

    most = len(centers)
    if graph.batch is not None and most:
        most = int(xp.bincount(graph_of[centers]).max())
    count = max(min(int(num_nearest), most), 1)
    labels = len(order) * count
    check_fits(
        labels * _BYTES_PER_LABEL, graph.device, f"{labels:,} incidences", "lower num_nearest"
    )
    index, distance = group_by_source(*nearest_sources(links, centers, count), centers)
    dtype = graph.dtype if edge_length is None else edge_length.dtype
    if dtype is not torch.float64:
        distance = xp.asarray(distance, dtype=xp.float32)
    return centers, index, distance


def check_lifting(ratio: float, num_nearest: int, direction: str) -> None:
    if not 0 <= ratio <= 1:
        raise ValueError(f"ratio must lie between 0 and 1, not {ratio}")
    if not (isinstance(num_nearest, (int, Integral)) and num_nearest > 0):
        raise ValueError(f"num_nearest must be a positive integer, not {num_nearest!r}")
    check_choice("direction", direction, DIRECTIONS)


def _last_place(ratio: float, size: Array) -> Array:
    return ratio * (size - 1) * (1 + 1e-12)  # 0.29 · 100 is 28.999…


def _best_first(graph: Graph, centrality: str | Tensor) -> Array:
    """Nodes by graph, then falling score, then id. Scores equal but for noise are ties."""
    floor: Array = None
    if isinstance(centrality, str):
        check_choice("centrality", centrality, MEASURES)
        scores, noise = MEASURES[centrality](graph, _TOLERANCE), 1e-9
        if centrality in ("hub", "authority", "eigenvector"):  # their zeros are noisy too
            floor = 1e-11 * over_graph(graph, scores, "max")
    else:
        check_same_device(adj=graph.outgoing.ptr, centrality=centrality)
        if centrality.shape not in ((graph.num_nodes,), (graph.num_nodes, 1)):
            raise ValueError(
                f"centrality must have shape ({graph.num_nodes},), not {tuple(centrality.shape)}"
            )
        if not centrality.isfinite().all():
            raise ValueError("centrality must be finite, but holds NaN or infinity")
        scores = view(centrality.double().flatten())
        noise = {torch.float32: 3e-7, torch.float64: 1e-13}.get(centrality.dtype, 0.0)
    order = (-scores).argsort()
    if graph.batch is not None:
        graph_of = view(graph.batch)
        order = order[graph_of[order].argsort(stable=True)]
    ranked = scores[order]
    slack = noise * abs(ranked) if floor is None else (noise * abs(scores) + floor)[order]
    drops = ranked[:-1] - ranked[1:] > slack[1:]
    if graph.batch is not None:
        drops |= graph_of[:-1] != graph_of[1:]
    return sort_runs(order, drops)


def _search_links(graph: Graph, adj: Tensor, edge_length: Tensor | None, direction: str) -> Csr:
    """The links that lead from a centre towards its members, weighted by float64 lengths."""
    links = graph.outgoing
    if edge_length is not None:
        links = _given_lengths(adj, edge_length, graph.num_nodes)
    elif links.weight is not None:
        links = links.with_weight(links.weight.detach().double())
        if not (linked := links.values(torch.float64) > 0).all():
            links = links.select(linked)
    # So far the weights are strengths, and the stronger of two opposite links is the shorter.
    if direction != "in" and not links.is_symmetric:
        links = links.transposed if direction == "out" else links.maximum(links.transposed)
    return links if links.weight is None else links.with_weight(1 / links.weight)


def _given_lengths(adj: Tensor, edge_length: Tensor, num_nodes: int) -> Csr:
    """1 / length, where the shortest of repeated links counts."""
    check_same_device(adj=adj, edge_length=edge_length)
    row, col = to_links(adj, None, num_nodes)[0]
    length = checked_weights(edge_length.detach(), len(row), "edge_length").double()
    if not length.all():
        raise ValueError("edge_length must be positive, but holds 0")
    ptr, col, origin = csr_build.sort_entries(row, col, (num_nodes, num_nodes), track=True)
    strength = 1 / (length if origin is None else length[origin])
    ptr, col, slot = csr_build.merge_repeats(ptr, col)
    if slot is not None:
        strength = strength.new_zeros(len(col)).scatter_reduce(0, slot, strength, "amax")
    return Csr(ptr, col, strength, num_nodes)
