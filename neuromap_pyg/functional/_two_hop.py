"""Pairs of nodes that share a neighbour: all of them, or the most similar."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.neighborhoods.two_hop import Search, partners
from neuromap_pyg._kernels.runtime.arrays import (
    Array,
    as_tensor,
    check_fits,
    memory_limit,
    namespace,
    row_lengths,
    view,
)
from neuromap_pyg._kernels.solvers.arnoldi import times
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.functional._similarity import (
    check_metric,
    has_weights,
    neighbor_sets,
    neighborhoods,
)

_BYTES_PER_PAIR = 64  # at the peak, while the pairs are sorted
_SAMPLED_ROWS = 128


class SimilarPairs(NamedTuple):
    pairs: Tensor  #: int64 [2, P], sorted, u < v
    scores: Tensor  #: [P]


@torch.compiler.disable
def two_hop_pairs(
    adj: Tensor | Graph, num_nodes: int | None = None, *, neighbors: str = "all"
) -> Tensor:
    """The pairs u < v that share a neighbour, linked or not, sorted: int64 [2, P].

    Raises:
        MemoryError: At once, if they cannot fit. `similar_pairs` never holds them all.
    """
    check_metric("common_neighbors", neighbors, weighted=False)
    graph = to_graph(adj, None, num_nodes)
    return _select(graph, False, "common_neighbors", neighbors, 0, 0.0, linked=True).pairs


@torch.compiler.disable
def similar_pairs(
    adj: Tensor | Graph,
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
        top_k: Keep a pair if it is among the `top_k` best of either node. Ties go to lower ids.
        threshold: Keep only scores of at least this.
        linked: Also consider pairs that have a link already, in either direction.

    Raises:
        MemoryError: At once, if the result cannot fit.
    """
    check_metric(metric, neighbors, weighted=edge_weight is not None)
    check_selection(top_k, threshold)
    graph, weighted = to_graph(adj, edge_weight, num_nodes), has_weights(adj, edge_weight)
    top_k = min(top_k or 0, graph.num_nodes)
    return _select(graph, weighted, metric, neighbors, int(top_k), float(threshold or 0), linked)


def check_selection(top_k: int | None, threshold: float | None) -> None:
    if top_k is not None and not (isinstance(top_k, Integral) and top_k > 0):
        raise ValueError(f"top_k must be a positive integer, not {top_k!r}")
    if threshold is not None and not threshold >= 0:
        raise ValueError(f"threshold must be a non-negative number, not {threshold!r}")


def _select(
    graph: Graph,
    weighted: bool,
    metric: str,
    neighbors: str,
    top_k: int,
    threshold: float,
    linked: bool,
) -> SimilarPairs:
    matrix, multiply, formula, size = neighborhoods(graph, weighted, metric, neighbors)
    plain = matrix.weight is None
    transposed = matrix if plain and neighbors == "all" else matrix.transposed
    excluded: Csr | None = None
    if not linked:
        excluded = matrix if neighbors == "all" else neighbor_sets(graph, False, "all")
    search = Search(matrix, transposed, multiply, formula, size, excluded, top_k, threshold)

    xp, fans = namespace(size), row_lengths(transposed)
    paths = xp.asarray(times(matrix if plain else matrix.with_weight(None), fans), dtype=xp.int64)
    _check_size(search, paths, graph.device)
    row, other, score = partners(search, xp.arange(len(size), device=size.device), paths)

    keys = xp.asarray(xp.minimum(row, other), dtype=xp.int64) << 32 | xp.maximum(row, other)
    order = keys.argsort()
    keys = keys[order]
    if top_k:  # two nodes may have picked each other
        first = xp.ones_like(keys, dtype=xp.bool)
        first[1:] = keys[1:] != keys[:-1]
        keys, order = keys[first], order[first]
    pairs = xp.empty((2, len(keys)), dtype=xp.int64, device=keys.device)
    pairs[0], pairs[1] = keys >> 32, keys & 0xFFFFFFFF
    return SimilarPairs(as_tensor(pairs), as_tensor(score[order], graph.dtype))


def _check_size(search: Search, paths: Array, device: torch.device) -> None:
    num_rows = len(paths)
    most = num_rows * search.top_k or int(paths.sum())
    if most * _BYTES_PER_PAIR <= memory_limit(device):
        return
    # Many paths may lead to one pair, or miss the threshold, so count on a sample of the rows.
    sample = np.random.default_rng(0).choice(num_rows, min(_SAMPLED_ROWS, num_rows), replace=False)
    rows = view(torch.from_numpy(sample).to(device))
    found = sum(len(partners(search, row, paths[row])[0]) for row in rows[:, None])
    expected = found * num_rows // len(rows)
    check_fits(
        expected * _BYTES_PER_PAIR,
        device,
        f"about {expected:,} two-hop pairs",
        "select fewer, with the top_k or threshold of similar_pairs or AddSimilarEdges",
    )
