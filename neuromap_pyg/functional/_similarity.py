"""How alike the neighbourhoods of two nodes are."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_pairs
from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._graph.per_graph import scaled_near_one
from neuromap_pyg._kernels.neighborhoods import pair_score as formulas
from neuromap_pyg._kernels.neighborhoods.common_neighbors import common_neighbors
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import reciprocal
from neuromap_pyg.functional._centrality import DIRECTIONS, check_choice

METRICS = {
    "jaccard": formulas.JACCARD,
    "overlap": formulas.OVERLAP,
    "sorensen": formulas.SORENSEN,
    "cosine": formulas.COSINE,
    "common_neighbors": formulas.SUM,
    "adamic_adar": formulas.SUM,
    "resource_allocation": formulas.SUM,
}
_UNWEIGHTED = ("adamic_adar", "resource_allocation")


class Neighborhoods(NamedTuple):
    """A metric's inputs: row u of `matrix` is N(u), weighted by what each member contributes."""

    matrix: Csr
    multiply: bool  #: whether a shared member counts the product of its weights, or their minimum
    formula: int
    size: Tensor


@torch.compiler.disable
def similarity(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    metric: str = "jaccard",
    pairs: Tensor | None = None,
    neighbors: str = "all",
) -> Tensor:
    """How alike the neighbourhoods of two nodes are, outside autograd.

    N(u) is a set without u. With `I = |N(u) ∩ N(v)|` and sizes d, and 0 for a zero denominator:

    - "jaccard": I / (dᵤ + dᵥ − I); "overlap": I / min(dᵤ, dᵥ); "sorensen": 2I / (dᵤ + dᵥ);
      "cosine": I / √(dᵤ dᵥ); "common_neighbors": I.
    - "adamic_adar" and `"resource_allocation" <https://arxiv.org/abs/0901.0553>`__: Σ 1 / ln dₖ
      and Σ 1 / dₖ over the shared k. They refuse `edge_weight`, and ignore a graph's own weights.

    With weights, I = Σₖ min(wᵤₖ, wᵥₖ) and d is the strength; "cosine" is that of the two rows.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        metric: One of those above.
        pairs: The nodes to compare [2, P]. By default the links as given, a matrix's row by row.
        neighbors: Follow links "out", "in", or "all" ways, where the larger weight counts.

    Returns:
        One score per pair [P].

    Example:
        >>> import torch
        >>> similarity(torch.tensor([[0, 0, 1, 2], [1, 2, 2, 3]]))
        tensor([0.3333, 0.2500, 0.2500, 0.0000])
    """
    check_metric(metric, neighbors, weighted=edge_weight is not None)
    links = to_links(adj, edge_weight, num_nodes)
    if pairs is not None:
        check_same_device(adj=links.edge_index, pairs=pairs)
        pairs = checked_pairs(pairs, links.num_nodes, "pairs")[0]
    return score_pairs(links, metric, neighbors, pairs).to(score_dtype(links))


def score_pairs(links: Links, metric: str, neighbors: str, pairs: Tensor | None = None) -> Tensor:
    """`similarity` in float64."""
    pairs = links.edge_index if pairs is None else pairs
    sets = neighborhoods(links, metric, neighbors)
    shared = common_neighbors(sets.matrix, pairs, sets.multiply)
    return formulas.score_all(sets.formula, shared, sets.size, pairs)


def score_dtype(links: Links) -> torch.dtype:
    return torch.float32 if links.weight is None else links.weight.dtype


def check_metric(metric: str, neighbors: str, weighted: bool) -> None:
    check_choice("metric", metric, METRICS)
    check_choice("neighbors", neighbors, DIRECTIONS)
    if weighted and metric in _UNWEIGHTED:
        raise ValueError(f"{metric} has no weighted form; leave the weights out")


def neighborhoods(links: Links, metric: str, neighbors: str) -> Neighborhoods:
    weighted = links.weight is not None and metric not in _UNWEIGHTED
    matrix = neighbor_sets(links, weighted, neighbors)
    multiply = metric == "cosine"
    if multiply and score_dtype(links) == torch.float64:
        matrix = scaled_near_one(matrix, matrix.rows())
    terms = matrix
    if multiply and matrix.weight is not None:
        terms = matrix.with_weight(matrix.weight**2)
    size = terms.row_sums()
    if metric in _UNWEIGHTED:
        worth = reciprocal(size.log() if metric == "adamic_adar" else size)
        matrix = matrix.with_weight(worth.index_select(0, matrix.col))
    return Neighborhoods(matrix, multiply, METRICS[metric], size)


def neighbor_sets(links: Links, weighted: bool, neighbors: str) -> Csr:
    """Row u is N(u), with float64 weights or none."""
    matrix = Graph.from_links(links).detach().outgoing
    if matrix.weight is not None:
        matrix = matrix.with_weight(matrix.weight.double() if weighted else None)
    return matrix.without_diagonal().following(neighbors)
