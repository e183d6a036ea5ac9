"""The one way in: from any form of a graph that users have to the checked internal form."""

import warnings
from typing import TYPE_CHECKING, Any, Union

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.checks import check_same_device, checked_pairs, checked_weights
from neuromap_pyg._graph.graph import Graph, Links

if TYPE_CHECKING:
    import networkx

#: A `Data` or `Batch`; an `edge_index` [2, E] or an adjacency matrix [N, N], dense or sparse, in
#: torch, NumPy or SciPy; or a NetworkX graph. `A[i, j]` is the weight of the link i → j.
GraphLike = Union[Data, Tensor, np.ndarray, scipy.sparse.sparray, "networkx.Graph", Graph]


def to_graph(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    batch: Tensor | None = None,
) -> Graph:
    """Check a graph and put it in CSR form. Repeated links add up; gradients reach the weights.

    Args:
        adj: The graph in any form. A `Graph` is returned as it is.
        edge_weight: Non-negative weights [E] or [E, 1] for an `edge_index`, or in place of a
            `Data`'s own.
        num_nodes: N; by default what `adj` states, the length of `batch` or the largest id plus 1.
        batch: The graph of each node [N], ascending; by default a `Data`'s own.
    """
    if isinstance(adj, Graph):
        return adj
    return Graph.from_links(to_links(adj, edge_weight, num_nodes, batch))


def to_single_graph(
    adj: GraphLike, edge_weight: Tensor | None = None, num_nodes: int | None = None
) -> Graph:
    """`to_graph` for clusterers and scores: outside autograd, and a `Batch` is one graph."""
    if isinstance(adj, Graph):
        return adj.detach()
    links = to_links(adj, edge_weight, num_nodes)
    return Graph.from_links(links._replace(batch=None)).detach()


def to_links(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    batch: Tensor | None = None,
) -> Links:
    """As `to_graph`, but the links stay in the order given; a matrix's come row by row."""
    if isinstance(adj, Data):
        if not any(key in adj for key in ("edge_index", "adj_t", "adj")):
            raise ValueError("the Data has no edge_index")
        links = links_of_data(adj, "edge_weight" if edge_weight is None else None)
        if num_nodes not in (None, links.num_nodes):
            raise ValueError(f"expected {num_nodes} nodes, but the Data has {links.num_nodes}")
        if edge_weight is not None:
            check_same_device(edge_index=links.edge_index, edge_weight=edge_weight)
            weight = checked_weights(edge_weight, links.edge_index.size(1), "edge_weight")
            links = links._replace(weight=weight)
        return links if batch is None else links._replace(batch=batch)
    if isinstance(adj, Graph):
        return adj.links()
    if num_nodes is None and isinstance(batch, Tensor):
        num_nodes = batch.numel()
    if _is_matrix(adj):
        if edge_weight is not None:
            raise ValueError("edge_weight goes with an edge_index; a matrix holds its own weights")
        adj, edge_weight, size = _matrix_entries(adj)
        if num_nodes not in (None, size):
            raise ValueError(f"expected {num_nodes} nodes, but the matrix has {size} rows")
        num_nodes = size
    elif isinstance(adj, np.ndarray):
        adj = torch.tensor(np.ascontiguousarray(adj))
    check_same_device(adj=adj, edge_weight=edge_weight, batch=batch)
    edge_index, num_nodes = checked_pairs(adj, num_nodes, "edge_index")
    if edge_weight is not None:
        edge_weight = checked_weights(edge_weight, edge_index.size(1), "edge_weight")
    return Links(edge_index, edge_weight, num_nodes, batch)


def links_of_data(data: Data, weight_attr: str | None = "edge_weight") -> Links:
    """The links of `data`, which may have none. `weight_attr` names the weights; None drops them.

    Only `edge_weight` may be absent.
    """
    stored = data.to_dict()
    if weight_attr not in (None, "edge_weight", *stored):
        raise ValueError(f"data has no attribute {weight_attr!r}; it has {', '.join(stored)}")
    batch = stored.get("batch")
    if "edge_index" in stored:
        links = to_links(stored["edge_index"], stored.get(weight_attr), _num_nodes(data), batch)
    elif "adj_t" in stored or "adj" in stored:
        matrix = stored["adj_t"].t() if "adj_t" in stored else stored["adj"]
        links = to_links(matrix, batch=batch)
        links = links._replace(weight=None) if weight_attr is None else links
    elif (num_nodes := _num_nodes(data)) is None:
        raise ValueError("the Data has no edge_index")
    else:
        device = next((item.device for item in stored.values() if isinstance(item, Tensor)), None)
        links = Links(torch.empty(2, 0, dtype=torch.long, device=device), None, num_nodes, batch)
    return links._replace(num_graphs=data.num_graphs) if isinstance(data, Batch) else links


def _num_nodes(data: Data) -> int | None:
    if "x" in data or "num_nodes" in data:
        return data.num_nodes
    with warnings.catch_warnings():  # where nothing states N, the largest id is the right guess
        warnings.filterwarnings("ignore", "Unable to accurately infer 'num_nodes'")
        return data.num_nodes


def _is_matrix(adj: Any) -> bool:
    """Whether `adj` holds its own weights, as all forms but an `edge_index` do."""
    if isinstance(adj, Tensor):
        return adj.layout != torch.strided or adj.is_floating_point()
    if isinstance(adj, np.ndarray):
        return not (adj.ndim == 2 and len(adj) == 2 and adj.dtype.kind in "iu")
    return True


def _matrix_entries(matrix: Any) -> tuple[Tensor, Tensor | None, int]:
    """The `edge_index`, the weights and the node count."""
    if not (isinstance(matrix, Tensor | np.ndarray) or scipy.sparse.issparse(matrix)):
        matrix = _networkx_matrix(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"an adjacency matrix must be square, but has shape {tuple(matrix.shape)}; "
            "an edge_index must have shape [2, E] and an integer dtype"
        )
    size = matrix.shape[0]
    if not isinstance(matrix, Tensor):
        if matrix.dtype.kind not in "biuf":
            raise ValueError(f"weights must be real numbers, not {matrix.dtype}")
        entries = scipy.sparse.csr_array(matrix, dtype=float).tocoo()
        weight = None if (entries.data == 1).all() else torch.tensor(entries.data)
        return torch.from_numpy(np.stack(entries.coords)), weight, size
    if matrix.layout == torch.strided:
        index = matrix.nonzero().T
        return index, matrix[index[0], index[1]], size
    coalesced = matrix.to_sparse_coo().coalesce()
    return coalesced.indices(), coalesced.values(), size


def _networkx_matrix(graph: Any) -> Any:
    import networkx

    if not isinstance(graph, networkx.Graph):
        raise TypeError(
            "expected a PyG Data, an edge_index or adjacency tensor, a SciPy matrix or a NetworkX "
            f"graph, not {type(graph).__name__}; of a PyG data set, pass one graph: dataset[0]"
        )
    return networkx.to_scipy_sparse_array(graph) if len(graph) else np.empty((0, 0))
