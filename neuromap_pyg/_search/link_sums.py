"""Sum a row's links by the label at their ends, in a hash table that stays in the CPU's cache."""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel

_FREE = np.uint32(0xFFFFFFFF)
_MIN_SLOTS, _SLOTS_PER_LABEL = 1024, 8
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class LinkSums(NamedTuple):
    """Empty between rows: each used slot is emptied by `take_sum`."""

    labels: np.ndarray  #: [slots]
    sums: np.ndarray  #: [slots]
    used: np.ndarray  #: the slots in use, in the order of their first links


@kernel
def new_link_sums(most_labels: int) -> LinkSums:
    slots = np.int64(slots_for(most_labels))
    used = np.empty(most_labels + 1, np.uint32)
    return LinkSums(np.full(slots, _FREE, np.uint32), np.zeros(slots), used)


@subroutine
def slots_for(most_labels: int) -> np.uint64:
    """How much of the table a row takes: a power of two."""
    slots = _MIN_SLOTS
    while slots < _SLOTS_PER_LABEL * most_labels:
        slots *= 2
    return np.uint64(slots)


@subroutine
def add_link(table: LinkSums, slots: int, count: int, label: int, weight: float) -> np.uint64:
    """`count` is the number of slots in use, and the new one is returned."""
    last = slots - np.uint64(1)
    slot = (np.uint64(label) * _GOLDEN_RATIO >> np.uint64(32)) & last
    # One test for "neither free nor this label's", as which of the two holds cannot be predicted.
    while min(np.uint32(table.labels[slot] ^ label), np.uint32(table.labels[slot] ^ _FREE)) != 0:
        slot = (slot + np.uint64(1)) & last
    is_new = table.labels[slot] == _FREE
    table.used[count] = slot
    table.labels[slot] = label
    table.sums[slot] += weight
    return count + np.uint64(is_new)


@subroutine
def take_sum(table: LinkSums, place: int) -> tuple[int, float]:
    """The label that came in this place, and its links' sum."""
    slot = table.used[place]
    label, total = table.labels[slot], table.sums[slot]
    table.labels[slot], table.sums[slot] = _FREE, 0.0
    return label, total
