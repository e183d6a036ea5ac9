"""Labels, memberships and other values of nodes, from the forms that users have."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data


def node_names(graph: Any) -> list[Any] | None:
    """A NetworkX graph's nodes or a `Data`'s `node_names`, in the order of the results."""
    if not isinstance(graph, Data):
        return list(graph) if hasattr(graph, "adjacency") else None
    has_names = "node_names" in graph and not isinstance(graph, Batch)  # a batch nests them
    return list(graph.node_names) if has_names else None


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
    both_keyed = hasattr(first, "keys") and hasattr(second, "keys")
    nodes = list(max(first, second, key=len).keys()) if both_keyed else None
    return in_node_order(first, nodes, "labels"), in_node_order(second, nodes, "labels")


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
    shape = tuple(np.shape(labels))
    if not shape or shape[1:] not in [(), (1,)]:  # OGB stores classes as [N, 1]
        raise ValueError(
            f"{name} must have shape [N], not {shape}; of soft assignments, take the argmax"
        )
    values = to_numpy(labels).ravel()
    if len(values) and isinstance(values[0], set | frozenset | list):
        raise ValueError(
            f"{name} must give each node's cluster, not each cluster's nodes; pass "
            "{node: index for index, nodes in enumerate(communities) for node in nodes}"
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
