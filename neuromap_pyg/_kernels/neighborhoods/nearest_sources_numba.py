"""Breadth-first search and Dijkstra's, from many sources, with a few labels per node."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import array, kernel
from neuromap_pyg._kernels.sparse.csr import Csr

#: The last bits of a float64 distance, which depend on the order in which lengths were added.
NOISE_BITS = 16


def first_to_reach(links: Csr, order: np.ndarray) -> np.ndarray:
    return _first_to_reach(*links.pattern, order)


def nearest_sources(links: Csr, sources: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    shape, pattern = (links.num_rows, count), links.pattern
    label, distance = np.empty(shape, np.int32), np.empty(shape)
    label.fill(-1)
    distance.fill(np.inf)
    if links.weight is None:
        _breadth_first(*pattern, sources, label, distance)
    else:
        _dijkstra(*pattern, array(links.weight), sources, label, distance)
    return label, distance


@kernel
def group_by_source(
    label: np.ndarray, distance: np.ndarray, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    cursor = np.zeros(len(sources) + 1, np.int64)
    for node in range(len(label)):
        for slot in range(1 if distance[node, 0] == 0 else label.shape[1]):
            cursor[label[node, slot] + 1] += label[node, slot] >= 0
    for source in range(len(sources)):
        cursor[source + 1] += cursor[source]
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
    queue, head, tail = np.empty(len(order), np.int32), 0, 0
    for root in order:
        if reached[root]:
            continue
        first[root] = reached[root] = True
        queue[tail] = root
        tail += 1
        while head < tail < len(order):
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
    count = label.shape[1]
    queue, head, tail = np.empty((label.size, 2), np.int32), 0, len(sources)
    full = np.zeros(len(label), np.bool_)
    for source, node in enumerate(sources):
        label[node, 0], distance[node, 0], full[node] = source, 0, count == 1
        queue[source, 0], queue[source, 1] = node, 0
    while head < tail < label.size:
        node, slot = queue[head, 0], queue[head, 1]
        source, length = label[node, slot], distance[node, slot] + 1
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
                queue[tail, 0], queue[tail, 1] = other, free
                tail += 1


@kernel
def _key(distance: float) -> np.int64:
    return (np.float64(distance).view(np.int64) + (1 << NOISE_BITS - 1)) >> NOISE_BITS


@kernel
def _before(key: int, source: int, other_key: int, other_source: int) -> bool:
    return (key < other_key) | ((key == other_key) & (source < other_source))


@kernel
def _dijkstra(
    ptr: np.ndarray,
    col: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    label: np.ndarray,
    distance: np.ndarray,
) -> None:
    # A node's labels are sorted, the settled ones first. The heap holds each node at most once,
    # under its first unsettled label, so its size does not grow with the links.
    last = label.shape[1] - 1
    settled, place = np.zeros(len(label), np.int32), np.full(len(label), -1, np.int32)
    heap, size = np.empty((len(label), 2), np.int64), len(sources)  # key, source << 32 | node
    worst = np.full(len(label), _key(np.inf))
    for source, node in enumerate(sources):
        label[node, 0], distance[node, 0], place[node] = source, 0, source
        heap[source, 0], heap[source, 1] = 0, source << 32 | node
    while size:
        node = heap[0, 1] & 0xFFFFFFFF
        slot = settled[node]
        source, start = int(np.int64(label[node, slot])), distance[node, slot]
        settled[node] += 1
        if slot < last and label[node, slot + 1] >= 0:
            key, item = _key(distance[node, slot + 1]), np.int64(label[node, slot + 1]) << 32 | node
        else:
            size -= 1
            key, item, place[node] = heap[size, 0], heap[size, 1], -1
        if size:
            _sift_down(heap, place, size, key, item)
        for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
            other, length = np.uint32(col[entry]), start + lengths[entry]
            key = _key(length)
            if key > worst[other]:
                continue
            # The new label replaces its source's old one, or else the last.
            slot = 0
            while slot < last and label[other, slot] != source:
                slot += 1
            first_open = settled[other]
            if slot < first_open or not _before(
                key, source, _key(distance[other, slot]), label[other, slot]
            ):
                continue
            while slot > first_open and _before(
                key, source, _key(distance[other, slot - 1]), label[other, slot - 1]
            ):
                label[other, slot] = label[other, slot - 1]
                distance[other, slot] = distance[other, slot - 1]
                slot -= 1
            label[other, slot], distance[other, slot] = source, length
            worst[other] = _key(distance[other, last])
            if slot == first_open:
                if place[other] < 0:
                    place[other] = size
                    size += 1
                _sift_up(heap, place, place[other], key, source << 32 | np.int64(other))


@kernel
def _sift_up(heap: np.ndarray, place: np.ndarray, hole: int, key: int, item: int) -> None:
    while hole:
        parent = (hole - 1) >> 2
        if not _before(key, item, heap[parent, 0], heap[parent, 1]):
            break
        heap[hole, 0], heap[hole, 1] = heap[parent, 0], heap[parent, 1]
        place[heap[hole, 1] & 0xFFFFFFFF] = hole
        hole = parent
    heap[hole, 0], heap[hole, 1], place[item & 0xFFFFFFFF] = key, item, hole


@kernel
def _sift_down(heap: np.ndarray, place: np.ndarray, size: int, key: int, item: int) -> None:
    hole = 0
    while 4 * hole + 1 < size:
        child = 4 * hole + 1
        child_key, child_item = heap[child, 0], heap[child, 1]
        for sibling in range(child + 1, min(child + 4, size)):
            if _before(heap[sibling, 0], heap[sibling, 1], child_key, child_item):
                child, child_key, child_item = sibling, heap[sibling, 0], heap[sibling, 1]
        if not _before(child_key, child_item, key, item):
            break
        heap[hole, 0], heap[hole, 1], place[child_item & 0xFFFFFFFF] = child_key, child_item, hole
        hole = child
    heap[hole, 0], heap[hole, 1], place[item & 0xFFFFFFFF] = key, item, hole
