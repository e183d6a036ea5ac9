"""The one way in: from any form of a graph that users have to the checked internal form."""

import math
from typing import TYPE_CHECKING, Any, Union

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData

from neuromap_pyg._graph.arrays import to_tensor
from neuromap_pyg._graph.checks import check_same_device, checked_pairs, checked_weights
from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._graph.named import named_matrix
from neuromap_pyg._graph.typed import joined_links, relations

if TYPE_CHECKING:
    import igraph
    import networkx
    import pandas

#: A `Data`, `HeteroData` or `Batch`; an `edge_index` [2, E] or an adjacency matrix [N, N], dense or
#: sparse, in torch, NumPy or SciPy; a NetworkX or igraph graph; or a pandas table of links.
#: `A[i, j]` is the weight of the link i → j.
GraphLike = Union[
    Data,
    HeteroData,
    Tensor,
    np.ndarray,
    scipy.sparse.sparray,
    "networkx.Graph",
    "igraph.Graph",
    "pandas.DataFrame",
    Graph,
]

_SAFE_EXPONENT = 20  # weights within 2^±20 can be summed and squared in float32
_TWO_SIDES = "links between two types of node go in a HeteroData"
_NODE_KEYS = {"feat", "pos", "batch", "n_id"}  # by which PyG counts the nodes, besides x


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
    return Graph.from_links(to_single_links(adj, edge_weight, num_nodes))


def to_single_links(
    adj: GraphLike, edge_weight: Tensor | None = None, num_nodes: int | None = None
) -> Links:
    """The links of `to_single_graph`. Weights in an extreme unit are scaled, by a power of two."""
    if isinstance(adj, HeteroData):
        links = _typed_links(adj, edge_weight, num_nodes)
    else:
        links = to_links(adj, edge_weight, num_nodes)._replace(batch=None)
    if links.weight is None or len(links.weight) == 0:
        return links
    weight = links.weight.detach()
    exponent = math.frexp(weight.max())[1]
    if abs(exponent) > _SAFE_EXPONENT:
        half = exponent // 2  # in two steps, as the whole factor may itself overflow
        weight = weight * 2.0**-half * 2.0 ** (half - exponent)
    return links._replace(weight=weight)


def to_links(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    batch: Tensor | None = None,
) -> Links:
    """As `to_graph`, but the links stay in the order given; a matrix's come row by row."""
    if isinstance(adj, HeteroData):
        if isinstance(adj, Batch) or batch is not None:
            raise ValueError("a batch of HeteroData mixes its graphs' nodes; pass them one by one")
        return _typed_links(adj, edge_weight, num_nodes)
    if isinstance(adj, Data):
        if "x_s" in adj and "x_t" in adj and "edge_index" in adj:
            raise ValueError(f"the Data has two sides, x_s and x_t; {_TWO_SIDES}")
        if not has_links(adj):
            has_points = "x" in adj or "pos" in adj
            advice = "; NearestNeighborGraph links its points" if has_points else ""
            raise ValueError(f"the Data has no edge_index{advice}")
        links = links_of_data(adj, "edge_weight" if edge_weight is None else None)
        if edge_weight is None and links.weight is None:
            _check_no_doubtful_weights(adj, links)
        if num_nodes not in (None, links.num_nodes):
            raise ValueError(f"expected {num_nodes} nodes, but the Data has {links.num_nodes}")
        if edge_weight is not None:
            links = _with_weights(links, edge_weight, "edge_weight")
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
    if isinstance(edge_weight, np.ndarray):
        edge_weight = to_tensor(edge_weight, "edge_weight", adj.device)
    check_same_device(adj=adj, edge_weight=edge_weight, batch=batch)
    edge_index, num_nodes = checked_pairs(adj, num_nodes, "edge_index")
    if edge_weight is not None:
        edge_weight = checked_weights(edge_weight, edge_index.size(1), "edge_weight")
    return Links(edge_index, edge_weight, num_nodes, batch)


def has_links(data: Data) -> bool:
    """Whether `data` states its links, even if as none."""
    return any(key in data for key in ("edge_index", "adj_t", "adj"))


def links_of_data(data: Data, weight_attr: str | None = "edge_weight") -> Links:
    """The links of `data`, which may have none. `weight_attr` names the weights; None drops them.

    "edge_weight" stands for the first of `edge_weight`, `weight` [E] (from `from_networkx`) and a
    float `edge_attr` [E] (from `GDC`), and for none if there is none.
    """
    stored = data.to_dict()
    if weight_attr not in (None, "edge_weight", *stored):
        raise ValueError(f"data has no attribute {weight_attr!r}; it has {', '.join(stored)}")
    batch = stored.get("batch")
    if "edge_index" in stored:
        links = to_links(stored["edge_index"], None, _num_nodes(data, stored), batch)
        num_links = links.edge_index.size(1)
        key = weight_key(data, num_links) if weight_attr == "edge_weight" else weight_attr
        if key is not None:
            links = _with_weights(links, stored[key], key)
    elif "adj_t" in stored or "adj" in stored:
        matrix = stored["adj_t"].t() if "adj_t" in stored else stored["adj"]
        links = to_links(matrix, batch=batch)
        if weight_attr is None:
            links = links._replace(weight=None)
        elif key := weight_key(data, links.edge_index.size(1)):
            raise ValueError(
                f"data.{key} lies beside an adjacency matrix, which holds its own weights; "
                f"pass ToSparseTensor(attr={key!r}) to put it there, or delete it"
            )
    elif (num_nodes := _num_nodes(data, stored)) is None:
        raise ValueError("the Data has no edge_index")
    else:
        device = next((item.device for item in stored.values() if isinstance(item, Tensor)), None)
        links = Links(torch.empty(2, 0, dtype=torch.long, device=device), None, num_nodes, batch)
    return links._replace(num_graphs=data.num_graphs) if isinstance(data, Batch) else links


def weight_key(data: Data, num_links: int) -> str | None:
    """The attribute that holds the weights of `data`'s links, if any does."""
    stored = data.to_dict()
    if "edge_weight" in stored:
        return "edge_weight"
    # Of another length, it weighs the nodes or the graph.
    if "weight" in stored and tuple(np.shape(data.weight)) in ((num_links,), (num_links, 1)):
        return "weight"
    return "edge_attr" if _has_float_edge_attr(data, (num_links,)) else None


def _typed_links(data: HeteroData, edge_weight: Tensor | None, num_nodes: int | None) -> Links:
    if edge_weight is not None:
        raise ValueError("edge_weight goes with an edge_index; each relation holds its own weights")
    links = joined_links([(relation, to_links(relation.data)) for relation in relations(data)])
    if num_nodes not in (None, links.num_nodes):
        raise ValueError(f"expected {num_nodes} nodes, but the HeteroData has {links.num_nodes}")
    return links


def _with_weights(links: Links, values: Any, name: str) -> Links:
    weight = to_tensor(values, name, links.edge_index.device)
    check_same_device(edge_index=links.edge_index, **{name: weight})
    return links._replace(weight=checked_weights(weight, links.edge_index.size(1), name))


def _has_float_edge_attr(data: Data, shape: tuple[int, ...]) -> bool:
    values = data.edge_attr
    return isinstance(values, Tensor) and values.is_floating_point() and values.shape == shape


def _check_no_doubtful_weights(data: Data, links: Links) -> None:
    if _has_float_edge_attr(data, (links.edge_index.size(1), 1)):
        raise ValueError(
            "data.edge_attr of shape [E, 1] may hold weights or a feature, such as a distance: set "
            "data.edge_weight = data.edge_attr[:, 0] to use it, or del data.edge_attr to ignore it"
        )


def _num_nodes(data: Data, stored: dict[str, Any]) -> int | None:
    """PyG's count, but None where PyG would guess it from the largest id, and warn."""
    if not isinstance(stored.get("x"), Tensor | None) and "num_nodes" not in stored:
        return np.shape(stored["x"])[0]  # PyG counts neither SciPy's rows nor pandas'
    if "x" in stored or "num_nodes" in stored or type(data).num_nodes is not Data.num_nodes:
        return data.num_nodes
    arrays = [key for key, value in stored.items() if isinstance(value, Tensor | np.ndarray)]
    return data.num_nodes if any(key in _NODE_KEYS or "node" in key for key in arrays) else None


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
        matrix = named_matrix(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"an adjacency matrix must be square, but has shape {tuple(matrix.shape)}; "
            "an edge_index must have shape [2, E] and an integer dtype; "
            f"points go in Data(x=...); and {_TWO_SIDES}"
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
