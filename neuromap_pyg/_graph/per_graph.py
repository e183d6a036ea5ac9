"""Reductions over each graph of a batch, for NumPy arrays and tensors alike."""

import numpy as np
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.arrays import Array, reduce_segments
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.csr import Csr


def node_bounds(graph: Graph) -> np.ndarray:
    """`graph.node_ptr` of a CPU graph, as an array."""
    if graph.batch is not None:
        return graph.node_ptr.numpy()
    bounds = np.zeros(2, np.int64)  # np.array would search a tuple for its type and shape
    bounds[1] = graph.num_nodes
    return bounds


def over_graph(graph: Graph, values: Array, reduction: str = "sum") -> Array:
    """For each node, the "sum" or "max" of `values` [N] over its graph (a scalar for one graph)."""
    if len(values) == 0:
        return values
    if graph.batch is None:
        if reduction == "max":
            return values.max()
        return _total(values) if isinstance(values, np.ndarray) else values.sum()
    if isinstance(values, np.ndarray):
        return reduce_segments(values, node_bounds(graph), reduction)[graph.batch.numpy()]
    return reduce_segments(values, graph.node_ptr, reduction)[graph.batch]


@kernel(fastmath={"reassoc"})
def _total(values: np.ndarray) -> float:
    """`values.sum()`, without most of its fixed cost."""
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


def l1_normalised(graph: Graph, values: Array) -> Array:
    """The magnitudes of `values` [N], summing to 1 in each graph. An array may be overwritten."""
    if graph.batch is None and isinstance(values, np.ndarray):
        _l1_normalise(values)
        return values
    values = abs(values)
    return values / over_graph(graph, values)


@kernel
def _l1_normalise(values: np.ndarray) -> None:
    for index in range(len(values)):
        values[index] = abs(values[index])
    total = _total(values)
    for index in range(len(values)):
        values[index] /= total


def scaled_near_one(matrix: Csr, group: Tensor | None) -> Csr:
    """`matrix` with the largest weight of each `group` [entries] in [1, 2), outside autograd.

    Squares of float64 weights may overflow or vanish. Dividing by a power of two rounds nothing.
    """
    if matrix.weight is None or matrix.num_entries == 0:
        return matrix
    weight = matrix.weight.detach()
    if group is None:
        largest = weight.max()
    else:
        largest = weight.new_zeros(int(group.max()) + 1).scatter_reduce(0, group, weight, "amax")
    largest = largest + (largest == 0)
    unit = largest / (2 * largest.frexp().mantissa)
    return matrix.with_weight(weight / (unit if group is None else unit[group]))


def divide(values: Array, by: Array) -> Array:
    """`values / by`, for `values` that are 0 wherever `by` is."""
    return values / (by + (by == 0))
