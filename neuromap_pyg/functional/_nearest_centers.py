"""Pick the most central nodes, and find the nearest of them for every other node."""

from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_weights
from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._graph.per_graph import graph_max
from neuromap_pyg._kernels.neighborhoods.nearest_sources import (
    first_to_reach,
    group_by_source,
    nearest_sources,
)
from neuromap_pyg._kernels.runtime.arrays import check_fits
from neuromap_pyg._kernels.sparse import csr_build
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.functional._centrality import DIRECTIONS, MEASURES, check_choice

_TOLERANCE = 1e-12  # of the centrality, far below what counts as a tie
_BYTES_PER_LABEL = 64
_REVERSED = {"out": "in", "in": "out", "all": "all"}


class Memberships(NamedTuple):
    center_index: Tensor  #: int64 [M], ascending
    hyperedge_index: Tensor  #: int64 [2, I]: node, hyperedge; sorted by hyperedge, then node
    distance: Tensor  #: [I], from the node to the centre; 0 for the centre itself


@torch.compiler.disable
def nearest_centers(
    adj: GraphLike,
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
    """The hyperedges of the `centrality lifting <https://arxiv.org/abs/2409.05211>`__.

    One search finds all distances, in O(num_nearest · E · log N) time.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        batch: The graph of each node [N].
        ratio: The best ⌊ratio · (N − 1)⌋ + 1 nodes of each graph are centres.
        num_nearest: How many centres every other node joins.
        centrality: A measure of `centrality`, or scores [N].
        cover: While some node reaches no centre, make the best such node one.
        direction: Paths follow the links "out" of a node to the centre, "in" from it, or "all".
        edge_length: Positive lengths [E], in place of 1 / weight.

    Returns:
        The named tuple of `center_index` [M], ascending; `hyperedge_index` [2, I], sorted by
        hyperedge and then node; and each incidence's `distance` [I] to its centre.

    Example:
        >>> import torch
        >>> result = nearest_centers(torch.tensor([[0, 1], [1, 2]]))
        >>> result.center_index, result.distance
        (tensor([2]), tensor([2., 1., 0.]))
    """
    check_lifting(ratio, num_nearest, direction)
    links = to_links(adj, edge_weight, num_nodes, batch)
    return find_memberships(links, ratio, num_nearest, centrality, cover, direction, edge_length)


def find_memberships(
    links: Links,
    ratio: float,
    num_nearest: int,
    centrality: str | Tensor,
    cover: bool,
    direction: str,
    edge_length: Tensor | None,
) -> Memberships:
    """`nearest_centers` of checked links."""
    graph = Graph.from_links(links).detach()
    order = _best_first(graph, centrality)
    strengths = graph.outgoing if edge_length is None else _given_lengths(links, edge_length)
    # The search runs from the centres, and the stronger of two opposite links is the shorter.
    steps = strengths.without_zeros().following(_REVERSED[direction])
    if steps.weight is not None:
        steps = steps.with_weight(1 / steps.weight.double())

    chosen = first_to_reach(steps, order) if cover else order < 0
    centers = chosen.index_fill_(0, _top_nodes(graph, order, ratio), True).nonzero().flatten()
    most = len(centers)
    if graph.batch is not None and most:
        most = int(graph.batch[centers].bincount().max())
    count = max(min(int(num_nearest), most), 1)
    size = graph.num_nodes * count
    check_fits(size * _BYTES_PER_LABEL, graph.device, f"{size:,} incidences", "lower num_nearest")

    index, distance = group_by_source(*nearest_sources(steps, centers, count))
    dtype = graph.dtype if edge_length is None else edge_length.dtype
    return Memberships(centers, index, distance if dtype == torch.float64 else distance.float())


def check_lifting(ratio: float, num_nearest: int, direction: str) -> None:
    if not 0 <= ratio <= 1:
        raise ValueError(f"ratio must lie between 0 and 1, not {ratio}")
    if not (isinstance(num_nearest, (int, Integral)) and num_nearest > 0):
        raise ValueError(f"num_nearest must be a positive integer, not {num_nearest!r}")
    check_choice("direction", direction, DIRECTIONS)


def _top_nodes(graph: Graph, order: Tensor, ratio: float) -> Tensor:
    ratio *= 1 + 1e-12  # 0.29 · 100 is 28.999…
    if graph.batch is None:
        return order[: int(ratio * (graph.num_nodes - 1)) + 1]
    # `order` keeps each graph's nodes together.
    place = torch.arange(graph.num_nodes, device=graph.device) - graph.node_ptr[graph.batch]
    size = graph.node_ptr.diff().double()[graph.batch]
    return order[place <= ratio * (size - 1)]


def _best_first(graph: Graph, centrality: str | Tensor) -> Tensor:
    """Nodes by graph, then falling score, then id. Scores equal but for noise are ties."""
    if isinstance(centrality, str):
        check_choice("centrality", centrality, MEASURES)
        scores = MEASURES[centrality](graph, _TOLERANCE)
        slack = 1e-9 * scores
        if centrality in ("hub", "authority", "eigenvector"):  # their zeros are noisy too
            slack += 1e-11 * graph_max(graph, scores)
    else:
        check_same_device(adj=graph.outgoing.ptr, centrality=centrality)
        if centrality.shape not in ((graph.num_nodes,), (graph.num_nodes, 1)):
            raise ValueError(
                f"centrality must have shape ({graph.num_nodes},), not {tuple(centrality.shape)}"
            )
        if not centrality.isfinite().all():
            raise ValueError("centrality must be finite, but holds NaN or infinity")
        scores = centrality.detach().double().flatten()
        noise = {torch.float32: 3e-7, torch.float64: 1e-13}.get(centrality.dtype, 0.0)
        slack = noise * scores.abs()
    order = scores.argsort(descending=True)
    if graph.batch is not None:
        order = order[graph.batch[order].argsort(stable=True)]
    ranked = scores.take(order)
    drops = ranked.roll(1) - ranked > slack.take(order)
    if graph.batch is not None:
        drops |= graph.batch.roll(1) != graph.batch
    return order.take(order.add(drops.cumsum(0), alpha=graph.num_nodes).argsort())


def _given_lengths(links: Links, edge_length: Tensor) -> Csr:
    """1 / length, where the shortest of repeated links counts."""
    check_same_device(adj=links.edge_index, edge_length=edge_length)
    (row, col), num_nodes = links.edge_index, links.num_nodes
    length = checked_weights(edge_length.detach(), len(row), "edge_length").double()
    if not length.all():
        raise ValueError("edge_length must be positive, but holds 0")
    ptr, col, origin = csr_build.sort_entries(row, col, (num_nodes, num_nodes), track=True)
    strength = 1 / length[origin]
    ptr, col, slot = csr_build.merge_repeats(ptr, col)
    if slot is not None:
        strength = strength.new_zeros(len(col)).scatter_reduce(0, slot, strength, "amax")
    return Csr(ptr, col, strength, num_nodes)
