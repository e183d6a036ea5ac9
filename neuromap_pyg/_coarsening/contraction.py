"""Sum a graph's links and nodes by module. Both nodes and modules are `MODULE` records."""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.modules import MODULE
from neuromap_pyg._search.records import set_costs, sum_modules

UNLISTED = -1


class TolledLinks(NamedTuple):
    """Symmetric, in CSR form and without self-loops."""

    ptr: np.ndarray
    col: np.ndarray
    flow: np.ndarray  #: F + Fᵀ
    toll: np.ndarray  #: what a cut through the link adds to the codelength


@kernel
def new_links(num_nodes: int, num_links: int) -> TolledLinks:
    """Room for that many."""
    ptr, col = np.zeros(num_nodes + 1, np.int64), np.empty(num_links, np.int32)
    return TolledLinks(ptr, col, np.empty(num_links), np.empty(num_links))


@kernel
def contract(
    links: TolledLinks, nodes: np.ndarray, labels: np.ndarray
) -> tuple[TolledLinks, np.ndarray]:
    """The graph of the modules, whose ids have no gaps."""
    count = labels.max() + 1
    first_member, next_member = np.full(count, -1), np.empty(len(nodes), np.int64)
    for i in range(len(nodes) - 1, -1, -1):
        next_member[i] = first_member[labels[i]]
        first_member[labels[i]] = i
    coarse = new_links(count, links.ptr[-1] + 1)
    _link_modules(links, labels, first_member, next_member, coarse, np.full(count, UNLISTED))
    return coarse, modules_of(links, nodes, labels, count)


@kernel
def modules_of(links: TolledLinks, nodes: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    inside = np.zeros(len(nodes))
    for i in range(len(nodes)):
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            inside[i] += (labels[links.col[entry]] == labels[i]) * links.flow[entry] / 2
    modules = np.zeros(count, MODULE)
    sum_modules(nodes, labels, inside, modules)
    set_costs(modules)
    return modules


@subroutine
def list_module(sums: TolledLinks, place: np.ndarray, label: int, entry: int) -> None:
    """Give the module `label` this entry of `sums`, and note that in `place`."""
    place[label] = entry
    sums.col[entry] = label
    sums.flow[entry] = sums.toll[entry] = 0.0


@subroutine
def add_links(
    links: TolledLinks, i: int, labels: np.ndarray, sums: TolledLinks, place: np.ndarray, size: int
) -> int:
    """Add node i's links to `sums`, at the `place` of their modules. New ones go from `size` on."""
    for entry in range(links.ptr[i], links.ptr[i + 1]):
        label = labels[links.col[entry]]
        if place[label] == UNLISTED:
            list_module(sums, place, label, size)
            size += 1
        sums.flow[place[label]] += links.flow[entry]
        sums.toll[place[label]] += links.toll[entry]
    return size


@subroutine
def _link_modules(
    links: TolledLinks,
    labels: np.ndarray,
    first_member: np.ndarray,
    next_member: np.ndarray,
    coarse: TolledLinks,
    place: np.ndarray,
) -> None:
    """Writes `coarse`, whose spare last entry takes the links inside modules, and `place`."""
    size, spare = 0, len(coarse.col) - 1
    for label in range(len(first_member)):
        list_module(coarse, place, label, spare)
        i = first_member[label]
        while i >= 0:
            size = add_links(links, i, labels, coarse, place, size)
            i = next_member[i]
        coarse.ptr[label + 1] = size
        place[label] = UNLISTED
        for entry in range(coarse.ptr[label], size):
            place[coarse.col[entry]] = UNLISTED
