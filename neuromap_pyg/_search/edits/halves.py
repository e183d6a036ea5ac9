"""A weak cut through each module, from a few sweeps over the links inside it."""

import random
from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search import records
from neuromap_pyg._search.adjacency import Adjacency, label_components
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.contraction import LINK_COST
from neuromap_pyg._search.edits.prices import NEVER, coupling, split_price
from neuromap_pyg._search.modules import TINY, Partition, empty_modules
from neuromap_pyg._search.moves.objectives import without
from neuromap_pyg._search.moves.order import at_random

_AVERAGINGS, _VOTES = 6, 2  # sweeps
_SLOW = 0.5  # a coupling below which the sweeps may have missed a still weaker cut
_LEAST_PART = 0.1  # of a module, for a component to be its half


class Halves(NamedTuple):
    nodes: np.ndarray  #: those that leave if their module splits
    price: np.ndarray  #: [modules]: in nats; `NEVER` where no cut was found
    coupling: np.ndarray  #: [modules]: 1 where none was
    size: np.ndarray  #: [modules]: of the smaller half
    flow: np.ndarray  #: [modules]: of the lighter half

    def split(self, labels: np.ndarray, modules: np.ndarray) -> np.ndarray:
        """`labels`, with new ids from the highest on for a half of each of these `modules`."""
        new_id = np.arange(len(self.price))
        new_id[modules] = len(new_id) + np.arange(len(modules))
        labels = labels.astype(np.int64)
        labels[self.nodes] = new_id[labels[self.nodes]]
        return labels


def find_halves(
    level: Level,
    partition: Partition,
    is_tried: np.ndarray,
    rng: random.Random,
    by_components: bool = False,
) -> Halves:
    """Of the modules 0..k-1 where `is_tried` [k].

    Random values, averaged again and again over neighbours, even out last across a module's
    weakest cut, as in the power method for its Fiedler vector. Majority votes tidy their signs.
    Where values spread slowly, that misses even a module that has come apart, which
    `by_components` finds.
    """
    labels = partition.labels
    nodes = is_tried[labels].nonzero()[0]
    inner = _inner_links(level.links, labels, nodes)
    values = at_random(level, rng) / len(level) - 0.5
    work = np.bincount(labels, inner.stop - inner.start, len(is_tried)).cumsum().astype(np.int64)
    bounds = split_rows(np.append(0, work), LINK_COST)
    run_ranges(_diffuse, bounds, inner, labels, nodes, values)
    halves = _weighed(level, partition, inner, nodes[values[nodes] > 0], values, len(is_tried))
    is_slow = (halves.coupling > 0) & (halves.coupling < _SLOW)
    if not (by_components and is_slow.any()):
        return halves
    slow = is_slow[labels].nonzero()[0]
    within_slow = inner._replace(stop=np.where(is_slow[labels], inner.stop, inner.start))
    _part_components(label_components(within_slow)[slow], labels[slow], slow, values)
    return _weighed(level, partition, inner, nodes[values[nodes] > 0], values, len(is_tried))


def _weighed(
    level: Level,
    partition: Partition,
    inner: Adjacency,
    leaving: np.ndarray,
    values: np.ndarray,
    count: int,
) -> Halves:
    labels = partition.labels
    inside, cut = _links_by_side(inner, leaving, values)
    parts = empty_modules(count)
    records.sum_modules(level.nodes[leaving], labels[leaving], inside, parts)
    price, couplings = _prices(partition, parts, np.bincount(labels[leaving], cut, count) + 0.0)
    size, flow = (
        np.minimum(parts[name], partition.modules[name][:count] - parts[name])
        for name in ("size", "flow")
    )
    return Halves(leaving, price, couplings, size, flow)


def _part_components(
    component: np.ndarray, module: np.ndarray, nodes: np.ndarray, values: np.ndarray
) -> None:
    """Write to `values` the sides of the modules with two large components: one, and the rest."""
    is_large = np.bincount(component)[component] >= _LEAST_PART * np.bincount(module)[module]
    first = np.full(module.max() + 1, -1)
    first[module[is_large]] = component[is_large]
    is_apart = np.bincount(module, is_large & (component != first[module]))[module] > 0
    values[nodes[is_apart]] = np.where(component == first[module], 1.0, -1.0)[is_apart]


@kernel
def _inner_links(links: Adjacency, labels: np.ndarray, nodes: np.ndarray) -> Adjacency:
    """The links of `nodes` to others in their module, side by side so that sweeps read less."""
    room = np.int64(1)
    for i in nodes:
        room += np.int64(links.stop[i] - links.start[i])
    start, stop = np.zeros(len(labels), np.uint64), np.zeros(len(labels), np.uint64)
    is_weighted = len(links.weight) > 1
    col = np.empty(room, np.uint32)
    weight = np.empty(room + 1) if is_weighted else links.weight
    size = np.uint64(0)
    for i in nodes:
        start[i] = size
        for entry in range(links.start[i], links.stop[i]):
            col[size] = j = links.col[entry]
            if is_weighted:
                weight[size] = links.weight[entry]
            size += np.uint64((labels[j] == labels[i]) & (j != i))
        stop[i] = size
    return Adjacency(start, stop, col, weight)


@kernel
def _diffuse(
    first: int,
    last: int,
    inner: Adjacency,
    labels: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
) -> None:
    """Sweep these modules in place, which converges twice as fast as a product.

    Their nodes' `values` end as 1 and -1.
    """
    nodes = nodes[(labels[nodes] >= first) & (labels[nodes] < last)]
    for sweep in range(_AVERAGINGS + _VOTES):
        is_vote = sweep >= _AVERAGINGS
        sums, volumes = np.zeros(last), np.full(last, TINY)
        for i in nodes:
            around, degree = 0.0, 0.0
            for entry in range(inner.start[i], inner.stop[i]):
                weight = weight_at(inner.weight, entry)
                around += weight * values[inner.col[entry]]
                degree += weight
            if not is_vote:
                values[i] = around / (degree + TINY)
                sums[labels[i]] += around
                volumes[labels[i]] += degree
            elif around != 0:
                values[i] = np.sign(around)
        if sweep == _AVERAGINGS - 1:
            for i in nodes:
                values[i] = 1.0 if values[i] > sums[labels[i]] / volumes[labels[i]] else -1.0


@kernel
def _links_by_side(
    inner: Adjacency, nodes: np.ndarray, side: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `nodes`, half of its links to its own side, and all those to the other."""
    inside, cut = np.zeros(len(nodes)), np.zeros(len(nodes))
    for k, i in enumerate(nodes):
        for entry in range(inner.start[i], inner.stop[i]):
            weight, is_across = weight_at(inner.weight, entry), side[inner.col[entry]] != side[i]
            cut[k] += weight * is_across
            inside[k] += weight / 2 * (not is_across)
    return inside, cut


@kernel
def _prices(
    partition: Partition, parts: np.ndarray, cut: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    price, couplings = np.full(len(parts), NEVER), np.ones(len(parts))
    for m, part in enumerate(parts):
        whole = partition.modules[m]
        if 0 < part.size < whole.size:
            price[m] = split_price(whole, part, cut[m], partition.index_rates[0])
            couplings[m] = coupling(without(whole, part, cut[m]), part, cut[m])
    return price, couplings
