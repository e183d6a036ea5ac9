"""How well two covers agree: sets of communities that may overlap."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse
import torch

from neuromap_pyg.metrics._information import entropy_terms
from neuromap_pyg.metrics._labels import (
    are_sets,
    cluster_ids,
    labels_in_node_order,
    memberships_of_sets,
    shared_nodes,
    to_csr,
    to_numpy,
)


def overlapping_nmi(first: Any, second: Any) -> float:
    """NMI of two covers (`McDaid, Greene and Hurley, 2011 <https://arxiv.org/abs/1110.2515>`__).

    Args:
        first, second: A cover, as labels [N]; a boolean or sparse matrix [N, K], such as
            `assignments > 0.3`; community ids [N, M] padded with −1, as `lfr_graph` gives; or a
            list of sets of nodes.

    Returns:
        `½ (H(X) − H(X|Y) + H(Y) − H(Y|X)) / max(H(X), H(Y))`, where each community is explained
        by its best match in the other cover. On partitions it differs from `nmi`.

    Example:
        >>> round(overlapping_nmi([[0, -1], [0, -1], [0, 1], [1, -1]], [0, 0, 1, 1]), 3)
        0.656
    """
    nodes = shared_nodes(first, second)
    x, y = _cover(first, nodes), _cover(second, nodes)
    if x.shape[0] != y.shape[0]:
        raise ValueError(f"the covers must be of the same nodes, not {x.shape[0]} and {y.shape[0]}")
    labelled = (np.diff(x.indptr) > 0) & (np.diff(y.indptr) > 0)
    if not labelled.any():
        raise ValueError("no node has a community in both covers")
    x, y = x[labelled], y[labelled]
    (entropy_x, left_x), (entropy_y, left_y) = _unexplained(x, y), _unexplained(y, x)
    if max(entropy_x, entropy_y) == 0:
        return 1.0
    return (entropy_x - left_x + entropy_y - left_y) / 2 / max(entropy_x, entropy_y)


def _unexplained(x: Any, y: Any) -> tuple[float, float]:
    """H(X) and H(X|Y) of two membership matrices."""
    n, size_x, size_y = x.shape[0], x.sum(0), y.sum(0)
    # A disjoint pair can count as a match only where the two hold over half of the nodes.
    large_x, large_y = np.flatnonzero(4 * size_x > n), np.flatnonzero(4 * size_y > n)
    shared = (x.T @ y).tocsr()
    blocks = (large_x, np.arange(len(size_y))), (np.arange(len(size_x)), large_y)
    cells = shared.tocoo()
    pairs = [(cells.row, cells.col, cells.data)]
    for rows, cols in blocks:
        counts = shared[rows][:, cols].toarray().ravel()
        pairs.append((rows.repeat(len(cols)), np.tile(cols, len(rows)), counts))
    row, col, both = map(np.concatenate, zip(*pairs, strict=True))

    agree = entropy_terms(both, n) + entropy_terms(n - size_x[row] - size_y[col] + both, n)
    differ = entropy_terms(size_x[row] - both, n) + entropy_terms(size_y[col] - both, n)
    entropy_x = entropy_terms(size_x, n) + entropy_terms(n - size_x, n)
    entropy_y = entropy_terms(size_y, n) + entropy_terms(n - size_y, n)
    left, match = entropy_x.copy(), agree >= differ
    np.minimum.at(left, row[match], (agree + differ - entropy_y[col])[match])
    return float(entropy_x.sum()), float(left.sum())


def _cover(cover: Any, nodes: Sequence[Any] | None) -> Any:
    """Any form of a cover as a 0/1 `csr_array` [N, K]."""
    if nodes is not None and are_sets(cover):
        return to_csr(memberships_of_sets(cover, nodes, "a cover"))
    cover = labels_in_node_order(cover, nodes, "labels")
    is_sparse = getattr(cover, "layout", torch.strided) != torch.strided
    if not (is_sparse or scipy.sparse.issparse(cover)):
        cover = to_numpy(cover)
        if cover.ndim == 1 or cover.dtype.kind in "iu":
            ids = cluster_ids(cover.ravel()).reshape(len(cover), -1)
            if ids.shape[1] > 1 and np.isin(cover, [0, 1]).all():
                raise ValueError("0 and 1 would be read as ids: pass memberships as booleans")
            node, column = np.nonzero(ids >= 0)
            shape = len(ids), ids.max(initial=0) + 1
            cover = scipy.sparse.coo_array((np.ones(len(node)), (node, ids[node, column])), shape)
    matrix = to_csr(cover)
    if (matrix.data != 1).any():
        raise ValueError(
            "a node is in a community once or not at all: pass a membership matrix as booleans, "
            "such as assignments > 0.3, and pad lists of community ids with -1"
        )
    return matrix
