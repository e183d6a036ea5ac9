"""The graphs of other libraries, whose nodes have names: NetworkX, igraph and pandas."""

import sys
from typing import Any

import numpy as np
from torch_geometric.data import Batch, Data, HeteroData

from neuromap_pyg._graph.direction import mirrored
from neuromap_pyg._graph.edge_table import listed_matrix, table_matrix, table_nodes
from neuromap_pyg._graph.typed import type_counts


def is_instance(value: Any, library: str, name: str) -> bool:
    """Imports nothing: whoever holds such an object has imported its library."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def named_matrix(graph: Any) -> Any:
    """A [N, N] for NumPy or SciPy, in the order of `node_names`."""
    if is_instance(graph, "pandas", "DataFrame"):
        return table_matrix(graph)
    if is_instance(graph, "igraph", "Graph"):
        return _igraph_matrix(graph)
    if is_instance(graph, "networkx", "Graph"):
        import networkx

        return networkx.to_scipy_sparse_array(graph) if len(graph) else np.empty((0, 0))
    raise TypeError(
        "expected a PyG Data, an edge_index or adjacency tensor, a SciPy matrix, a pandas table of "
        f"links, or a NetworkX or igraph graph, not {type(graph).__name__}; of a PyG data set, "
        "pass one graph: dataset[0]"
    )


def node_names(graph: Any) -> list[Any] | None:
    """The names that a graph gives its nodes, if any, in the order of the results."""
    if isinstance(graph, Data):
        if "node_names" not in graph and is_instance(graph.x, "pandas", "DataFrame"):
            return graph.x.index.tolist()
        has_names = "node_names" in graph and not isinstance(graph, Batch)  # a batch nests them
        return list(graph.node_names) if has_names else None
    if isinstance(graph, HeteroData):
        return _typed_names(graph)
    if is_instance(graph, "pandas", "DataFrame"):
        return table_nodes(graph)
    if is_instance(graph, "igraph", "Graph"):
        return graph.vs["name"] if graph.is_named() else None
    return list(graph) if is_instance(graph, "networkx", "Graph") else None


def _typed_names(data: HeteroData) -> list[tuple[str, Any]]:
    """Each node's type, and its entry in that type's `node_names` or else its id."""
    stores = {} if isinstance(data, Batch) else dict(data.node_items())
    return [
        (kind, name)
        for kind, count in type_counts(data).items()
        for name in stores.get(kind, {}).get("node_names", range(count))
    ]


def _igraph_matrix(graph: Any) -> Any:
    ends = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T
    weight = np.array(graph.es["weight"], float) if graph.is_weighted() else None
    if not graph.is_directed():
        ends, weight = mirrored(ends, weight)
    return listed_matrix(ends, weight, graph.vcount())
