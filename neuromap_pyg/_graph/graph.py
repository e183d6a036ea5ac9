"""A checked graph, as a list of links and in compressed rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.checks import checked_batch
from neuromap_pyg._graph.ranks import ONE_PROCESS, Ranks
from neuromap_pyg._kernels.sparse.csr import Csr


class Links(NamedTuple):
    edge_index: Tensor  #: int64 [2, E], in range
    weight: Tensor | None  #: float32 or float64 [E]; None where none were given
    num_nodes: int
    batch: Tensor | None = None
    num_graphs: int = 0  #: at least: `batch` cannot show graphs without nodes at its end


@dataclass(frozen=True, eq=False)
class Graph:
    """A checked graph, or a batch of graphs with no link between them."""

    outgoing: Csr  #: A: row i holds the links that leave node i
    batch: Tensor | None = None  #: the graph of each node, ascending
    num_graphs: int = 1
    ranks: Ranks = ONE_PROCESS
    # What a clusterer may know of the input:
    node_type: Tensor | None = None  #: int64 [N], from 0
    has_relation_weights: bool = False
    is_of_points: bool = False  #: whether the links join the nearest neighbours among the features

    @staticmethod
    def from_links(links: Links) -> "Graph":
        row, col = links.edge_index.unbind()
        outgoing = Csr.from_entries(row, col, links.weight, (links.num_nodes, links.num_nodes))
        if links.weight is not None and outgoing.weight is links.weight:
            outgoing = outgoing.with_weight(links.weight.clone())  # the caller may edit theirs
        if links.batch is None:
            return Graph(outgoing)
        batch = checked_batch(links.batch, links.edge_index, links.num_nodes)
        with_nodes = int(batch[-1]) + 1 if len(batch) else 0
        return Graph(outgoing, batch, max(with_nodes, links.num_graphs))

    def links(self) -> Links:
        """Sorted by source, then target."""
        edge_index = torch.stack([self.outgoing.rows(), self.outgoing.col.long()])
        return Links(edge_index, self.outgoing.weight, self.num_nodes, self.batch, self.num_graphs)

    @property
    def num_nodes(self) -> int:
        """Those held by this process."""
        return self.outgoing.num_rows

    @property
    def total_nodes(self) -> int:
        """Those of all ranks."""
        return self.outgoing.num_cols

    @property
    def total_links(self) -> int:
        """Those of all ranks; an undirected edge is two."""
        return int(self.ranks.sum(self.outgoing.ptr[-1]))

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
            return torch.from_numpy(np.array([0, self.num_nodes], np.int64)).to(self.device)
        return torch.searchsorted(self.batch, torch.arange(self.num_graphs + 1, device=self.device))

    def graph_total(self, values: Tensor) -> Tensor:
        """For each node, the sum of `values` [N] over its graph (a scalar without a batch)."""
        if self.batch is None:
            return self.ranks.sum(values.sum())
        totals = values.new_zeros(self.num_graphs).index_add(0, self.batch, values)
        return totals.index_select(0, self.batch)

    def node_mean(self, rows: Tensor) -> Tensor:
        """The mean of `rows` [N, K] over all nodes."""
        return self.ranks.sum(rows.sum(0)) / self.total_nodes

    def mean_weight(self, links: Csr) -> float:
        """Over the links of positive weight in `links`, which is one of this graph's matrices."""
        if links.weight is None:
            return 1.0
        totals = torch.stack([links.weight.sum().double(), links.weight.count_nonzero().double()])
        total, count = self.ranks.sum(totals).tolist()
        return total / count if count else 1.0

    def with_batch_size(self, num_graphs: int) -> "Graph":
        """With graphs without nodes at the end, up to this count."""
        if num_graphs < self.num_graphs or (self.batch is None and num_graphs != 1):
            raise ValueError(f"batch_size is {num_graphs}, but batch has {self.num_graphs} graphs")
        return replace(self, num_graphs=num_graphs)

    def with_unit_weights(self) -> "Graph":
        """With a mean weight of 1, for methods that set links against a self-loop of weight 1."""
        links = self.outgoing
        if links.weight is None:
            return self
        return replace(self, outgoing=links.with_weight(links.weight / self.mean_weight(links)))

    def with_symmetric_links(self, links: Csr) -> "Graph":
        """These nodes with other links, which run both ways."""
        return self if links is self.outgoing else replace(self, outgoing=links.known_symmetric())

    def subgraph(self, kept: Tensor) -> "Graph":
        """The graph among the nodes where `kept` [N] is true, numbered anew."""
        links = self.links()
        inside = kept[links.edge_index].all(0)
        edge_index = (kept.cumsum(0) - 1)[links.edge_index[:, inside]]
        weight = None if links.weight is None else links.weight[inside]
        return Graph.from_links(Links(edge_index, weight, int(kept.sum())))

    def detach(self) -> "Graph":
        weight = self.outgoing.weight
        if weight is None or not weight.requires_grad:
            return self
        return replace(self, outgoing=self.outgoing.with_weight(weight.detach()))

    def to(self, device: torch.device | str) -> "Graph":
        outgoing = self.outgoing.to(device)
        if outgoing is self.outgoing:
            return self
        batch = None if self.batch is None else self.batch.to(device)
        node_type = None if self.node_type is None else self.node_type.to(device)
        return replace(self, outgoing=outgoing, batch=batch, ranks=ONE_PROCESS, node_type=node_type)
