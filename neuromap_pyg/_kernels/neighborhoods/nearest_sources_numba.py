"""Breadth-first search and Dijkstra's, from many sources, with a few labels per node."""

import heapq

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.lookahead import fetch_row
from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.csr import Csr

#: The last bits of a float64 distance, which depend on the order in which lengths were added.
NOISE_BITS = 16


def first_to_reach(links: Csr, order: Tensor) -> Tensor:
    return torch.from_numpy(_first_to_reach(*links.pattern, array(order)))


def nearest_sources(links: Csr, sources: Tensor, count: int) -> tuple[Tensor, Tensor]:
    shape = links.num_rows, count
    label, distance = np.full(shape, -1, np.int32), np.full(shape, np.inf)
    if links.weight is None:
        _breadth_first(*links.pattern, array(sources), label, distance)
    else:
        _dijkstra(*links.pattern, array(links.weight), array(sources), label, distance)
    return torch.from_numpy(label), torch.from_numpy(distance)


@kernel
def group_by_source(label: np.ndarray, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A counting sort. There are no more sources than nodes.
    cursor = np.zeros(len(label) + 1, np.int64)
    for node in range(len(label)):
        for slot in range(1 if distance[node, 0] == 0 else label.shape[1]):
            cursor[label[node, slot] + 1] += label[node, slot] >= 0
    cursor = cursor.cumsum()
    pairs, lengths = np.empty((2, cursor[-1]), np.int64), np.empty(cursor[-1])
    for node in range(len(label)):
        for slot in range(1 if distance[node, 0] == 0 else label.shape[1]):
            source = label[node, slot]
            if source >= 0:
                place = cursor[source]
                pairs[0, place], pairs[1, place] = node, source
                lengths[place] = distance[node, slot]
                cursor[source] += 1
    return pairs, lengths


@kernel
def _first_to_reach(ptr: np.ndarray, col: np.ndarray, order: np.ndarray) -> np.ndarray:
    first, reached = np.zeros(len(order), np.bool_), np.zeros(len(order), np.bool_)
    queue, head, tail = np.zeros(len(order), np.int32), 0, 0
    for root in order:
        if reached[root]:
            continue
        first[root] = reached[root] = True
        queue[tail] = root
        tail += 1
        while head < tail < len(order):
            fetch_row(ptr, col, queue, head)
            node = queue[head]
            head += 1
            for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
                other = np.uint32(col[entry])
                if not reached[other]:
                    reached[other] = True
                    queue[tail] = other
                    tail += 1
    return first


@kernel
def _breadth_first(
    ptr: np.ndarray, col: np.ndarray, sources: np.ndarray, label: np.ndarray, distance: np.ndarray
) -> None:
    # The queue starts in the order of the sources, and so stays sorted by distance, then source.
    # It holds nodes and the source that each passes on; `level_end` is where the distance grows.
    count = label.shape[1]
    queue, passed_on = np.zeros(label.size, np.int32), np.empty(label.size, np.int32)
    full = np.zeros(len(label), np.bool_)
    for source, node in enumerate(sources):
        label[node, 0], distance[node, 0], full[node] = source, 0, count == 1
        queue[source], passed_on[source] = node, source
    head, tail, level_end, length = 0, len(sources), len(sources), 1
    while head < tail < label.size:
        if head == level_end:
            level_end, length = tail, length + 1
        fetch_row(ptr, col, queue, head)
        node, source = queue[head], passed_on[head]
        head += 1
        for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
            other = np.uint32(col[entry])
            if full[other]:
                continue
            free = 0
            while label[other, free] >= 0 and label[other, free] != source:
                free += 1
            if label[other, free] < 0:
                label[other, free], distance[other, free] = source, length
                full[other] = free == count - 1
                queue[tail], passed_on[tail] = other, source
                tail += 1


@kernel
def _key(distance: float) -> np.int64:
    return (np.float64(distance).view(np.int64) + (1 << NOISE_BITS - 1)) >> NOISE_BITS


@kernel
def _dijkstra(
    ptr: np.ndarray,
    col: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    label: np.ndarray,
    distance: np.ndarray,
) -> None:
    # A node's labels are sorted, the settled ones first. The heap has an item for each label that
    # a node has held: its distance's key, then its source and node in one integer.
    last = label.shape[1] - 1
    settled, worst = np.zeros(len(label), np.int32), np.full(len(label), _key(np.inf))
    heap = [(np.int64(0), source << 32 | node) for source, node in enumerate(sources)]
    for source, node in enumerate(sources):
        label[node, 0], distance[node, 0] = source, 0
    while heap:
        item = heapq.heappop(heap)[1]
        source, node = item >> 32, item & 0xFFFFFFFF
        if settled[node] > last or label[node, settled[node]] != source:
            continue  # a better label has replaced this one
        start = distance[node, settled[node]]
        settled[node] += 1
        for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
            other, length = np.uint32(col[entry]), start + lengths[entry]
            key = _key(length)
            if key > worst[other]:
                continue
            # The new label replaces its source's old one, or else the last.
            slot = 0
            while slot < last and label[other, slot] != source:
                slot += 1
            if slot < settled[other] or not _beats(key, source, label, distance, other, slot):
                continue
            while slot > settled[other] and _beats(key, source, label, distance, other, slot - 1):
                label[other, slot] = label[other, slot - 1]
                distance[other, slot] = distance[other, slot - 1]
                slot -= 1
            label[other, slot], distance[other, slot] = source, length
            worst[other] = _key(distance[other, last])
            heapq.heappush(heap, (key, source << 32 | np.int64(other)))


@kernel(inline="always")
def _beats(
    key: int, source: int, label: np.ndarray, distance: np.ndarray, node: int, slot: int
) -> bool:
    held = _key(distance[node, slot])
    return bool(key < held or (key == held and source < label[node, slot]))
