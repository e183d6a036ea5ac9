"""What users hand to a clusterer, as a checked graph and its features."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg._graph.graph import Graph, check_same_device, to_graph
from neuromap_pyg._graph.shard import share_graph


def graph_and_features(data: Any) -> tuple[Graph, Tensor | None]:
    """Weights come from `edge_weight`, a matrix's entries or NetworkX's `weight` attribute."""
    if isinstance(data, Data):
        graph = _graph_of_data(data)
        return graph, _checked_features(data.x, graph.num_nodes, graph.outgoing.ptr)
    if isinstance(data, Tensor | Graph):
        return to_graph(_detached(data)), None
    if isinstance(data, np.ndarray):
        is_matrix = data.ndim == 2 and data.shape[0] == data.shape[1]
        if is_matrix and not (len(data) == 2 and data.dtype.kind in "iu"):
            return _graph_of_scipy(scipy.sparse.coo_array(data)), None
        return to_graph(torch.from_numpy(data.copy())), None
    if scipy.sparse.issparse(data):
        return _graph_of_scipy(data), None

    import networkx

    if isinstance(data, networkx.Graph):
        if len(data) == 0:
            raise ValueError("the graph has no nodes to cluster")
        return _graph_of_scipy(networkx.to_scipy_sparse_array(data, format="csr")), None
    raise TypeError(
        "expected a PyG Data, an edge_index or adjacency tensor, a SciPy matrix or a NetworkX "
        f"graph, not {type(data).__name__}; of a PyG data set, pass one graph: dataset[0]"
    )


def share_and_features(data: Data, device: torch.device) -> tuple[Graph, Tensor | None]:
    """This rank's share of the graph on `device`, and all of the features where they are."""
    share = share_graph(data.edge_index, data.edge_weight, data.num_nodes, device=device)
    return share, _checked_features(data.x, share.outgoing.num_cols, data.edge_index)


def _graph_of_data(data: Data) -> Graph:
    if data.edge_index is not None:
        with warnings.catch_warnings():  # where nothing states N, the largest id is the right guess
            warnings.filterwarnings("ignore", "Unable to accurately infer 'num_nodes'")
            num_nodes = data.num_nodes
        return to_graph(data.edge_index, _detached(data.edge_weight), num_nodes)
    if "adj_t" in data:
        return to_graph(_detached(data.adj_t).t())
    raise ValueError("the Data has no edge_index")


def _graph_of_scipy(matrix: Any) -> Graph:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"an adjacency matrix must be square, but has shape {matrix.shape}")
    entries = matrix.tocoo()
    edge_index = torch.tensor(np.stack([entries.row, entries.col]))
    if entries.dtype.kind not in "biuf":
        raise ValueError(f"weights must be real numbers, not {entries.dtype}")
    weight = None if (entries.data == 1).all() else torch.from_numpy(entries.data.astype(float))
    return to_graph(edge_index, weight, matrix.shape[0])


def _detached(value: Any) -> Any:
    """No gradient flows from a clustering back to its input."""
    return value.detach() if isinstance(value, Tensor) and value.requires_grad else value


def _checked_features(x: Tensor | None, num_nodes: int, links: Tensor) -> Tensor | None:
    if x is None or x.numel() == 0:
        return None
    check_same_device(edge_index=links, x=x)
    if x.dim() not in (1, 2) or x.size(0) != num_nodes:
        raise ValueError(f"x must have shape [{num_nodes}, F], not {tuple(x.shape)}")
    return _detached(x.unsqueeze(1) if x.dim() == 1 else x)
