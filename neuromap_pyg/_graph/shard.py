"""A graph shared among the ranks of `torch.distributed`. Every collective is in this file."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.ranks import Ranks, Value
from neuromap_pyg._kernels.map_equation.cluster_sums import (
    checked_probabilities,
    sums_given_product,
)
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

_CHUNK_LINKS = 1 << 20
_MIN_SLICE_COLUMNS = 8  # a narrower gather wastes most of each cache line


class DistributedRanks(Ranks):
    """Rank r holds the nodes `bounds[r] : bounds[r + 1]`. A matrix's columns keep their ids."""

    is_distributed = True

    def __init__(self, bounds: tuple[int, ...] = ()) -> None:
        self.bounds, self.rank = bounds, distributed.get_rank()
        self.is_first = self.rank == 0
        self.first_node = bounds[self.rank] if bounds else 0

    def own(self, rows: Tensor) -> Tensor:
        return rows[self.first_node : self.bounds[self.rank + 1]]

    def gather(self, rows: Tensor) -> Tensor:
        if rows.dim() == 1:
            return self.gather(rows.unsqueeze(1)).squeeze(1)
        whole = new_matrix(rows, self.bounds[-1], rows.size(1))
        self.own(whole).copy_(rows.detach())
        for rank, (start, stop) in enumerate(pairwise(self.bounds)):
            distributed.broadcast(whole[start:stop], rank)
        return whole

    def sum(self, partial: Tensor) -> Tensor:
        total = partial.detach().clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        # Every rank goes on to compute the same thing from the sum, so a gradient passes unchanged.
        return total + (partial - partial.detach()) if partial.requires_grad else total

    def product(self, links: Csr, rows: Tensor) -> Tensor:
        if rows.requires_grad and torch.is_grad_enabled():
            raise ValueError("no gradient passes through a product with a graph shared by ranks")
        # A few columns at a time, so that nothing gathered is much larger than `rows`.
        width = max(-(-rows.size(1) // distributed.get_world_size()), _MIN_SLICE_COLUMNS)
        return torch.cat([spmm(links, self.gather(part)) for part in rows.split(width, dim=1)], 1)

    def cluster_sums(
        self, scores: Tensor, links: Csr, masses: Tensor, node_ptr: Tensor, from_logits: bool
    ) -> Tensor:
        with torch.no_grad():
            y = self.product(
                links, scores.softmax(1) if from_logits else checked_probabilities(scores)
            )
        return self.sum(sums_given_product(scores, y, masses, from_logits))

    def agree_on(self, *tensors: Tensor | None) -> None:
        for tensor in tensors:
            if tensor is not None:
                first = tensor.contiguous()
                distributed.broadcast(first, 0)
                tensor.copy_(first)

    def sum_gradients(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if tensor.requires_grad:
                tensor.register_hook(self.sum)

    def from_each(self, value: Value) -> list[Value]:
        values: list[Any] = [None] * distributed.get_world_size()
        distributed.all_gather_object(values, value)
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphShare(Graph):
    """This rank's nodes with the links that leave and reach them. Made by `share_graph`."""

    arriving: Csr  #: `outgoing` itself where the whole graph is symmetric

    @property
    def nodes(self) -> slice:
        """The ids of this rank's nodes."""
        return slice(self.ranks.first_node, self.ranks.first_node + self.num_nodes)

    @property
    def is_symmetric(self) -> bool:
        return self.arriving is self.outgoing

    @property
    def incoming(self) -> Csr:
        return self.arriving

    @cached_property
    def undirected(self) -> Csr:
        return self.outgoing if self.is_symmetric else self.outgoing.plus(self.arriving)

    def with_symmetric_links(self, links: Csr) -> "GraphShare":
        return replace(self, outgoing=links, arriving=links)

    def gather(self, rows: Tensor) -> Tensor:
        """The values [N] or [N, K] of all nodes, from those of this rank's."""
        return self.ranks.gather(rows)


def share_graph(
    adj: GraphLike,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    device: torch.device | str | None = None,
) -> GraphShare:
    """This rank's share of a graph that every rank passes alike, perhaps memory-mapped.

    `compute_flow` takes the share, and `codelength` then takes the rows `share.nodes` of the
    assignments. It returns the codelength of the whole graph, whose gradient for shared parameters
    is the sum over the ranks. All ranks must make these calls together.

    Args:
        adj: The whole graph in any form, such as an `edge_index` [2, E]. It is read in chunks.
        edge_weight: Non-negative weights [E] for an `edge_index`.
        num_nodes: N, where `adj` does not state it.
        device: Where the share is kept; by default where `adj` is.

    Returns:
        The share. Its `nodes` is a slice, and `gather(rows)` collects [N] or [N, K] from all ranks.

    Example:
        >>> import torch
        >>> store = torch.distributed.HashStore()  # torchrun sets this up for real ranks
        >>> torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
        >>> share_graph(torch.tensor([[0, 1], [1, 2]])).nodes
        slice(0, 3, None)
        >>> torch.distributed.destroy_process_group()
    """
    if not distributed.is_initialized():
        raise ValueError("call torch.distributed.init_process_group first, under torchrun")
    links = to_links(adj, edge_weight, num_nodes)
    source, target = links.edge_index
    device = source.device if device is None else device
    load = source.new_ones(links.num_nodes)
    for ends in (*source.split(_CHUNK_LINKS), *target.split(_CHUNK_LINKS)):
        load.index_add_(0, ends, torch.ones_like(ends))
    ranks = DistributedRanks(_agreed_bounds(load, device))
    start, stop = ranks.bounds[ranks.rank], ranks.bounds[ranks.rank + 1]

    def own_rows(row: Tensor, col: Tensor) -> Csr:
        kept = torch.cat([(ids >= start) & (ids < stop) for ids in row.split(_CHUNK_LINKS)])
        weight = None if links.weight is None else links.weight.detach()[kept]
        shape = stop - start, links.num_nodes
        return Csr.from_entries(row[kept].sub_(start), col[kept], weight, shape).to(device)

    outgoing, arriving = own_rows(source, target), own_rows(target, source)
    findings = [not outgoing.equals(arriving), outgoing.weight is not None]
    differs, is_weighted = ranks.sum(torch.tensor(findings, device=device).long()).tolist()
    if is_weighted and outgoing.weight is None:  # repeated links gave another rank weights
        outgoing = outgoing.with_weight(outgoing.values(torch.float32))
    return GraphShare(outgoing, ranks=ranks, arriving=arriving if differs else outgoing)


def _agreed_bounds(load: Tensor, device: torch.device | str) -> tuple[int, ...]:
    """Ranges of nodes with about equal `load`, once it is clear that the ranks have one graph."""
    count, ends = distributed.get_world_size(), load.cumsum(0)
    if len(load) < count:
        raise ValueError(f"{count} ranks cannot share a graph of {len(load)} nodes")
    mark = torch.stack([ends.new_tensor(len(load)), ends[-1], ends.sum()]).to(device)
    marks = [torch.empty_like(mark) for _ in range(count)]
    distributed.all_gather(marks, mark)
    if not all(torch.equal(other, mark) for other in marks):
        raise ValueError("the ranks were given different graphs; each must pass the whole graph")
    steps = torch.arange(count, device=load.device)
    cuts = torch.searchsorted(ends, steps * ends[-1] // count)
    # No rank goes without a node, even beside a hub.
    cuts = (cuts - steps).cummax(0).values.clamp_max(len(load) - count) + steps
    return (*cuts.tolist(), len(load))
