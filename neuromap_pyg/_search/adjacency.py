"""Links as the search's kernels read them, and what is found from them and labels alone."""

from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import weight_at

_CACHED_BYTES = 1 << 19


class Adjacency(NamedTuple):
    """Symmetric links, row by row. Unsigned ids spare Numba its test for negative ones.

    There may be gaps between rows, so that threads can write theirs without waiting for others.
    """

    start: np.ndarray  #: uint64 [nodes]
    stop: np.ndarray  #: uint64 [nodes]
    col: np.ndarray  #: uint32
    weight: np.ndarray  #: float64, for `weight_at`


class LinkCounts(NamedTuple):
    total: int
    most: int  #: in one row
    unlinked: int  #: rows without any


def adjacency(matrix: Csr, weight: np.ndarray) -> Adjacency:
    """The links of a symmetric CPU matrix, with other weights."""
    ptr = array(matrix.ptr).view(np.uint64)
    return Adjacency(ptr[:-1], ptr[1:], array(matrix.col).view(np.uint32), weight)


@subroutine
def row_length(links: Adjacency, i: int) -> Any:
    return np.int64(links.stop[i] - links.start[i])


@kernel
def count_links(links: Adjacency) -> LinkCounts:
    total = most = unlinked = 0
    for i in range(len(links.start)):
        count = row_length(links, i)
        total, most = total + count, max(most, count)
        unlinked += count == 0
    return LinkCounts(total, most, unlinked)


@subroutine
def prefetch_row(links: Adjacency, i: int) -> None:
    """Both ends, which is all of most rows."""
    prefetch(links.col, links.start[i])
    prefetch(links.col, links.stop[i])
    if len(links.weight) > 1:
        prefetch(links.weight, links.start[i])
        prefetch(links.weight, links.stop[i])


@subroutine
def prefetch_at_neighbors(links: Adjacency, i: int, values: np.ndarray) -> None:
    if values.nbytes > _CACHED_BYTES:
        for entry in range(links.start[i], links.stop[i]):
            prefetch(values, links.col[entry])


@subroutine
def prefetch_rows_after(links: Adjacency, nodes: np.ndarray, k: int) -> int:
    """For a loop that is at `nodes[k]`. Returns an upcoming node whose row has arrived."""
    last = len(nodes) - 1
    prefetch(links.start, nodes[min(k + 16, last)])
    prefetch_row(links, nodes[min(k + 8, last)])
    return nodes[min(k + 3, last)]


@kernel
def links_inside(
    first: int, last: int, links: Adjacency, labels: np.ndarray, inside: np.ndarray
) -> None:
    """Write to `inside` half of each node's links to others with its label."""
    for i in range(first, last):
        total = 0.0
        for entry in range(links.start[i], links.stop[i]):
            j = links.col[entry]
            total += ((labels[j] == labels[i]) & (j != i)) * weight_at(links.weight, entry)
        inside[i] = total / 2


@kernel
def keep_within(
    first: int, last: int, links: Adjacency, labels: np.ndarray, kept: Adjacency
) -> None:
    """Write to `kept`, whose rows start where these do, the links inside a label."""
    for i in range(first, last):
        size = links.start[i]
        for entry in range(links.start[i], links.stop[i]):
            kept.col[size] = j = links.col[entry]
            if len(kept.weight) > 1:
                kept.weight[size] = links.weight[entry]
            size += np.uint64(labels[j] == labels[i])
        kept.stop[i] = size


@kernel
def label_components(links: Adjacency) -> np.ndarray:
    """By breadth-first search, over the links that carry flow."""
    size = len(links.start)
    labels, queue = np.full(size, -1, np.int64), np.empty(size, np.uint32)
    count = head = tail = 0
    for root in range(size):
        if labels[root] >= 0:
            continue
        labels[root], queue[tail] = count, root
        tail += 1
        while head < tail < size:
            i = queue[head]
            head += 1
            for entry in range(links.start[i], links.stop[i]):
                j = links.col[entry]
                if labels[j] < 0 and weight_at(links.weight, entry) > 0:
                    labels[j], queue[tail] = count, j
                    tail += 1
        count += 1
    return labels
