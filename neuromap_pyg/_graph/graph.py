"""The one way from any accepted form of a graph to the checked internal form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.arrays import Array, view
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.sparse.csr import Csr

MAX_NODES = 2**31 - 1  # columns are stored as int32


@dataclass(frozen=True, eq=False)
class Graph:
    """A checked graph, or a batch of graphs with no link between them."""

    outgoing: Csr  #: A: row i holds the links that leave node i
    batch: Tensor | None = None  #: the graph of each node, ascending
    num_graphs: int = 1

    @property
    def num_nodes(self) -> int:
        return self.outgoing.num_rows

    @property
    def device(self) -> torch.device:
        return self.outgoing.device

    @property
    def dtype(self) -> torch.dtype:
        """The type of results: float64 where the weights are, otherwise float32."""
        weight = self.outgoing.weight
        return torch.float32 if weight is None else weight.dtype

    @property
    def requires_grad(self) -> bool:
        weight = self.outgoing.weight
        return weight is not None and weight.requires_grad and torch.is_grad_enabled()

    @property
    def is_symmetric(self) -> bool:
        return self.outgoing.is_symmetric

    @property
    def incoming(self) -> Csr:
        """Aᵀ: row i holds the links that reach node i."""
        # Equal weights in the two directions still have gradients of their own.
        if self.is_symmetric and not self.requires_grad:
            return self.outgoing
        return self.outgoing.transposed

    @cached_property
    def undirected(self) -> Csr:
        """A where that is symmetric, otherwise A + Aᵀ."""
        return self.outgoing if self.is_symmetric else self.outgoing.plus_transpose()

    @cached_property
    def node_ptr(self) -> Tensor:
        """Where each graph's nodes start: int64 [num_graphs + 1]."""
        if self.batch is None:
            return torch.tensor([0, self.num_nodes], device=self.device)
        return torch.searchsorted(self.batch, torch.arange(self.num_graphs + 1, device=self.device))

    def graph_total(self, values: Tensor) -> Tensor:
        """For each node, the sum of `values` [N] over its graph (a scalar without a batch)."""
        if self.batch is None:
            return values.sum()
        totals = values.new_zeros(self.num_graphs).index_add(0, self.batch, values)
        return totals.index_select(0, self.batch)

    def to(self, device: torch.device | str) -> "Graph":
        batch = None if self.batch is None else self.batch.to(device)
        return Graph(self.outgoing.to(device), batch, self.num_graphs)


def to_graph(
    adj: Tensor | Graph,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    batch: Tensor | None = None,
) -> Graph:
    """Check a graph and put it in CSR form. Repeated links add up; gradients reach the weights.

    Args:
        adj: An `edge_index` [2, E], a sparse COO or CSR tensor or a dense float matrix [N, N].
            A `Graph` is returned as it is.
        edge_weight: Non-negative weights [E] for an `edge_index`.
        num_nodes: N; by default the length of `batch`, or the largest id plus one.
        batch: The graph of each node [N], ascending.
    """
    if isinstance(adj, Graph):
        return adj
    if not isinstance(adj, Tensor):
        raise TypeError(
            "adj must be an edge_index, a torch sparse tensor or a dense float matrix, "
            f"not {type(adj).__name__}"
        )
    if edge_weight is None and batch is None and (found := _if_coalesced(adj, num_nodes)):
        return found[0]
    check_same_device(adj=adj, edge_weight=edge_weight, batch=batch)
    if num_nodes is None and batch is not None:
        num_nodes = batch.numel()
    edge_index, weight, size = to_links(adj, edge_weight, num_nodes)
    row, col = edge_index
    outgoing = Csr.from_entries(row, col, weight, (size, size))
    if batch is None:
        return Graph(outgoing)
    batch = _checked_batch(batch, row, col, size)
    return Graph(outgoing, batch, int(batch[-1]) + 1 if size else 0)


def to_graph_and_ends(
    adj: Tensor | Graph, edge_weight: Tensor | None, num_nodes: int | None
) -> tuple[Graph, Array]:
    """`to_graph`, and the links [2, E] in the order given, as the graph's back end reads them."""
    if isinstance(adj, Graph):
        return adj, view(torch.stack([adj.outgoing.rows(), adj.outgoing.col.long()]))
    found = _if_coalesced(adj, num_nodes) if edge_weight is None else None
    if found and backend_for(adj) == "numba":
        return found
    graph = to_graph(adj, edge_weight, num_nodes)
    return graph, view(adj if is_edge_index(adj) else to_links(adj, None, num_nodes)[0])


def to_links(
    adj: Tensor, edge_weight: Tensor | None, num_nodes: int | None
) -> tuple[Tensor, Tensor | None, int]:
    """The checked int64 `edge_index` in the order given, its weights and the node count."""
    if adj.layout != torch.strided or adj.is_floating_point():
        if adj.dim() != 2 or adj.size(0) != adj.size(1):
            raise ValueError(
                f"an adjacency matrix must be square, but has shape {tuple(adj.shape)}; "
                "an edge_index must have an integer dtype"
            )
        if edge_weight is not None:
            raise ValueError("edge_weight goes with an edge_index; a matrix holds its own weights")
        if num_nodes is not None and num_nodes != adj.size(0):
            raise ValueError(f"expected {num_nodes} nodes, but the matrix has {adj.size(0)} rows")
        num_nodes = adj.size(0)
        adj, edge_weight = _matrix_entries(adj)
    edge_index, num_nodes = checked_pairs(adj, num_nodes, "edge_index")
    if edge_weight is not None:
        edge_weight = checked_weights(edge_weight, edge_index.size(1), "edge_weight")
    return edge_index, edge_weight, num_nodes


def checked_pairs(pairs: Tensor, num_nodes: int | None, name: str) -> tuple[Tensor, int]:
    """`pairs` as a plain int64 tensor [2, P] with ids in range, and the node count."""
    if pairs.dim() != 2 or pairs.size(0) != 2 or not is_integer(pairs):
        raise ValueError(
            f"{name} must be an integer tensor of shape [2, E], but is {pairs.dtype} of shape "
            f"{tuple(pairs.shape)}; a dense adjacency matrix must have a float dtype"
        )
    if hasattr(pairs, "as_tensor"):  # PyG's EdgeIndex
        pairs = pairs.as_tensor()
    pairs = pairs.long()
    lowest, highest = map(int, torch.aminmax(pairs)) if pairs.numel() else (0, -1)
    num_nodes = highest + 1 if num_nodes is None else int(num_nodes)
    if lowest < 0:
        raise ValueError(f"{name} holds the negative node id {lowest}")
    if not 0 <= num_nodes <= MAX_NODES:
        raise ValueError(
            f"a graph has 0 to {MAX_NODES:,} nodes, not {num_nodes:,}; number the nodes from 0"
        )
    if highest >= num_nodes:
        raise ValueError(
            f"{name} holds node id {highest}, out of range for a graph of {num_nodes} nodes"
        )
    return pairs, num_nodes


def checked_weights(weight: Tensor, length: int, name: str) -> Tensor:
    """`weight` as float32 or float64 [length], finite and non-negative."""
    if weight.shape != (length,):
        raise ValueError(f"{name} must have shape ({length},), not {tuple(weight.shape)}")
    if weight.dtype != torch.float64:
        weight = weight.float()
    if length:
        lowest, highest = map(float, torch.aminmax(weight.detach()))
        if not -torch.inf < lowest <= highest < torch.inf:
            raise ValueError(f"{name} must be finite, but holds NaN or infinity")
        if lowest < 0:
            raise ValueError(f"{name} must be non-negative, but holds the negative value {lowest}")
    return weight


def check_same_device(**tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch tensor, not {type(tensor).__name__}")
    devices = {name: tensor.device for name, tensor in tensors.items() if tensor is not None}
    if len(set(devices.values())) > 1:
        places = ", ".join(f"{name} is on {device}" for name, device in devices.items())
        raise ValueError(f"inputs must be on one device, but {places}; move them with .to(device)")


def is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool)


def _if_coalesced(adj: Tensor, num_nodes: int | None) -> tuple[Graph, np.ndarray] | None:
    """The usual input by a short cut. What it declines gets the full checks and their messages."""
    plain = is_edge_index(adj) and adj.is_cpu
    if not (plain and type(num_nodes) is int and 0 <= num_nodes <= MAX_NODES):
        return None
    ends = np.ascontiguousarray(adj.numpy())
    matrix = Csr.if_coalesced(ends, num_nodes)
    return None if matrix is None else (Graph(matrix), ends)


def is_edge_index(adj: object) -> bool:
    """Whether `adj` is a plain int64 tensor [2, E]."""
    if type(adj) is not Tensor or adj.dtype is not torch.int64:
        return False
    return adj.layout is torch.strided and adj.ndim == 2 and adj.shape[0] == 2


def _matrix_entries(matrix: Tensor) -> tuple[Tensor, Tensor]:
    if matrix.layout == torch.strided:
        index = matrix.nonzero().T
        return index, matrix[index[0], index[1]]
    entries = matrix.to_sparse_coo().coalesce()
    return entries.indices(), entries.values()


def _checked_batch(batch: Tensor, row: Tensor, col: Tensor, num_nodes: int) -> Tensor:
    if batch.shape != (num_nodes,) or not is_integer(batch):
        raise ValueError(
            f"batch must be an integer tensor of shape ({num_nodes},), "
            f"but is {batch.dtype} of shape {tuple(batch.shape)}"
        )
    batch = batch.long().contiguous()
    if num_nodes and (batch[0] < 0 or (batch.diff() < 0).any()):
        raise ValueError("batch must be non-negative and ascending, as PyG's DataLoader makes it")
    if not torch.equal(batch.index_select(0, row), batch.index_select(0, col)):
        raise ValueError("a link joins two different graphs of the batch")
    return batch
