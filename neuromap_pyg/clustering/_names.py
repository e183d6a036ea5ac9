"""Results under the names that the user gave the nodes."""

from typing import Any

from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._graph.named import node_names
from neuromap_pyg._graph.typed import joined_by_type
from neuromap_pyg.metrics._labels import in_node_order


def by_name(data: GraphLike, values: Any) -> dict[Any, Any]:
    """Each node's label, or other result, under its name, in the order of the nodes.

    Args:
        data: The graph in any form. Nodes without names go by their ids, and those of a
            `HeteroData` by pairs of their type and their name.
        values: One for each node [N], such as `labels_`, or a row for each [N, K].

    Example:
        >>> import pandas
        >>> from neuromap_pyg.clustering import Leiden
        >>> table = pandas.DataFrame({"source": ["Ann", "Cy"], "target": ["Bob", "Di"]})
        >>> by_name(table, Leiden().fit_predict(table))
        {'Ann': 0, 'Bob': 0, 'Cy': 1, 'Di': 1}
    """
    own_names = node_names(data)
    values = in_node_order(joined_by_type(data, values, "values"), own_names, "values")
    values = values.to_dense() if isinstance(values, Tensor) else values
    names = own_names or range(len(values))
    if len(names) != len(values):
        raise ValueError(f"the graph has {len(names)} nodes, but {len(values)} values came")
    named = dict(zip(names, values.tolist() if hasattr(values, "tolist") else values, strict=True))
    if len(named) < len(names):
        raise ValueError("some nodes share a name; results are in the order of the nodes")
    return named
