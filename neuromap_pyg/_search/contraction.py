"""Sum nodes into modules and links into the links between them."""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import (
    Adjacency,
    prefetch_at_neighbors,
    prefetch_rows_after,
    row_length,
)
from neuromap_pyg._search.link_sums import LinkSums, add_link, new_link_sums, slots_for, take_sum

LINK_COST = 16  #: what a visit to a link takes, in the multiply-adds that `split_rows` counts


class _Members(NamedTuple):
    nodes: np.ndarray  #: sorted by parent
    ptr: np.ndarray  #: [parents + 1]: where each one's nodes start
    link_ptr: np.ndarray  #: [parents + 1]: the links of the parents before each


def contract_links(links: Adjacency, parent: np.ndarray, count: int) -> Adjacency:
    """The summed links between the `count` parents of the nodes."""
    members = _members(links, parent, count)
    room = np.zeros(count + 1, np.int64)
    np.minimum(np.diff(members.link_ptr), count).cumsum(out=room[1:])
    start, stop = np.empty((2, count), np.uint64)
    weight = np.zeros(room[-1] + 2)  # in the gaps too, since callers scale it as a whole
    coarse = Adjacency(start, stop, np.empty(room[-1] + 1, np.uint32), weight)
    bounds = split_rows(members.link_ptr, LINK_COST)
    run_ranges(_contract_rows, bounds, links, parent, members, room, coarse)
    return coarse


@kernel
def _members(links: Adjacency, parent: np.ndarray, count: int) -> _Members:
    ptr, link_ptr = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for i in range(len(parent)):
        ptr[parent[i]] += 1
        link_ptr[parent[i] + 1] += row_length(links, i)
    for row in range(count):
        ptr[row + 1] += ptr[row]
        link_ptr[row + 1] += link_ptr[row]
    nodes = np.empty(len(parent), np.uint32)
    for i in range(len(parent) - 1, -1, -1):
        ptr[parent[i]] -= 1
        nodes[ptr[parent[i]]] = i
    return _Members(nodes, ptr, link_ptr)


@kernel
def _contract_rows(
    first: int,
    last: int,
    links: Adjacency,
    parent: np.ndarray,
    members: _Members,
    room: np.ndarray,
    coarse: Adjacency,
) -> None:
    """Write the rows from `first` to `last` one after another, from the place `room[first]` on."""
    longest = 0
    for row in range(first, last):
        longest = max(longest, room[row + 1] - room[row])
    table, size = new_link_sums(longest + 1), np.uint64(room[first])
    for row in range(first, last):
        count = _sum_members(
            links, parent, members, row, slots_for(room[row + 1] - room[row] + 1), table
        )
        take_sum(table, 0)  # the links inside
        coarse.start[row] = size
        for place in range(np.uint64(1), count):
            coarse.col[size], coarse.weight[size] = take_sum(table, place)
            size += np.uint64(1)
        coarse.stop[row] = size


@subroutine
def _sum_members(
    links: Adjacency, parent: np.ndarray, members: _Members, row: int, slots: int, table: LinkSums
) -> np.uint64:
    """Fill `table` with the links from one parent to each, itself first, and count those."""
    count = add_link(table, slots, np.uint64(0), np.uint32(row), 0.0)
    for member in range(members.ptr[row], members.ptr[row + 1]):
        prefetch_at_neighbors(links, prefetch_rows_after(links, members.nodes, member), parent)
        i = members.nodes[member]
        for entry in range(links.start[i], links.stop[i]):
            other = parent[links.col[entry]]
            count = add_link(table, slots, count, other, weight_at(links.weight, entry))
    return count


@kernel
def adopt_labels(
    links: Adjacency,
    parent: np.ndarray,
    parent_labels: np.ndarray,
    labels: np.ndarray,
    slack: np.ndarray,
) -> None:
    """Take over the parents' labels, and wake the nodes that changed and those they left behind."""
    for i in range(len(labels)):
        label = parent_labels[parent[i]]
        if label != labels[i]:
            labels[i], slack[i] = label, 0.0
            for entry in range(links.start[i], links.stop[i]):
                slack[links.col[entry]] -= weight_at(links.weight, entry)
