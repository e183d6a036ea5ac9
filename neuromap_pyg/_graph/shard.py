"""A graph shared among the ranks of `torch.distributed`: each holds a range of the nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.distributed as distributed
from torch import Tensor

from neuromap_pyg._graph.graph import Graph, to_links
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.row_share import RowShare, at_columns, over_ranks

_CHUNK_LINKS = 1 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphShare(Graph):
    """This rank's nodes with the links that leave and reach them. Made by `share_graph`."""

    outgoing: RowShare
    arriving: RowShare  #: `outgoing` itself where the whole graph is symmetric

    @property
    def nodes(self) -> slice:
        """The ids of this rank's nodes."""
        return self.outgoing.own

    @property
    def is_symmetric(self) -> bool:
        return self.arriving is self.outgoing

    @property
    def incoming(self) -> Csr:
        return self.arriving

    @cached_property
    def undirected(self) -> Csr:
        return self.outgoing if self.is_symmetric else self.outgoing.plus(self.arriving)

    def graph_total(self, values: Tensor) -> Tensor:
        return over_ranks(self.outgoing, values.sum())

    def gather(self, rows: Tensor) -> Tensor:
        """The values [N] or [N, K] of all nodes, from those of this rank's."""
        return at_columns(self.outgoing, rows)


def share_graph(
    adj: Tensor,
    edge_weight: Tensor | None = None,
    num_nodes: int | None = None,
    *,
    device: torch.device | str | None = None,
) -> GraphShare:
    """This rank's share of a graph that every rank passes alike, perhaps memory-mapped.

    The links are read in chunks, and only the share is kept, on `device`. `compute_flow` takes the
    share, and `codelength` then takes the rows `share.nodes` of the assignments. It returns the
    codelength of the whole graph, whose gradient for shared parameters is the sum over the ranks.
    All ranks must make these calls together.
    """
    if not distributed.is_initialized():
        raise ValueError("call torch.distributed.init_process_group first, under torchrun")
    edge_index, weight, size = to_links(adj, edge_weight, num_nodes)
    weight = None if weight is None else weight.detach()
    device = edge_index.device if device is None else device

    def chunks() -> Iterator[slice]:
        starts = range(0, max(edge_index.size(1), 1), _CHUNK_LINKS)
        return (slice(start, start + _CHUNK_LINKS) for start in starts)

    load = torch.ones(size, dtype=torch.long, device=edge_index.device)
    for chunk in chunks():
        ends = edge_index[:, chunk].flatten()
        load.index_add_(0, ends, torch.ones_like(ends))
    bounds = _agreed_bounds(load, device)
    start, stop = bounds[distributed.get_rank() :][:2]

    def share(row: Tensor, col: Tensor) -> RowShare:
        kept = torch.cat(
            [((row[c] >= start) & (row[c] < stop)).nonzero()[:, 0] + c.start for c in chunks()]
        )
        entries = row[kept].sub_(start), col[kept], None if weight is None else weight[kept]
        del kept
        mine = Csr.from_entries(*entries, (stop - start, size)).to(device)
        return RowShare(mine.ptr, mine.col, mine.weight, size, bounds)

    outgoing, arriving = share(edge_index[0], edge_index[1]), share(edge_index[1], edge_index[0])
    differ = torch.tensor(int(not outgoing.equals(arriving)), device=device)
    return GraphShare(
        outgoing=outgoing, arriving=arriving if over_ranks(outgoing, differ) else outgoing
    )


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
