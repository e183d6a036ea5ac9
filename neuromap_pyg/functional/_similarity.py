"""How alike the neighbourhoods of two nodes are."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device, checked_pairs
from neuromap_pyg._graph.convert import to_graph, to_links
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.per_graph import scaled_near_one
from neuromap_pyg._kernels.neighborhoods import pair_score as formulas
from neuromap_pyg._kernels.neighborhoods.common_neighbors import common_neighbors
from neuromap_pyg._kernels.runtime.arrays import Array, as_tensor, namespace, row_lengths, view
from neuromap_pyg._kernels.sparse.csr import Csr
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
    size: Array


@torch.compiler.disable
def similarity(
    adj: Tensor | Graph,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    metric: str = "jaccard",
    pairs: Tensor | None = None,
    neighbors: str = "all",
) -> Tensor:
    """One score per column of `pairs` [2, P], or else of `edge_index`, in the order given.

    N(u) is a set without u. With I = |N(u) ∩ N(v)| and sizes d, and 0 for a zero denominator:

    - "jaccard": I / (dᵤ + dᵥ − I); "overlap": I / min(dᵤ, dᵥ); "sorensen": 2I / (dᵤ + dᵥ);
      "cosine": I / √(dᵤ dᵥ); "common_neighbors": I.
    - "adamic_adar" (Adamic and Adar, 2003) and "resource_allocation" (Zhou, Lü and Zhang, 2009):
      Σ 1 / ln dₖ and Σ 1 / dₖ over the shared k. They take no weights.

    With weights, I = Σₖ min(wᵤₖ, wᵥₖ) and d is the strength; "cosine" is that of the two rows.
    The scores are outside autograd. A matrix's entries are scored row by row.

    Args:
        neighbors: Follow links "out", "in", or "all" ways, where the larger weight counts.
    """
    scores, dtype, _ = score_pairs(adj, edge_weight, num_nodes, metric, pairs, neighbors)
    return as_tensor(scores, dtype)


def score_pairs(
    adj: Tensor | Graph,
    edge_weight: Tensor | None,
    num_nodes: int | None,
    metric: str,
    pairs: Tensor | None,
    neighbors: str,
) -> tuple[Array, torch.dtype, Array]:
    """`similarity` in float64, the type that it is rounded to, and the pairs scored."""
    check_metric(metric, neighbors, weighted=edge_weight is not None)
    if pairs is None:
        links = to_links(adj, edge_weight, num_nodes)
        graph, ends = Graph.from_links(links), view(links.edge_index)
    else:
        graph = to_graph(adj, edge_weight, num_nodes)
        check_same_device(adj=graph.outgoing.ptr, pairs=pairs)
        ends = view(checked_pairs(pairs, graph.num_nodes, "pairs")[0])
    sets = neighborhoods(graph, has_weights(adj, edge_weight), metric, neighbors)
    shared = common_neighbors(sets.matrix, ends, sets.multiply)
    if sets.formula == formulas.SUM:
        return shared, graph.dtype, ends
    return formulas.score_all(sets.formula, shared, sets.size, ends), graph.dtype, ends


def check_metric(metric: str, neighbors: str, weighted: bool) -> None:
    check_choice("metric", metric, METRICS)
    check_choice("neighbors", neighbors, DIRECTIONS)
    if weighted and metric in _UNWEIGHTED:
        raise ValueError(f"{metric} has no weighted form; leave the weights out")


def has_weights(adj: Tensor | Graph, edge_weight: Tensor | None) -> bool:
    """Whether weights were given, as opposed to counted from repeated links."""
    if edge_weight is not None or isinstance(adj, Graph):
        return True
    return adj.dtype.is_floating_point or adj.layout is not torch.strided


def neighborhoods(graph: Graph, weighted: bool, metric: str, neighbors: str) -> Neighborhoods:
    matrix = neighbor_sets(graph, weighted and metric not in _UNWEIGHTED, neighbors)
    multiply = metric == "cosine"
    if multiply and graph.dtype == torch.float64:
        matrix = scaled_near_one(matrix, matrix.rows())
    if matrix.weight is None:
        size = row_lengths(matrix)
    else:
        size = view((matrix.with_weight(matrix.weight**2) if multiply else matrix).row_sums())
    if metric in _UNWEIGHTED:
        cost = namespace(size).log(size + (size == 0)) if metric == "adamic_adar" else size
        worth = (cost > 0) / (cost + (cost == 0))
        matrix = matrix.with_weight(as_tensor(worth[view(matrix.col)]))
    return Neighborhoods(matrix, multiply, METRICS[metric], size)


def neighbor_sets(graph: Graph, weighted: bool, neighbors: str) -> Csr:
    """Row u is N(u), with float64 weights or none."""
    links = graph.outgoing
    if links.weight is not None:
        links = links.with_weight(links.weight.detach().double() if weighted else None)
    links = links.without_diagonal()
    if neighbors == "out" or links.is_symmetric:
        return links
    return links.transposed if neighbors == "in" else links.maximum(links.transposed)
