"""Move nodes to linked modules while that shortens the codelength, tolls included."""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._coarsening.contraction import (
    UNLISTED,
    TolledLinks,
    add_links,
    list_module,
    modules_of,
    new_links,
)
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.logarithm import x_log_x
from neuromap_pyg._search.modules import Module, count_in, jumps_between, module_cost

#: Gains closer than this, in nats per unit of flow, are tied, so that rounding decides nothing.
TIE = 1e-4
# In nats. Above the error of the visit rates, which is all the flow that some nodes have.
_LEAST_GAIN = 1e-9
_MAX_SWEEPS = 30


class _Outcome(NamedTuple):
    """What a module would hold after a move."""

    flow: float
    exit: float
    enter: float


@subroutine
def after_move(module: Module, node: Module, link: float, sign: int) -> _Outcome:
    """`module` with `node` (1) or without it (-1). `link` is the flow between it and the others."""
    return _Outcome(
        module.flow + sign * node.flow,
        module.exit + sign * (node.exit - link),
        module.enter + sign * (node.enter - link),
    )


@subroutine
def index_rate_of(modules: np.ndarray) -> float:
    rate = 0.0
    for label in range(len(modules)):
        rate += modules[label].enter
    return rate


@kernel
def move_nodes(links: TolledLinks, nodes: np.ndarray, labels: np.ndarray) -> bool:
    """Writes `labels`, and tells whether any changed."""
    modules = modules_of(links, nodes, labels, len(nodes))
    near, place = new_links(0, len(nodes)), np.full(len(nodes), UNLISTED)
    is_awake = np.ones(len(nodes), np.bool_)
    sweeps = 0
    while sweeps < _MAX_SWEEPS and _sweep(links, nodes, labels, modules, near, place, is_awake):
        sweeps += 1
    return sweeps > 0


@subroutine
def _sweep(
    links: TolledLinks,
    nodes: np.ndarray,
    labels: np.ndarray,
    modules: np.ndarray,
    near: TolledLinks,
    place: np.ndarray,
    is_awake: np.ndarray,
) -> bool:
    """Visit the nodes that are awake; a move wakes others. Writes all but `links` and `nodes`."""
    index_rate, has_moved = index_rate_of(modules), False
    for i in range(len(nodes)):
        if not is_awake[i]:
            continue
        is_awake[i] = False
        node, home = nodes[i], modules[labels[i]]
        count = _list_near(links, i, labels, near, place)
        if count == 1:
            continue
        home_link = near.flow[0] + jumps_between(node, home) - jumps_between(node, node)
        choice = _best_entry(node, home_link, modules, near, count, index_rate)
        if choice == 0:
            continue

        labels[i], has_moved = near.col[choice], True
        other = modules[labels[i]]
        link = near.flow[choice] + jumps_between(node, other)
        _apply_move(home, node, home_link, -1)
        _apply_move(other, node, link, 1)
        index_rate += home_link - link
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            is_awake[links.col[entry]] |= labels[links.col[entry]] != labels[i]
    return has_moved


@subroutine
def _list_near(
    links: TolledLinks, i: int, labels: np.ndarray, near: TolledLinks, place: np.ndarray
) -> int:
    """Sum node i's links by module into `near`, its own module first, and count the modules."""
    list_module(near, place, labels[i], 0)
    count = add_links(links, i, labels, near, place, 1)
    for entry in range(count):
        place[near.col[entry]] = UNLISTED
    return count


@subroutine
def _best_entry(
    node: Module,
    home_link: float,
    modules: np.ndarray,
    near: TolledLinks,
    count: int,
    index_rate: float,
) -> int:
    """The entry of `near` in whose module the node costs least; of tied ones, the first."""
    home = modules[near.col[0]]
    rest_cost = module_cost(after_move(home, node, home_link, -1))
    leaving = rest_cost - home.cost - x_log_x(index_rate) + near.toll[0]
    margin = TIE * (node.exit + node.enter) + _LEAST_GAIN
    choice, lowest = 0, 0.0
    for entry in range(1, count):
        other = modules[near.col[entry]]
        link = near.flow[entry] + jumps_between(node, other)
        joining = module_cost(after_move(other, node, link, 1)) - other.cost - near.toll[entry]
        change = leaving + joining + x_log_x(index_rate + home_link - link)
        if change < lowest - margin:
            choice, lowest = entry, change
    return choice


@subroutine
def _apply_move(module: Module, node: Module, link: float, sign: int) -> None:
    module.flow, module.exit, module.enter = after_move(module, node, link, sign)
    module.cost = module_cost(module)
    count_in(module, node, sign)
