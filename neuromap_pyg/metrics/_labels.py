"""Labels, memberships and other values of nodes, from the forms that users have."""

from collections.abc import Collection, Mapping, Sequence, Set, ValuesView
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from neuromap_pyg._graph.named import is_instance
from neuromap_pyg._graph.typed import is_by_type


def are_sets(labels: Any) -> bool:
    """Whether `labels` lists each cluster's nodes, as NetworkX returns communities."""
    is_listed = isinstance(labels, list | tuple | Set | ValuesView) and len(labels) > 0
    return is_listed and all(isinstance(cluster, Set) for cluster in labels)


def memberships_of_sets(
    clusters: Collection[Set[Any]], nodes: Sequence[Any], name: str
) -> scipy.sparse.csr_array:
    """[N, K], true where one of `nodes` is in one of the `clusters`."""
    place = {node: index for index, node in enumerate(nodes)}
    members = list(chain.from_iterable(clusters))
    if strangers := [node for node in members if node not in place]:
        raise ValueError(f"{name} holds {strangers[0]!r}, which is none of the nodes")
    row = np.array([place[node] for node in members], np.int64)
    column = np.arange(len(clusters)).repeat([len(cluster) for cluster in clusters])
    shape = len(nodes), len(clusters)
    return scipy.sparse.csr_array((np.ones(len(row), bool), (row, column)), shape)


def labels_in_node_order(
    labels: Any, nodes: Sequence[Any] | None, name: str, num_nodes: int | None = None
) -> Any:
    """`in_node_order`, or for sets of nodes each node's set; −1 where it is in none."""
    if is_instance(labels, "igraph", "Clustering"):
        return labels.membership
    if not are_sets(labels):
        return in_node_order(labels, nodes, name)
    if nodes is None:
        nodes = range(sum(map(len, labels)) if num_nodes is None else num_nodes)
    memberships = memberships_of_sets(labels, nodes, name)
    counts = np.diff(memberships.indptr)
    if counts.max(initial=0) > 1:
        raise ValueError(
            f"{name} holds the node {nodes[counts.argmax()]!r} in several sets; only "
            "overlapping_nmi takes communities that overlap"
        )
    ids = np.full(len(nodes), -1)
    ids[counts > 0] = memberships.indices
    return ids


def in_node_order(values: Any, nodes: Sequence[Any] | None, name: str) -> Any:
    """A dictionary's values for `nodes`, by default 0, 1, and so on. Other forms go by position."""
    if not hasattr(values, "keys"):
        return values
    nodes = range(len(values)) if nodes is None else nodes
    if isinstance(values, Mapping):
        if missing := [node for node in nodes if node not in values]:
            raise ValueError(f"{name} has no entry for the node {missing[0]!r}")
        return [values[node] for node in nodes]
    index, names = list(map(str, values.index)), list(map(str, nodes))  # files name nodes in text
    if index != names and set(index) == set(names):
        raise ValueError(
            f"the index of {name} holds the nodes in another order; pass {name}.to_dict() to go "
            f"by the index, or {name}.to_numpy() to go by position"
        )
    return values


def paired_by_node(first: Any, second: Any) -> tuple[Any, Any]:
    """Two labellings in one order of the nodes, where no graph gives one."""
    if is_by_type(first) and is_by_type(second):  # often only some types have classes
        return _of_shared_types(first, second)
    nodes = shared_nodes(first, second)
    first, second = (labels_in_node_order(labels, nodes, "labels") for labels in (first, second))
    return first, second


def _of_shared_types(first: Mapping[str, Any], second: Mapping[str, Any]) -> tuple[Any, Any]:
    kinds = [kind for kind in first if kind in second]
    if not kinds:
        raise ValueError(f"no node type is in both {list(first)} and {list(second)}")
    for kind in kinds:
        if len(first[kind]) != len(second[kind]):
            raise ValueError(f"labels must hold {len(first[kind])} rows for the node type {kind!r}")
    firsts, seconds = ([to_numpy(labels[kind]) for kind in kinds] for labels in (first, second))
    return np.concatenate(firsts), np.concatenate(seconds)


def shared_nodes(first: Any, second: Any) -> Sequence[Any] | None:
    """The nodes of two labellings; None where they go by position."""
    keyed = [labels for labels in (first, second) if hasattr(labels, "keys")]
    as_sets = [labels for labels in (first, second) if are_sets(labels)]
    if len(as_sets) == 2:
        return list(dict.fromkeys(chain(*first, *second)))
    if len(keyed) + len(as_sets) == 2:
        return list(max(keyed, key=len).keys())
    if not as_sets:
        return None
    by_position = second if are_sets(first) else first
    return range(np.shape(getattr(by_position, "membership", by_position))[0])


def to_numpy(values: Any) -> np.ndarray:
    if isinstance(values, Tensor):
        values = values.detach().cpu().to_dense()
        return (values.double() if values.is_floating_point() else values).numpy()
    array = np.asarray(values.tolist() if np.ma.isMaskedArray(values) else values)
    # Beside text, NumPy would make text of NaN and −1 too.
    return np.asarray(values, object) if array.dtype.kind == "U" else array


def to_csr(matrix: Any) -> scipy.sparse.csr_array:
    """A float64 copy of a matrix [N, K] without stored zeros. A sparse one is never made dense."""
    if isinstance(matrix, Tensor) and matrix.layout != torch.strided:
        entries = matrix.detach().cpu().to_sparse_coo().coalesce()
        parts = to_numpy(entries.values()), to_numpy(entries.indices())
        matrix = scipy.sparse.coo_array(parts, matrix.shape)
    matrix = matrix if scipy.sparse.issparse(matrix) else to_numpy(matrix)
    matrix = scipy.sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.eliminate_zeros()
    return matrix


def cluster_ids(labels: Any, name: str = "labels") -> np.ndarray:
    """Labels as int64 ids 0..k−1 without gaps, and −1 for unlabelled nodes."""
    is_nested = isinstance(labels, list) and any(isinstance(item, list) for item in labels[:1])
    if is_nested and max(map(np.size, labels)) > 1:
        raise ValueError(
            f"{name} must have shape [N], but holds lists; of each cluster's nodes pass "
            "[set(nodes) for nodes in communities], and of soft assignments the argmax"
        )
    shape = tuple(np.shape(labels))
    if not shape or shape[1:] not in [(), (1,)]:  # OGB stores classes as [N, 1]
        raise ValueError(
            f"{name} must have shape [N], not {shape}; of soft assignments, take the argmax"
        )
    values = to_numpy(labels).ravel()
    if len(values) and isinstance(values[0], set | frozenset | list):
        raise ValueError(
            f"{name} must give each node's cluster, or be a list of sets of nodes; pass "
            "[set(nodes) for nodes in communities]"
        )
    small_integers = values.dtype.kind == "i" and values.max(initial=0) <= 4 * len(values)
    if not small_integers or values.min(initial=0) < -1:
        values = _numbered(values, name)
    used = np.zeros(int(values.max(initial=0)) + 2, bool)  # the last place stands for −1
    used[values] = True
    ids = used.cumsum() - 1
    ids[-1] = -1
    return ids[values]


def _numbered(values: np.ndarray, name: str) -> np.ndarray:
    """An id below N for each different value; −1 for −1, NaN and None."""
    import pandas

    ids, different = pandas.factorize(values)
    for index, value in enumerate(different.tolist()):
        if isinstance(value, Real) and (value % 1 != 0 or value < -1):
            raise ValueError(f"{name} must be whole numbers from 0, or -1 for none, not {value}")
        if value == -1:
            ids[ids == index] = -1
    return ids
