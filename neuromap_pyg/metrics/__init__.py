"""Scores of a partition: against known classes, and against the graph.

Labels are tensors, arrays or lists [N]. Nodes labelled −1 (or NaN) are unlabelled: they are left
out, with their links. Every score is a Python float.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from neuromap_pyg._graph.convert import to_graph, to_single_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional import _map_equation as map_equation
from neuromap_pyg.functional._flow import compute_flow
from neuromap_pyg.metrics._expected_information import expected_information
from neuromap_pyg.metrics._matching import heaviest_matching

__all__ = [
    "accuracy",
    "ami",
    "ari",
    "codelength",
    "conductance",
    "evaluate",
    "modularity",
    "nmi",
    "overlapping_nmi",
]


def ami(y_true: Any, y_pred: Any) -> float:
    """Adjusted mutual information, `(I − E[I]) / (½ (H₁ + H₂) − E[I])` (Vinh, Epps, Bailey, 2010).

    1 for equal partitions and about 0 for independent ones, whatever their numbers of clusters.
    """
    return _Table(y_true, y_pred).ami()


def nmi(y_true: Any, y_pred: Any) -> float:
    """Normalised mutual information, `2 I / (H₁ + H₂)`. It favours many clusters; `ami` doesn't."""
    return _Table(y_true, y_pred).nmi()


def ari(y_true: Any, y_pred: Any) -> float:
    """Adjusted Rand index: agreement on pairs of nodes, beyond chance (Hubert, Arabie, 1985)."""
    return _Table(y_true, y_pred).ari()


def accuracy(y_true: Any, y_pred: Any) -> float:
    """The share of nodes that are right under the best one-to-one match of clusters to classes."""
    return _Table(y_true, y_pred).accuracy()


def modularity(
    adj: Any, labels: Any, edge_weight: Tensor | None = None, *, resolution: float = 1.0
) -> float:
    """`Σ_m (w_mm / w − resolution · out_m · in_m / w²)` with `w = ΣA` (Leicht, Newman, 2008).

    For a symmetric `A` this is Newman's modularity. `adj` is a graph in any form that a clusterer
    takes. A graph without edges scores 0.
    """
    return _Cuts(*_labelled_graph(adj, labels, edge_weight)).modularity(resolution)


def conductance(adj: Any, labels: Any, edge_weight: Tensor | None = None) -> float:
    """The mean over clusters of `cut_m / min(vol_m, vol − vol_m)`; lower is better.

    Direction is ignored. Clusters without links are skipped, and a single cluster scores 0.
    """
    return _Cuts(*_labelled_graph(adj, labels, edge_weight)).conductance()


def codelength(adj: Any, labels: Any, edge_weight: Tensor | None = None, **flow: Any) -> float:
    """The two-level map equation in bits, in float64; `flow` holds `compute_flow`'s keywords."""
    graph, clusters = _labelled_graph(adj, labels, edge_weight)
    with torch.no_grad():
        return float(map_equation.codelength(compute_flow(graph, **flow).double(), clusters))


def evaluate(data: Any, labels: Any, **flow: Any) -> dict[str, float]:
    """Every score of `labels` on a graph. Those that need classes are NaN without `data.y` [N]."""
    scores = dict.fromkeys(["ami", "nmi", "ari", "accuracy"], math.nan)
    y = getattr(data, "y", None)
    if y is not None and len(y) == y.numel() == len(labels) and (_cluster_ids(y) >= 0).any():
        table = _Table(y, labels)
        scores = {name: getattr(table, name)() for name in scores}
    graph, clusters = _labelled_graph(data, labels, None)
    cuts = _Cuts(graph, clusters)
    return scores | {
        "modularity": cuts.modularity(1.0),
        "conductance": cuts.conductance(),
        "codelength": codelength(graph, clusters, **flow),
        "num_clusters": len(cuts.inside),
    }


def _cluster_ids(labels: Any) -> np.ndarray:
    """Labels as int64 ids 0..k−1 without gaps, and −1 for unlabelled nodes."""
    values = np.asarray(labels.detach().cpu() if isinstance(labels, Tensor) else labels)
    if values.ndim == 2 and values.shape[1] == 1:  # as OGB stores classes
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"labels must have shape [N], not {values.shape}; of soft assignments, take the argmax"
        )
    if values.dtype.kind not in "iufb":
        return np.unique(values, return_inverse=True)[1]
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
        if not (np.isfinite(values) & (values == np.floor(values))).all():
            raise ValueError("labels must be whole numbers, but some have a fraction")
    values = values.astype(np.int64, copy=False)
    if values.min(initial=0) < -1:
        raise ValueError(f"labels must be 0 or more, or -1 for none, but hold {values.min()}")
    if values.max(initial=0) > 4 * len(values):
        return np.unique(np.append(values, -1), return_inverse=True)[1][:-1] - 1
    used = np.zeros(values.max(initial=0) + 2, bool)
    used[values] = True
    ids = used.cumsum() - 1
    ids[-1] = -1
    return ids[values]


class _Table:
    """The non-zero cells of the contingency table of two partitions."""

    def __init__(self, y_true: Any, y_pred: Any) -> None:
        a, b = _cluster_ids(y_true), _cluster_ids(y_pred)
        if len(a) != len(b):
            raise ValueError(f"the partitions must label the same nodes, not {len(a)} and {len(b)}")
        labelled = (a >= 0) & (b >= 0)
        if not labelled.any():
            raise ValueError("no node is labelled in both partitions")
        if not labelled.all():
            a, b = _cluster_ids(a[labelled]), _cluster_ids(b[labelled])
        self.n, self.sizes = len(a), (np.bincount(a), np.bincount(b))
        width = len(self.sizes[1])
        keys, self.cells = np.unique(a * width + b, return_counts=True)
        self.row, self.col = np.divmod(keys, width)
        self.equal = len(keys) == len(self.sizes[0]) == width

    @cached_property
    def _information(self) -> tuple[float, float]:
        """The mutual information and the mean of the two entropies."""
        first, second, joint = (_surprise(c, self.n).sum() for c in (*self.sizes, self.cells))
        return max(first + second - joint, 0.0), (first + second) / 2

    def nmi(self) -> float:
        shared, entropy = self._information
        return 1.0 if self.equal else float(shared / entropy)

    def ami(self) -> float:
        if self.equal:
            return 1.0
        shared, entropy = self._information
        first, second = (np.unique(sizes, return_counts=True) for sizes in self.sizes)
        chance = expected_information(*first, *second, self.n)
        return float((shared - chance) / (entropy - chance))

    def ari(self) -> float:
        if self.equal:
            return 1.0
        first, second, both = (int(c @ (c - 1)) for c in (*self.sizes, self.cells))
        pairs = self.n * (self.n - 1)
        return 2 * (both * pairs - first * second) / ((first + second) * pairs - 2 * first * second)

    def accuracy(self) -> float:
        height, width = map(len, self.sizes)
        ptr = np.searchsorted(self.row, np.arange(height + 1))
        return heaviest_matching(ptr, self.col, self.cells, width) / self.n


def _surprise(count: np.ndarray, n: int) -> np.ndarray:
    """`−p ln p` for `p = count / n`."""
    return count / n * np.log(n / np.maximum(count, 1))


def _labelled_graph(adj: Any, labels: Any, edge_weight: Tensor | None) -> tuple[Graph, Tensor]:
    """The graph among the labelled nodes, and their clusters on its device."""
    clusters = torch.from_numpy(_cluster_ids(labels))
    if isinstance(adj, Tensor | Graph) or edge_weight is not None:
        graph = to_graph(adj, edge_weight, len(clusters))
    else:
        graph = to_single_graph(adj)
    if graph.num_nodes != len(clusters):
        raise ValueError(f"the graph has {graph.num_nodes} nodes, but {len(clusters)} labels came")
    clusters = clusters.to(graph.device)
    labelled = clusters >= 0
    if labelled.all():
        return graph, clusters
    links = graph.outgoing
    edge_index = torch.stack([links.rows(), links.col.long()])
    kept = labelled[edge_index].all(0)
    weight = None if links.weight is None else links.weight[kept]
    new_id = labelled.cumsum(0) - 1
    return to_graph(new_id[edge_index[:, kept]], weight, int(labelled.sum())), clusters[labelled]


class _Cuts:
    """For each cluster, the weight of the links that start, end and stay in it."""

    def __init__(self, graph: Graph, clusters: Tensor) -> None:
        links, count = graph.outgoing, int(clusters.max()) + 1 if len(clusters) else 0
        clusters = clusters.int()
        weight = None if links.weight is None else links.weight.detach().double()
        source = clusters.repeat_interleave(links.ptr.diff(), output_size=links.num_entries)
        target = clusters.index_select(0, links.col)
        self.leaving = torch.bincount(clusters, links.row_sums().detach(), count)
        self.entering = torch.bincount(target, weight, count).double()
        target.masked_fill_(source != target, count)
        self.inside = torch.bincount(target, weight, count + 1)[:count].double()
        self.total = float(self.leaving.sum())

    def modularity(self, resolution: float) -> float:
        if self.total == 0:
            return 0.0
        expected = (self.leaving / self.total) @ (self.entering / self.total)
        return float(self.inside.sum() / self.total - resolution * expected)

    def conductance(self) -> float:
        volume = self.leaving + self.entering
        linked = volume > 0
        if linked.sum() < 2:
            return 0.0
        smaller = torch.minimum(volume, volume.sum() - volume)
        return float(((volume - 2 * self.inside) / smaller)[linked].clamp(0, 1).mean())


def overlapping_nmi(first: Any, second: Any) -> float:
    """Normalised mutual information of two covers (McDaid, Greene, Hurley, 2011).

    Each community is a binary variable, explained by its best match in the other cover:
    `½ (H(X) − H(X|Y) + H(Y) − H(Y|X)) / max(H(X), H(Y))`. On partitions it differs from `nmi`.

    A cover is one of: labels [N]; a boolean or sparse membership matrix [N, K], such as
    `assignments > 0.3`; or integer community ids [N, M] padded with −1, as `lfr_graph` gives.
    """
    x, y = _cover(first), _cover(second)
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

    agree = _surprise(both, n) + _surprise(n - size_x[row] - size_y[col] + both, n)
    differ = _surprise(size_x[row] - both, n) + _surprise(size_y[col] - both, n)
    entropy_x, entropy_y = (_surprise(s, n) + _surprise(n - s, n) for s in (size_x, size_y))
    left, match = entropy_x.copy(), agree >= differ
    np.minimum.at(left, row[match], (agree + differ - entropy_y[col])[match])
    return float(entropy_x.sum()), float(left.sum())


def _cover(cover: Any) -> Any:
    """Any form of a cover as a 0/1 `csr_array` [N, K]."""
    if isinstance(cover, Tensor):
        cover = cover.detach().cpu()
        if cover.layout != torch.strided:
            cover = cover.to_sparse_coo().coalesce()
            cover = scipy.sparse.coo_array((cover.values(), cover.indices().numpy()), cover.shape)
    if not scipy.sparse.issparse(cover):
        cover = np.asarray(cover)
        if cover.ndim == 1 or cover.dtype.kind in "iu":
            ids = _cluster_ids(cover.ravel()).reshape(len(cover), -1)
            node, column = np.nonzero(ids >= 0)
            shape = len(ids), ids.max(initial=0) + 1
            cover = scipy.sparse.coo_array((np.ones(len(node)), (node, ids[node, column])), shape)
    matrix = scipy.sparse.csr_array(cover, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    if (matrix.data != 1).any():
        raise ValueError(
            "a node is in a community once or not at all: pass a membership matrix as booleans, "
            "such as assignments > 0.3, and pad lists of community ids with -1"
        )
    return matrix
