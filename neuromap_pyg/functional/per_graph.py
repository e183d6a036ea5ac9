"""Reductions over each graph of a batch, for NumPy arrays and tensors alike."""

import numpy as np

from neuromap_pyg._kernels.arrays import Array, reduce_segments
from neuromap_pyg._kernels.threads import kernel
from neuromap_pyg.functional.graph import Graph


def node_bounds(graph: Graph) -> np.ndarray:
    """`graph.node_ptr` of a CPU graph, as an array."""
    return np.array((0, graph.num_nodes)) if graph.batch is None else graph.node_ptr.numpy()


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


def divide(values: Array, by: Array) -> Array:
    """`values / by`, for `values` that are 0 wherever `by` is."""
    return values / (by + (by == 0))
