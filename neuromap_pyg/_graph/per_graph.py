"""Scale values within each graph of a batch."""

from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr


def graph_max(graph: Graph, values: Tensor) -> Tensor:
    """For each node, the largest of `values` [N] in its graph."""
    return _group_max(values, graph.batch)


def scaled_near_one(matrix: Csr, group: Tensor | None) -> Csr:
    """`matrix` with the largest weight of each `group` [entries] in [1, 2), outside autograd.

    Squares of float64 weights may overflow or vanish. Dividing by a power of two rounds nothing.
    """
    if matrix.weight is None:
        return matrix
    weight = matrix.weight.detach()
    largest = _group_max(weight, group)
    largest = largest + (largest == 0)
    unit = largest / (2 * largest.frexp().mantissa)
    return matrix.with_weight(weight / unit)


def divide(values: Tensor, by: Tensor) -> Tensor:
    """`values / by`, for `values` that are 0 wherever `by` is."""
    return values / (by + (by == 0))


def _group_max(values: Tensor, group: Tensor | None) -> Tensor:
    if len(values) == 0:
        return values
    if group is None:
        return values.max()
    largest = values.new_zeros(int(group.max()) + 1)
    return largest.scatter_reduce(0, group, values, "amax", include_self=False)[group]
