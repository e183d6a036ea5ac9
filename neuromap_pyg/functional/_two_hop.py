"""Pairs of nodes that share a neighbour: all of them, or the most similar."""

from numbers import Integral
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg._graph.graph import Links
from neuromap_pyg._kernels.neighborhoods.two_hop import Search, partners
from neuromap_pyg._kernels.runtime.arrays import check_fits
from neuromap_pyg._kernels.runtime.resources import memory_limit
from neuromap_pyg._kernels.sparse.spmm import matvec
from neuromap_pyg.functional._similarity import (
    check_metric,
    neighbor_sets,
    neighborhoods,
    score_dtype,
)

_BYTES_PER_PAIR = 64  # at the peak, while the pairs are sorted
_SAMPLED_ROWS = 128


class SimilarPairs(NamedTuple):
    pairs: Tensor  #: int64 [2, P], sorted, u < v
    scores: Tensor  #: [P]


@torch.compiler.disable
def two_hop_pairs(
    adj: GraphLike, num_nodes: int | None = None, *, neighbors: str = "all"
) -> Tensor:
    """The pairs of nodes that share a neighbour, linked or not.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        num_nodes: N, where `adj` does not state it.
        neighbors: Follow links "out", "in" or "all" ways.

    Returns:
        The pairs u < v, sorted: int64 [2, P].

    Raises:
        MemoryError: At once, if they cannot fit. `similar_pairs` never holds them all.

    Example:
        >>> import torch
        >>> two_hop_pairs(torch.tensor([[0, 1, 2], [1, 2, 3]])).T.tolist()
        [[0, 2], [1, 3]]
    """
    check_metric("common_neighbors", neighbors, weighted=False)
    links = to_links(adj, None, num_nodes)._replace(weight=None)
    return select_pairs(links, "common_neighbors", neighbors, None, None, linked=True).pairs


@torch.compiler.disable
def similar_pairs(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    metric: str = "jaccard",
    top_k: int | None = None,
    threshold: float | None = None,
    neighbors: str = "all",
    linked: bool = False,
) -> SimilarPairs:
    """Two-hop pairs with a positive `similarity`, found without holding the others.

    Args:
        adj: A `Data`, a `Batch`, an `edge_index` [2, E], a matrix [N, N] or a NetworkX graph.
        edge_weight: Non-negative weights [E].
        num_nodes: N, where `adj` does not state it.
        metric: As in `similarity`.
        top_k: Keep a pair if it is among the `top_k` best of either node. Ties go to lower ids.
        threshold: Keep only scores of at least this.
        neighbors: Follow links "out", "in" or "all" ways.
        linked: Also consider pairs that have a link already, in either direction.

    Returns:
        The named tuple of the sorted `pairs` u < v [2, P] and their `scores` [P].

    Raises:
        MemoryError: At once, if the result cannot fit.

    Example:
        >>> import torch
        >>> pairs, scores = similar_pairs(torch.tensor([[0, 1, 2], [1, 2, 3]]), top_k=1)
        >>> pairs.T.tolist(), scores.tolist()
        ([[0, 2], [1, 3]], [0.5, 0.5])
    """
    check_metric(metric, neighbors, weighted=edge_weight is not None)
    check_selection(top_k, threshold)
    links = to_links(adj, edge_weight, num_nodes)
    return select_pairs(links, metric, neighbors, top_k, threshold, linked)


def check_selection(top_k: int | None, threshold: float | None) -> None:
    if top_k is not None and not (isinstance(top_k, Integral) and top_k > 0):
        raise ValueError(f"top_k must be a positive integer, not {top_k!r}")
    if threshold is not None and not threshold >= 0:
        raise ValueError(f"threshold must be a non-negative number, not {threshold!r}")


def select_pairs(
    links: Links,
    metric: str,
    neighbors: str,
    top_k: int | None,
    threshold: float | None,
    linked: bool,
) -> SimilarPairs:
    """`similar_pairs` of checked links."""
    top_k, threshold = int(min(top_k or 0, links.num_nodes)), float(threshold or 0)
    matrix, multiply, formula, size = neighborhoods(links, metric, neighbors)
    transposed = matrix if matrix.weight is None and neighbors == "all" else matrix.transposed
    excluded = None
    if not linked:
        excluded = matrix if neighbors == "all" else neighbor_sets(links, False, "all")
    search = Search(matrix, transposed, multiply, formula, size, excluded, top_k, threshold)

    paths = matvec(matrix.with_weight(None), transposed.ptr.diff().double()).long()
    _check_size(search, paths)
    row, other, score = partners(search, torch.arange(len(size), device=size.device), paths)

    keys, order = (row.minimum(other).long() << 32 | row.maximum(other)).sort()
    if top_k:  # two nodes may have picked each other
        keys, counts = keys.unique_consecutive(return_counts=True)
        order = order[counts.cumsum(0) - counts]
    pairs = torch.stack([keys >> 32, keys & 0xFFFFFFFF])
    return SimilarPairs(pairs, score[order].to(score_dtype(links)))


def _check_size(search: Search, paths: Tensor) -> None:
    num_rows, device = len(paths), paths.device
    most = num_rows * search.top_k or int(paths.sum())
    if most * _BYTES_PER_PAIR <= memory_limit(device):
        return
    # Many paths may lead to one pair, or miss the threshold, so count on a sample of the rows.
    generator = torch.Generator().manual_seed(0)
    rows = torch.randperm(num_rows, generator=generator)[:_SAMPLED_ROWS].to(device)
    found = sum(len(partners(search, row, paths[row])[0]) for row in rows[:, None])
    expected = found * num_rows // len(rows)
    check_fits(
        expected * _BYTES_PER_PAIR,
        device,
        f"about {expected:,} two-hop pairs",
        "select fewer, with the top_k or threshold of similar_pairs or AddSimilarEdges",
    )
