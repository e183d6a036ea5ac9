"""Multi-source searches. Row u of a `Csr` lists the nodes that a search moves to from u."""

import torch
from torch import Tensor

from neuromap_pyg._kernels.neighborhoods import nearest_sources_numba
from neuromap_pyg._kernels.neighborhoods.nearest_sources_numba import NOISE_BITS
from neuromap_pyg._kernels.runtime.arrays import split_by_work
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.csr import Csr

_CHUNK_OFFERS = 1 << 25
_NONE = torch.iinfo(torch.int64).max


def first_to_reach(links: Csr, order: Tensor) -> Tensor:
    """Whether each node is reached by no node that comes before it in `order`: bool [N]."""
    if backend_for(order) == "numba":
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


def nearest_sources(links: Csr, sources: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """For each node its `count` nearest `sources` (ascending ids), and their distances: [N, count].

    The weights of `links` are positive lengths. A source is named by its place in `sources`, or
    -1. Distances that differ by rounding alone are equal, and the earlier source goes first.
    """
    if backend_for(sources) == "numba":
        return nearest_sources_numba.nearest_sources(links, sources, count)
    label = sources.new_full((links.num_rows, count), -1)
    distance = torch.full_like(label, torch.inf, dtype=torch.float64)
    label[sources, 0] = torch.arange(len(sources), device=sources.device)
    distance[sources, 0] = 0
    degree, fresh = links.ptr.diff(), label >= 0
    # Bellman–Ford: every label that changed is offered to the node's neighbours.
    while len(slots := fresh.view(-1).nonzero()[:, 0]):
        old_label, old_key = label, _key(distance)
        senders = slots // count
        sent_source, sent_distance = label.view(-1)[slots], distance.view(-1)[slots]
        for chunk in split_by_work(degree[senders], _CHUNK_OFFERS):
            offer, entry = links.entries_of(senders[chunk])
            source, receiver = sent_source[chunk][offer], links.col[entry].long()
            step = 1 if links.weight is None else links.weight[entry]
            length = sent_distance[chunk][offer] + step
            label, distance = _keep_best(label, distance, receiver, source, length)
        fresh = (label != old_label) | (_key(distance) != old_key)
    return label, distance


def group_by_source(label: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
    """The pairs (node, source) [2, I] by source, then node, and their distances [I].

    Each source is paired with itself alone.
    """
    if backend_for(label) == "numba":
        pairs, lengths = nearest_sources_numba.group_by_source(array(label), array(distance))
        return torch.from_numpy(pairs), torch.from_numpy(lengths)
    kept = label >= 0
    kept[distance[:, 0] == 0, 1:] = False
    source, order = label[kept].sort(stable=True)
    return torch.stack([kept.nonzero()[order, 0], source]), distance[kept][order]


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
