"""Multi-source searches. Row u of a `Csr` lists the nodes that a search moves to from u."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.neighborhoods import nearest_sources_numba
from neuromap_pyg._kernels.neighborhoods.nearest_sources_numba import NOISE_BITS
from neuromap_pyg._kernels.runtime.arrays import Array, as_tensor, split_by_work, spread
from neuromap_pyg._kernels.runtime.private.product_rows import product_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import product, spmm

_CHUNK_OFFERS = 1 << 25
_ONE_THREAD_TERMS = 1 << 18
_UNIT_WEIGHT = np.ones(1, np.float32)
_NONE = torch.iinfo(torch.int64).max


def first_to_reach(links: Csr, order: Array) -> Array:
    """Whether each node is reached by no node that comes before it in `order`: bool [N]."""
    if isinstance(order, np.ndarray):
        return nearest_sources_numba.first_to_reach(links, order)
    rank = torch.empty_like(order)
    rank[order] = torch.arange(len(order), device=order.device)
    row, col, best = links.rows(), links.col.long(), rank
    while True:
        offered = best.scatter_reduce(0, col, best[row], "amin")
        offered = offered[order[offered]]  # what reaches my best reaches me
        if torch.equal(offered, best):
            return best == rank
        best = offered


def nearest_sources(links: Csr, sources: Array, count: int) -> tuple[Array, Array]:
    """For each node its `count` nearest `sources` (ascending ids), and their distances: [N, count].

    The weights of `links` are positive lengths. A source is named by its place in `sources`, or
    -1. Distances that differ by rounding alone are equal, and the earlier source goes first.
    """
    if isinstance(sources, np.ndarray):
        return nearest_sources_numba.nearest_sources(links, sources, count)
    label = sources.new_full((links.num_rows, count), -1)
    distance = torch.full_like(label, torch.inf, dtype=torch.float64)
    label[sources, 0] = torch.arange(len(sources), device=sources.device)
    distance[sources, 0] = 0
    degree, fresh = links.ptr.diff(), label >= 0
    # Bellman–Ford: every label that changed is offered to the node's neighbours.
    while len(slots := fresh.view(-1).nonzero()[:, 0]):
        before = label, _key(distance)
        senders, sent = slots // count, (label.view(-1)[slots], distance.view(-1)[slots])
        for chunk in split_by_work(degree[senders], _CHUNK_OFFERS):
            offer, place = spread(degree[senders[chunk]])
            entry = links.ptr[senders[chunk]][offer] + place
            length = sent[1][chunk][offer] + (1 if links.weight is None else links.weight[entry])
            label, distance = _keep_best(
                label, distance, links.col[entry].long(), sent[0][chunk][offer], length
            )
        fresh = (label != before[0]) | (_key(distance) != before[1])
    return label, distance


def group_by_source(label: Array, distance: Array, sources: Array) -> tuple[Array, Array]:
    """The pairs (node, source) [2, I] by source, then node, and their distances [I].

    Each source is paired with itself alone.
    """
    if isinstance(label, np.ndarray):
        return nearest_sources_numba.group_by_source(label, distance, sources)
    kept = label >= 0
    kept[sources, 1:] = False
    source, order = label[kept].sort(stable=True)
    return torch.stack([kept.nonzero()[order, 0], source]), distance[kept][order]


def sum_members(pairs: Array, weight: Array | None, count: int, table: Tensor) -> Tensor:
    """For each source, the weighted sum of its nodes' rows, by `group_by_source`'s `pairs`."""
    width = table.shape[1]
    small = isinstance(pairs, np.ndarray) and pairs.shape[1] * width < _ONE_THREAD_TERMS
    if small and table.is_cpu and not table.requires_grad:  # spares a dozen torch calls
        rows = np.ascontiguousarray(table.numpy())
        sums = np.empty((count, width), rows.dtype)
        members = pairs[1].searchsorted(np.arange(count + 1)), pairs[0].astype(np.int32)
        product_rows(0, count, *members, _UNIT_WEIGHT if weight is None else weight, rows, sums)
        return torch.from_numpy(sums)
    node, source = as_tensor(pairs)
    ptr = torch.searchsorted(source, torch.arange(count + 1, device=source.device))
    matrix = Csr(ptr, node.int(), None if weight is None else as_tensor(weight), len(table))
    if table.requires_grad:
        return spmm(matrix, table.contiguous())
    return product(matrix.ptr, matrix.col, matrix.weight, table.contiguous())


def _key(distance: Tensor) -> Tensor:
    return (distance.view(torch.int64) + (1 << NOISE_BITS - 1)) >> NOISE_BITS


def _keep_best(
    label: Tensor, distance: Tensor, node: Tensor, source: Tensor, length: Tensor
) -> tuple[Tensor, Tensor]:
    """The labels after each `node` has been offered `source` at `length`."""
    useful = (_key(length) <= _key(distance[:, -1].contiguous())[node]).nonzero()[:, 0]
    held = (label >= 0).nonzero(as_tuple=True)
    node = torch.cat([held[0], node[useful]])
    source = torch.cat([label[held], source[useful]])
    length = torch.cat([distance[held], length[useful]])
    label, distance, key = torch.empty_like(label), torch.empty_like(distance), _key(length)
    nothing = label.new_full((len(label),), _NONE)
    for slot in range(label.size(1)):
        nearest = nothing.scatter_reduce(0, node, key, "amin")
        tied = (key == nearest[node]) & (key != _NONE)
        winner = nothing.scatter_reduce(0, node, torch.where(tied, source, _NONE), "amin")
        taken = source == winner[node]
        label[:, slot] = torch.where(winner == _NONE, -1, winner)
        distance[:, slot] = length.new_full((len(label),), torch.inf).scatter_reduce(
            0, node, torch.where(taken, length, torch.inf), "amin"
        )
        key = torch.where(taken, _NONE, key)
    return label, distance
