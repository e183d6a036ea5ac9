"""What a node's move does to the map equation, and to modularity.

A rise is what a node adds to the objective in a module, up to a constant; less is better. A link
is the flow between a node and a module, both ways. Modularity's null model is kept as the records'
jumps, so its rise is the jumps less the links.
"""

import math
from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._search.logarithm import rough_slope, x_log_x
from neuromap_pyg._search.modules import (
    MODULARITY,
    WITH_JUMPS,
    Module,
    count_in,
    jumps_between,
    module_cost,
)

# A node is visited again once links of this share of its lead over the next module have moved.
_SLACK_PER_NAT = 0.15
_SLACK_PER_MODULARITY = 0.25
# How far a rough rise may be off, in nats per unit of the node's exit and enter flow.
_ROUGHNESS = 0.02 * math.log(2)


class _Rates(NamedTuple):
    """What a module would hold after a move."""

    flow: float
    exit: float
    enter: float
    source: float
    target: float


@subroutine
def rise_in(objective: int, module: Module, node: Module, link: float, slope: float) -> float:
    """Rough, for the map equation: by the midpoint rule, with the index rate's `slope`."""
    if objective == MODULARITY:
        return jumps_between(node, module) - link
    if objective == WITH_JUMPS:
        link += jumps_between(node, module)
    more_exit, more_enter = node.exit - link, node.enter - link
    more_use = node.flow + more_exit
    use = more_use * rough_slope(module.flow + module.exit + 0.5 * more_use)
    leaving = entering = more_exit * rough_slope(module.exit + 0.5 * more_exit)
    if node.enter != node.exit or module.enter != module.exit:
        entering = more_enter * rough_slope(module.enter + 0.5 * more_enter)
    return use - leaving - entering - link * slope


@subroutine
def rise_alone(objective: int, node: Module) -> float:
    return 0.0 if objective == MODULARITY else node.cost


@subroutine
def rise_at_home(objective: int, home: Module, node: Module, link: float, slope: float) -> float:
    if home.size == node.size:
        return rise_alone(objective, node)
    return rise_in(objective, without(home, node, link), node, link, slope)


@subroutine
def doubt(objective: int, node: Module) -> float:
    """By how much a rise may be above the one at home, and yet the move be worth a try."""
    return 0.0 if objective == MODULARITY else _ROUGHNESS * (node.exit + node.enter)


@subroutine
def slack_of(objective: int, lead: float) -> float:
    return lead * (_SLACK_PER_MODULARITY if objective == MODULARITY else _SLACK_PER_NAT)


@subroutine
def move_if_better(
    objective: int,
    node: Module,
    home: Module,
    home_link: float,
    other: Module,
    other_link: float,
    index_rates: np.ndarray,
    toll: float,
) -> bool:
    """Decided exactly, with a margin so that rounding moves no node.

    Under the map equation the move must also save the `toll`, in nats.
    """
    rest = without(home, node, home_link)
    if objective == MODULARITY:
        stay = rise_in(objective, rest, node, home_link, 0.0)
        if rise_in(objective, other, node, other_link, 0.0) >= stay - 1e-10 * node.target - 1e-15:
            return False
    else:
        joined = other_link + jumps_between(node, other)
        union = united(other, node, joined)
        rest_cost = module_cost(rest) if home.size > node.size else 0.0
        union_cost, rate = module_cost(union), index_rates[node.group]
        new_rate = rate + home_link + jumps_between(node, rest) - joined
        change = union_cost - other.cost + rest_cost - home.cost + x_log_x(new_rate) - x_log_x(rate)
        if change + toll >= -1e-9 * (node.exit + node.enter) - 1e-15:
            return False
        index_rates[node.group] = new_rate
        home.flow, home.exit, home.enter, home.cost = rest.flow, rest.exit, rest.enter, rest_cost
        other.flow, other.exit, other.enter = union.flow, union.exit, union.enter
        other.cost = union_cost
    count_in(home, node, -1)
    count_in(other, node, 1)
    return True


@subroutine
def united(first: Module, second: Module, joined: float) -> _Rates:
    """`joined` is all flow between them, along links and by jumps."""
    return _Rates(
        first.flow + second.flow,
        first.exit + second.exit - joined,
        first.enter + second.enter - joined,
        0.0,
        0.0,
    )


@subroutine
def without(home: Module, node: Module, link: float) -> _Rates:
    if home.size == node.size:  # an empty module holds no rounding residue
        return _Rates(0.0, 0.0, 0.0, 0.0, 0.0)
    inside = link + jumps_between(node, home) - jumps_between(node, node)
    return _Rates(
        home.flow - node.flow,
        home.exit - node.exit + inside,
        home.enter - node.enter + inside,
        home.source - node.source,
        home.target - node.target,
    )
