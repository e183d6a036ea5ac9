"""Move nodes between modules while that shortens the map equation."""

import math
from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.modules import (
    TINY,
    Adjacency,
    Module,
    Partition,
    count_in,
    jumps_between,
    module_cost,
    next_empty,
    sum_links,
    xlogx,
)

_MAX_SWEEPS = 30
_NEW_MODULE = -1
# A node is visited again once links of this share of its lead over the next module have moved.
_SLACK_PER_NAT = 0.15
# How far `_rough_rise` may be off, in nats per unit of the node's exit and enter flow.
_ROUGHNESS = 0.02 * math.log(2)

_FAST = {"contract", "nnan", "ninf", "nsz"}
_MANTISSAS = 1 + (np.arange(512) + 0.5) / 512
_SLOPE_OFFSETS = 1 + np.log(_MANTISSAS) - (_MANTISSAS + 1022) * math.log(2)


class _Rates(NamedTuple):
    """What a module would hold after a move."""

    flow: float
    exit: float
    enter: float


@kernel(fastmath=_FAST)
def move_nodes(
    links: Adjacency,
    nodes: np.ndarray,
    partition: Partition,
    order: np.ndarray,
    slack: np.ndarray,
    enclosing: np.ndarray,
    teleports: bool,
) -> None:
    """Visit the nodes without `slack` in `order` until none moves. Writes `partition` and `slack`.

    Candidates are ranked roughly; the best is taken only if the exact codelength falls. Given
    labels as `enclosing`, one sweep refines them: lone nodes join modules inside their label.
    """
    labels, modules, index_rates = partition.labels, partition.modules, partition.index_rates
    refining = len(enclosing) > 0
    near = np.empty(len(nodes) + 2, np.uint32)
    empty, previous = 0, order[0]
    for _ in range(1 if refining else _MAX_SWEEPS):
        settled = True
        for i in order:
            if slack[i] > 0.0:
                continue
            node, home = nodes[i], modules[labels[i]]
            alone = home.size == node.size
            if refining and not alone:
                continue
            count = sum_links(links, i, partition, enclosing, near)
            inside = home.link
            if teleports:
                inside += jumps_between(node, home) - jumps_between(node, node)
                # Jumps join all nodes; one module that no link leads to stands for the rest.
                allowed = not refining or enclosing[previous] == enclosing[i]
                if allowed and nodes[previous].group == node.group:
                    near[count] = labels[previous]
                    count += np.uint64(modules[labels[previous]].link == 0.0)
                previous = i
            home.link = 0.0
            if alone and count == 0:
                slack[i] = TINY
                continue

            index_slope = _rough_slope(index_rates[node.group])
            stay = node.cost
            if not alone:
                stay = _rough_rise(_without(home, node, inside), node, inside, index_slope)
            choice, joined, best, second = _rank(node, alone, modules, near[:count], index_slope)
            slack[i] = _SLACK_PER_NAT * abs(best - stay) + TINY
            if best > stay + _ROUGHNESS * (node.exit + node.enter):
                continue

            if choice == _NEW_MODULE:
                choice = empty = next_empty(modules, empty)
            if not _move_if_shorter(node, home, inside, modules[choice], joined, index_rates):
                continue
            labels[i], settled = choice, False
            if not refining:
                slack[i] = _SLACK_PER_NAT * (min(second, stay) - best) + TINY
                for entry in range(links.ptr[i], links.ptr[i + 1]):
                    j = links.col[entry]
                    slack[j] -= (labels[j] != choice) * weight_at(links.weight, entry)
        if settled:
            break


@kernel(fastmath=_FAST, inline="always")
def _rank(
    node: Module, alone: bool, modules: np.ndarray, candidates: np.ndarray, index_slope: float
) -> tuple[int, float, float, float]:
    """The best module, the flow between it and `node`, its rise, and the next best's rise."""
    choice, joined = _NEW_MODULE, 0.0
    best, second = (1e300 if alone else node.cost), 1e300
    for label in candidates:
        other = modules[label]
        link = other.link + jumps_between(node, other)
        other.link = 0.0
        rise = _rough_rise(other, node, link, index_slope)
        second = min(second, max(rise, best))
        if rise < best:
            choice, joined, best = label, link, rise
    return choice, joined, best, second


@kernel(fastmath=_FAST)
def _move_if_shorter(
    node: Module, home: Module, inside: float, other: Module, joined: float, index_rates: np.ndarray
) -> bool:
    """`inside` and `joined` are the flows between the node and the two modules."""
    rest = _without(home, node, inside)
    union = _Rates(
        other.flow + node.flow, other.exit + node.exit - joined, other.enter + node.enter - joined
    )
    rest_cost, union_cost = module_cost(rest), module_cost(union)
    rate = index_rates[node.group]
    new_rate = rate + inside - joined
    change = union_cost - other.cost + rest_cost - home.cost
    change += xlogx(new_rate) - xlogx(rate)
    if change >= -1e-9 * (node.exit + node.enter) - 1e-15:
        return False
    index_rates[node.group] = new_rate
    home.flow, home.exit, home.enter = rest.flow, rest.exit, rest.enter
    other.flow, other.exit, other.enter = union.flow, union.exit, union.enter
    home.cost, other.cost = rest_cost, union_cost
    count_in(home, node, -1)
    count_in(other, node, 1)
    return True


@kernel(fastmath=_FAST)
def _without(module: Module, node: Module, link: float) -> _Rates:
    if module.size == node.size:  # an empty module holds no rounding residue
        return _Rates(0.0, 0.0, 0.0)
    return _Rates(
        module.flow - node.flow, module.exit - node.exit + link, module.enter - node.enter + link
    )


@kernel(fastmath=_FAST)
def _rough_rise(module: Module, node: Module, link: float, index_slope: float) -> float:
    """What `node` adds to the codelength in `module`, by the midpoint rule, up to a constant."""
    more_exit, more_enter = node.exit - link, node.enter - link
    more_use = node.flow + more_exit
    return (
        more_use * _rough_slope(module.flow + module.exit + 0.5 * more_use)
        - more_exit * _rough_slope(module.exit + 0.5 * more_exit)
        - more_enter * _rough_slope(module.enter + 0.5 * more_enter)
        - link * index_slope
    )


@kernel(fastmath=_FAST)
def _rough_slope(x: float) -> float:
    """1 + ln |x|, the derivative of x ln x, to three decimals.

    Read as an integer, a float is its binary logarithm, scaled, shifted, and linear between
    powers of two. The table corrects that by the mantissa's first nine bits.
    """
    bits = np.float64(abs(x)).view(np.int64)
    return bits * (2.0**-52 * math.log(2)) + _SLOPE_OFFSETS[np.uint64(bits >> 43 & 511)]
