"""A node's visit: find its best module, and change nothing that other visits read."""

from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import (
    Adjacency,
    prefetch_at_neighbors,
    prefetch_row,
    row_length,
)
from neuromap_pyg._search.link_sums import LinkSums, add_link, slots_for, take_sum
from neuromap_pyg._search.logarithm import rough_slope
from neuromap_pyg._search.modules import TINY, WITH_JUMPS, Partition
from neuromap_pyg._search.moves.objectives import (
    doubt,
    rise_alone,
    rise_at_home,
    rise_in,
    slack_of,
)

VISIT = np.dtype(
    [
        ("node", "u4"),
        ("before", "u4"),  # the node of the visit before
        ("choice", "i4"),  # a module, `STAY` or `NEW_MODULE`
        ("is_contested", "?"),  # whether a neighbour is in the same batch, and may move first
        ("home_link", "f8"),
        ("chosen_link", "f8"),
        ("slack", "f8"),
    ],
    align=True,
)
Visit = Any  #: a `VISIT` record, as kernels see it
STAY, NEW_MODULE = -1, -2

#: Set in the labels of the nodes of the present batch.
IN_BATCH = np.uint32(1 << 31)
_NEVER = 1e300


class Problem(NamedTuple):
    objective: int
    links: Adjacency
    nodes: np.ndarray
    partition: Partition
    enclosing: np.ndarray  #: labels inside which lone nodes join others; empty for free moves


@subroutine
def is_refining(problem: Problem) -> bool:
    return len(problem.enclosing) > 0


@subroutine
def module_of(labels: np.ndarray, i: int) -> np.uint32:
    return np.uint32(labels[i] & ~IN_BATCH)


@subroutine
def propose_moves(problem: Problem, visits: np.ndarray, table: LinkSums) -> None:
    _prefetch_rows(problem, visits)
    for k in range(len(visits)):
        _prefetch_modules(problem, visits[min(k + 2, len(visits) - 1)].node)
        _propose(problem, visits[k], table)


@subroutine
def _prefetch_rows(problem: Problem, visits: np.ndarray) -> None:
    links, labels = problem.links, problem.partition.labels
    for visit in visits:
        prefetch(problem.nodes, visit.node)
        prefetch(problem.partition.modules, module_of(labels, visit.node))
        prefetch_row(links, visit.node)
    for visit in visits:
        prefetch_at_neighbors(links, visit.node, labels)


@subroutine
def _prefetch_modules(problem: Problem, i: int) -> None:
    links, labels = problem.links, problem.partition.labels
    for entry in range(links.start[i], links.stop[i]):
        prefetch(problem.partition.modules, module_of(labels, links.col[entry]))


@subroutine
def _propose(problem: Problem, visit: Visit, table: LinkSums) -> None:
    objective, partition = problem.objective, problem.partition
    node, home = (
        problem.nodes[visit.node],
        partition.modules[module_of(partition.labels, visit.node)],
    )
    is_alone = home.size == node.size
    visit.choice, visit.slack = STAY, TINY  # any slack keeps it out of the queue
    if is_refining(problem) and not is_alone:
        return
    count = _sum_links(problem, visit, table)
    visit.home_link = take_sum(table, 0)[1]
    slope = rough_slope(partition.index_rates[node.group])
    stay = rise_at_home(objective, home, node, visit.home_link, slope)

    choice, chosen_link = NEW_MODULE, 0.0
    best, second = (_NEVER if is_alone else rise_alone(objective, node)), _NEVER
    for place in range(np.uint64(1), count):
        label, link = take_sum(table, place)
        rise = rise_in(objective, partition.modules[label], node, link, slope)
        second = min(second, max(rise, best))
        if rise < best:
            choice, chosen_link, best = label, link, rise
    if best < stay + doubt(objective, node):
        visit.choice, visit.chosen_link = choice, chosen_link
        visit.slack += slack_of(objective, abs(min(second, stay) - best))
    elif best < _NEVER:
        visit.slack += slack_of(objective, best - stay)


@subroutine
def _sum_links(problem: Problem, visit: Visit, table: LinkSums) -> np.uint64:
    """Fill `table` with the node's links to each module, its own first, and count those."""
    links, labels, i = problem.links, problem.partition.labels, visit.node
    slots = slots_for(row_length(links, i) + 2)
    count = add_link(table, slots, np.uint64(0), module_of(labels, i), 0.0)
    marks = np.uint32(0)
    for entry in range(links.start[i], links.stop[i]):
        j = links.col[entry]
        if j != i and _may_join(problem, i, j):
            marks |= labels[j]
            weight = weight_at(links.weight, entry)
            count = add_link(table, slots, count, module_of(labels, j), weight)
    visit.is_contested = marks & IN_BATCH != 0
    if problem.objective == WITH_JUMPS:
        # Jumps join all nodes; one module that no link leads to stands for the rest.
        j = visit.before
        if problem.nodes[j].group == problem.nodes[i].group and _may_join(problem, i, j):
            count = add_link(table, slots, count, module_of(labels, j), 0.0)
    return count


@subroutine
def _may_join(problem: Problem, i: int, j: int) -> bool:
    return not is_refining(problem) or problem.enclosing[i] == problem.enclosing[j]
