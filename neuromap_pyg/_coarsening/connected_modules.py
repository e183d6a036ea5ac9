"""Connected modules with a short codelength, for thousands of small graphs.

The Louvain method on the map equation, compiled from end to end: on a molecule `_search` spends
many times longer in Python than this takes. Each graph is searched alone and without randomness,
so its modules do not depend on its batch. Self-loops are ignored, or a graph of modules would only
be divided into its nodes again.
"""

from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.logarithm import x_log_x
from neuromap_pyg._search.modules import jumps_between, module_cost
from neuromap_pyg.functional._flow import IN, NODE, OUT, SOURCE, TARGET

# Not in the order of the search's records, which Numba would take for a subtype, and warn.
_RATES = np.dtype([(name, "f8") for name in ("exit", "enter", "flow", "source", "target")])
_MAX_SWEEPS = 30
_WORK_PER_LINK = 1000  # in multiply-adds, for the split among threads
# Gains closer than this, in nats per unit of flow, are tied, so that rounding decides nothing.
_TIE = 1e-4


class Graphs(NamedTuple):
    """A batch, in the terms of `Flow`."""

    ptr: np.ndarray  #: of the symmetric links in CSR form
    col: np.ndarray
    counts: np.ndarray  #: float64, for `weight_at`
    unit: np.ndarray  #: [B]: turns `counts` into F + Fᵀ
    #: float64, for `weight_at`: the nats that a step along a link costs on top if it changes the
    #: module. Only differences count: the mean over each graph's steps is taken off.
    toll: np.ndarray
    masses: np.ndarray
    node_ptr: np.ndarray


class _Links(NamedTuple):
    ptr: np.ndarray
    col: np.ndarray
    flow: np.ndarray  #: F + Fᵀ
    toll: np.ndarray  #: what a cut through the link adds to the codelength


class _Rates(NamedTuple):
    """A `_RATES` record that is not stored."""

    flow: float
    exit: float
    enter: float
    source: float
    target: float


def connected_modules(
    graphs: Graphs, cycles: int, max_modules: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's module [N], numbered from 0 in each graph, and each graph's count [B].

    Args:
        graphs: The links and flows.
        cycles: How often at most the modules are merged and their nodes moved again.
        max_modules: In a graph. If it has more components than this, then in each of them, and
            the modules of a component have consecutive numbers.
    """
    labels, counts = np.empty(len(graphs.masses), np.int64), np.zeros(len(graphs.unit), np.int64)
    bounds = split_rows(graphs.ptr[graphs.node_ptr], _WORK_PER_LINK)
    run_ranges(_search_graphs, bounds, graphs, cycles, max_modules, labels, counts)
    return labels, counts


@kernel
def pieces(ptr: np.ndarray, col: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The connected parts of each label, numbered in the order of their first nodes."""
    piece = np.full(len(labels), -1)
    stack = np.empty(len(labels), np.int64)
    count = 0
    for first in range(len(labels)):
        if piece[first] >= 0:
            continue
        piece[first], stack[0], size = count, first, 1
        while size:
            size -= 1
            i = stack[size]
            for entry in range(ptr[i], ptr[i + 1]):
                j = col[entry]
                if piece[j] < 0 and labels[j] == labels[i]:
                    piece[j], stack[size] = count, j
                    size += 1
        count += 1
    return piece


@kernel
def _search_graphs(
    first_graph: int,
    last_graph: int,
    graphs: Graphs,
    cycles: int,
    max_modules: int,
    labels: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Writes `labels` and `counts`."""
    for graph in range(first_graph, last_graph):
        start = graphs.node_ptr[graph]
        if start < graphs.node_ptr[graph + 1]:
            links, nodes = _without_loops(graphs, graph)
            found = _capped(links, nodes, _search(links, nodes, cycles), max_modules)
            for i, label in enumerate(found):
                labels[start + i] = label
            counts[graph] = found.max() + 1


@kernel
def _without_loops(graphs: Graphs, graph: int) -> tuple[_Links, np.ndarray]:
    """The links and the nodes of one graph."""
    start, stop, masses = graphs.node_ptr[graph], graphs.node_ptr[graph + 1], graphs.masses
    nodes = np.zeros(stop - start, _RATES)
    kept = _room_for(len(nodes), graphs.ptr[stop] - graphs.ptr[start])
    size, all_flow, all_tolls, all_sources, all_targets = 0, 1e-300, 0.0, 0.0, 0.0
    for i in range(start, stop):
        loop = 0.0
        for entry in range(graphs.ptr[i], graphs.ptr[i + 1]):
            flow = weight_at(graphs.counts, entry) * graphs.unit[graph]
            if graphs.col[entry] == i:
                loop = flow / 2
                continue
            kept.col[size], kept.flow[size] = graphs.col[entry] - start, flow
            kept.toll[size] = flow * weight_at(graphs.toll, entry)
            all_flow += flow
            all_tolls += kept.toll[size]
            size += 1
        kept.ptr[i - start + 1] = size
        node = nodes[i - start]
        node.exit, node.enter = masses[i, OUT] - loop, masses[i, IN] - loop
        node.flow = masses[i, NODE] * (node.enter / masses[i, IN] if loop > 0 else 1.0)
        if masses.shape[1] > SOURCE:
            node.source, node.target = masses[i, SOURCE], masses[i, TARGET]
        all_sources += node.source
        all_targets += node.target
    for node in nodes:
        node.exit += node.source * (all_targets - node.target)
        node.enter += node.target * (all_sources - node.source)
    for entry in range(size):
        kept.toll[entry] -= kept.flow[entry] * (all_tolls / all_flow)
    return kept, nodes


@kernel
def _search(links: _Links, nodes: np.ndarray, cycles: int) -> np.ndarray:
    labels = np.arange(len(nodes))
    _move(links, nodes, labels)
    labels = pieces(links.ptr, links.col, labels)
    for _ in range(cycles):
        coarse_links, coarse_nodes = _contract(links, nodes, labels)
        has_merged = False
        while True:
            parents = np.arange(len(coarse_nodes))
            if not _move(coarse_links, coarse_nodes, parents):
                break
            parents = pieces(coarse_links.ptr, coarse_links.col, parents)
            if parents[-1] == len(parents) - 1:
                break
            coarse_links, coarse_nodes = _contract(coarse_links, coarse_nodes, parents)
            labels, has_merged = parents[labels], True
        if not (has_merged and _move(links, nodes, labels)):
            break
        labels = pieces(links.ptr, links.col, labels)
    return labels


@kernel
def _move(links: _Links, nodes: np.ndarray, labels: np.ndarray) -> bool:
    """Move nodes to linked modules while that pays. Writes `labels`, and tells if any changed."""
    modules = _sum_modules(links, nodes, labels, len(nodes))
    near, place = _room_for(0, len(nodes)), np.full(len(nodes), -1)
    is_awake = np.ones(len(nodes), np.bool_)
    return _sweep(links, nodes, labels, modules, np.empty(len(nodes)), near, place, is_awake)


@subroutine
def _sweep(
    links: _Links,
    nodes: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    costs: np.ndarray,
    near: _Links,
    place: np.ndarray,
    is_awake: np.ndarray,
) -> bool:
    """`_move`, which writes all but `links` and `nodes`. `near` lists a node's own module first."""
    index_rate = 0.0
    for label in range(len(modules)):
        costs[label] = module_cost(modules[label])
        index_rate += modules[label].enter
    index_cost, has_moved = x_log_x(index_rate), False
    for _ in range(_MAX_SWEEPS):
        is_settled = True
        for i in range(len(nodes)):
            if not is_awake[i]:
                continue
            is_awake[i] = False
            node, home = nodes[i], labels[i]
            place[home], near.col[0], near.flow[0], near.toll[0] = 0, home, 0.0, 0.0
            count = _add_links(links, i, labels, near, place, 1)
            for entry in range(count):
                place[near.col[entry]] = -1
            if count == 1:
                continue

            inside = near.flow[0] + jumps_between(node, modules[home]) - jumps_between(node, node)
            rest = _added(modules[home], node, inside, -1.0)
            rest_cost = module_cost(rest)
            leaving = rest_cost - costs[home] - index_cost + near.toll[0]
            choice, lowest, joined, new_costs = home, 0.0, 0.0, (0.0, 0.0)
            for entry in range(1, count):
                label = near.col[entry]
                link = near.flow[entry] + jumps_between(node, modules[label])
                union_cost = module_cost(_added(modules[label], node, link, 1.0))
                new_index_cost = x_log_x(index_rate + inside - link)
                change = leaving + union_cost - costs[label] + new_index_cost - near.toll[entry]
                if change < lowest - _TIE * (node.exit + node.enter):
                    choice, lowest, joined = label, change, link
                    new_costs = union_cost, new_index_cost
            if choice == home:
                continue

            _store(modules[home], rest)
            _store(modules[choice], _added(modules[choice], node, joined, 1.0))
            costs[home], (costs[choice], index_cost) = rest_cost, new_costs
            index_rate += inside - joined
            labels[i], is_settled, has_moved = choice, False, True
            for entry in range(links.ptr[i], links.ptr[i + 1]):
                is_awake[links.col[entry]] |= labels[links.col[entry]] != choice
        if is_settled:
            break
    return has_moved


@kernel
def _capped(links: _Links, nodes: np.ndarray, labels: np.ndarray, max_modules: int) -> np.ndarray:
    """With the cheapest merges of linked modules that meet the cap, in a few rounds."""
    if labels.max() < max_modules:
        return labels
    component = pieces(links.ptr, links.col, np.zeros_like(labels))
    # The nodes that share one cap.
    group = component if component.max() >= max_modules else np.zeros_like(labels)
    while True:
        module_group = np.empty(labels.max() + 1, np.int64)
        excess = np.full(group.max() + 1, -max_modules)
        for i, label in enumerate(labels):
            module_group[label] = group[i]
        for each in module_group:
            excess[each] += 1
        if excess.max() <= 0:
            rank = np.empty_like(module_group)
            for place, label in enumerate(np.argsort(module_group, kind="mergesort")):
                rank[label] = place
            return rank[labels]
        partner, rise = _cheapest_merges(*_contract(links, nodes, labels))
        allowed = (excess + 2) // 3  # the prices are stale after a merge
        root = np.arange(len(partner))
        for label in np.argsort(rise, kind="mergesort"):
            own, other = _root(root, label), _root(root, partner[label])
            if own != other and allowed[module_group[label]] > 0:
                root[own] = other
                allowed[module_group[label]] -= 1
        for i, label in enumerate(labels):
            labels[i] = _root(root, label)
        labels = pieces(links.ptr, links.col, labels)


@kernel
def _cheapest_merges(links: _Links, modules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each module's best linked partner, or itself, and the rise of the codelength in ties."""
    partner, rise = np.arange(len(modules)), np.full(len(modules), 2**62)
    index_rate, total = 0.0, 1e-300
    for module in modules:
        index_rate += module.enter
        total += module.flow
    for i, module in enumerate(modules):
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            other = modules[links.col[entry]]
            link = links.flow[entry] + jumps_between(module, other)
            change = module_cost(_added(module, other, link, 1.0)) - links.toll[entry]
            change -= module_cost(module) + module_cost(other)
            change += x_log_x(index_rate - link) - x_log_x(index_rate)
            ties = round(change / total * len(modules) / _TIE)
            if ties < rise[i]:
                partner[i], rise[i] = links.col[entry], ties
    return partner, rise


@kernel
def _root(parent: np.ndarray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def _contract(links: _Links, nodes: np.ndarray, labels: np.ndarray) -> tuple[_Links, np.ndarray]:
    """The graph of the modules, whose ids have no gaps."""
    count = labels.max() + 1
    first_member, next_member = np.full(count, -1), np.empty(len(nodes), np.int64)
    for i in range(len(nodes) - 1, -1, -1):
        next_member[i], first_member[labels[i]] = first_member[labels[i]], i
    coarse = _room_for(count, links.ptr[-1] + 1)
    _link_modules(links, labels, first_member, next_member, coarse, np.full(count, -1))
    return coarse, _sum_modules(links, nodes, labels, count)


@subroutine
def _link_modules(
    links: _Links,
    labels: np.ndarray,
    first_member: np.ndarray,
    next_member: np.ndarray,
    coarse: _Links,
    place: np.ndarray,
) -> None:
    """Writes `coarse`, whose last entry takes the links inside modules, and `place`."""
    size, last = 0, len(coarse.col) - 1
    coarse.flow[last] = coarse.toll[last] = 0.0
    for label in range(len(first_member)):
        place[label], i = last, first_member[label]
        while i >= 0:
            size = _add_links(links, i, labels, coarse, place, size)
            i = next_member[i]
        coarse.ptr[label + 1], place[label] = size, -1
        for entry in range(coarse.ptr[label], size):
            place[coarse.col[entry]] = -1


@kernel(inline="always")
def _add_links(
    links: _Links, i: int, labels: np.ndarray, sums: _Links, place: np.ndarray, size: int
) -> int:
    """Add node i's links to `sums`, at the `place` of their modules. New ones go from `size` on."""
    for entry in range(links.ptr[i], links.ptr[i + 1]):
        label = labels[links.col[entry]]
        if place[label] < 0:
            place[label], sums.col[size], sums.flow[size], sums.toll[size] = size, label, 0.0, 0.0
            size += 1
        sums.flow[place[label]] += links.flow[entry]
        sums.toll[place[label]] += links.toll[entry]
    return size


@kernel
def _sum_modules(links: _Links, nodes: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    modules = np.zeros(count, _RATES)
    for i, node in enumerate(nodes):
        module = modules[labels[i]]
        inside = jumps_between(node, module)
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            inside += (labels[links.col[entry]] == labels[i]) * links.flow[entry] / 2
        _store(module, _added(module, node, inside, 1.0))
    return modules


@kernel
def _added(module: Any, node: Any, link: float, sign: float) -> _Rates:
    """`module` with or without `node`; `link` is the flow between the node and the others."""
    return _Rates(
        module.flow + sign * node.flow,
        module.exit + sign * (node.exit - link),
        module.enter + sign * (node.enter - link),
        module.source + sign * node.source,
        module.target + sign * node.target,
    )


@kernel
def _store(module: Any, rates: _Rates) -> None:
    module.flow, module.exit, module.enter = rates.flow, rates.exit, rates.enter
    module.source, module.target = rates.source, rates.target


@kernel
def _room_for(num_nodes: int, num_links: int) -> _Links:
    ptr, col = np.zeros(num_nodes + 1, np.int64), np.empty(num_links, np.int32)
    return _Links(ptr, col, np.empty(num_links), np.empty(num_links))
