"""Move nodes between modules while that improves the objective.

Nodes wait in a queue, and are visited in batches. All threads propose moves for a batch; then one
takes them in order, each only if it still is an improvement. Batches do not depend on the number of
threads, so neither does the result.

A visit leaves a node with slack: the weight of its links whose other ends may move before it is
worth another visit. A node is in the queue just while its slack is not positive, so at most once.
"""

from typing import NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.team import (
    Team,
    claim,
    finish,
    is_dismissed,
    is_finished,
    offer,
    run_team,
    takes_lead,
)
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import prefetch_at_neighbors, prefetch_rows_after
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.link_sums import LinkSums, new_link_sums
from neuromap_pyg._search.modules import Partition
from neuromap_pyg._search.moves.objectives import move_if_better
from neuromap_pyg._search.moves.proposals import (
    IN_BATCH,
    NEW_MODULE,
    STAY,
    VISIT,
    Problem,
    Visit,
    is_refining,
    module_of,
    propose_moves,
)

_MAX_VISITS_PER_NODE = 30
_BATCHES_PER_SWEEP, _MAX_BATCH = 64, 2048
_LINKS_PER_CLAIM, _MAX_CLAIM = 512, 64
_CURSORS = np.dtype(
    [("head", "u8"), ("tail", "u8"), ("empty", "i8"), ("last_node", "u4")], align=True
)


class _Batch(NamedTuple):
    visits: np.ndarray  #: `VISIT` records
    wanted: np.ndarray  #: the places of the visits that propose a move
    movers: np.ndarray  #: the nodes that made one
    claim_size: int  #: how many a thread takes at once
    most_links: int  #: of any node


class _Queue(NamedTuple):
    """The nodes without slack, in a ring whose length is a power of two."""

    ring: np.ndarray
    slack: np.ndarray
    cursors: np.ndarray  #: one `_CURSORS` record


def move_nodes(level: Level, partition: Partition, order: np.ndarray, slack: np.ndarray) -> None:
    """Visit the nodes without `slack`, first in `order`. Writes `partition` and `slack`."""
    _run(level, partition, order, slack, enclosing=np.empty(0, np.uint32))


def linked_parts(level: Level, labels: np.ndarray, order: np.ndarray) -> Partition:
    """Of the modules `labels`. In one sweep, lone nodes join parts of their module."""
    parts = level.singletons()
    _run(level, parts, order, np.zeros(len(level)), enclosing=labels)
    return parts


def _run(
    level: Level, partition: Partition, order: np.ndarray, slack: np.ndarray, enclosing: np.ndarray
) -> None:
    problem = Problem(level.objective, level.links, level.nodes, partition, enclosing)
    visits = np.empty(min(len(level) // _BATCHES_PER_SWEEP + 1, _MAX_BATCH), VISIT)
    claim_size = min(_LINKS_PER_CLAIM * len(level) // (level.link_counts.total + 1) + 1, _MAX_CLAIM)
    wanted, movers = np.empty((2, len(visits)), np.uint32)
    batch = _Batch(visits, wanted, movers, claim_size, level.link_counts.most)
    queue = _Queue(np.empty(1 << len(level).bit_length(), np.uint32), slack, np.zeros(1, _CURSORS))
    run_team(_take_part, level.link_counts.total, problem, batch, queue, order)


@kernel
def _take_part(
    team: Team, problem: Problem, batch: _Batch, queue: _Queue, order: np.ndarray
) -> None:
    table = new_link_sums(batch.most_links + 2)
    if takes_lead(team):
        _lead(team, problem, batch, table, queue, order)
    else:
        while not is_dismissed(team):
            _propose_some(team, problem, batch, table)


@subroutine
def _lead(
    team: Team,
    problem: Problem,
    batch: _Batch,
    table: LinkSums,
    queue: _Queue,
    order: np.ndarray,
) -> None:
    for k in range(len(order)):
        prefetch(queue.slack, order[min(k + 32, len(order) - 1)])
        _push_if(queue, order[k], queue.slack[order[k]] <= 0.0)
    cursors, num_movers = queue.cursors[0], 0
    while cursors.head < _MAX_VISITS_PER_NODE * len(order):
        visits = batch.visits[: min(len(batch.visits), np.int64(cursors.tail - cursors.head))]
        _pop_into(visits, queue, problem.partition.labels)
        offer(team, len(visits))
        if not is_refining(problem):
            _wake_neighbors(problem, queue, batch.movers[:num_movers])  # while the others start
        while not is_finished(team):
            _propose_some(team, problem, batch, table)
        num_movers = _commit(problem, queue, visits, batch)
        if num_movers == 0 and cursors.head == cursors.tail:
            break


@subroutine
def _propose_some(team: Team, problem: Problem, batch: _Batch, table: LinkSums) -> None:
    start, stop = claim(team, batch.claim_size)
    if start < stop:
        propose_moves(problem, batch.visits[start:stop], table)
        finish(team, stop - start)


@subroutine
def _push_if(queue: _Queue, i: int, condition: bool) -> None:
    cursors = queue.cursors[0]
    queue.ring[cursors.tail & np.uint64(len(queue.ring) - 1)] = i
    cursors.tail += np.uint64(condition)


@subroutine
def _pop_into(visits: np.ndarray, queue: _Queue, labels: np.ndarray) -> None:
    cursors = queue.cursors[0]
    for visit in visits:
        visit.before = cursors.last_node
        visit.node = cursors.last_node = queue.ring[cursors.head & np.uint64(len(queue.ring) - 1)]
        cursors.head += np.uint64(1)
        labels[visit.node] |= IN_BATCH


@subroutine
def _commit(problem: Problem, queue: _Queue, visits: np.ndarray, batch: _Batch) -> int:
    """Make the proposed moves that still improve, list their nodes in `movers`, and count them."""
    wanted, movers = batch.wanted, batch.movers
    labels, modules = problem.partition.labels, problem.partition.modules
    num_wanted = 0
    for k, visit in enumerate(visits):
        labels[visit.node] = module_of(labels, visit.node)
        queue.slack[visit.node] = visit.slack
        wanted[num_wanted] = k
        num_wanted += visit.choice != STAY
    count = 0
    for k in range(num_wanted):
        upcoming = visits[wanted[min(k + 8, num_wanted - 1)]]
        prefetch(problem.nodes, upcoming.node)
        prefetch(modules, labels[upcoming.node])
        prefetch(modules, upcoming.choice)
        visit = visits[wanted[k]]
        movers[count] = visit.node
        count += _move(problem, queue, visit)
    return count


@subroutine
def _move(problem: Problem, queue: _Queue, visit: Visit) -> bool:
    labels, modules, index_rates = problem.partition
    i, choice = visit.node, np.uint32(visit.choice)
    node, home = problem.nodes[i], modules[labels[i]]
    if is_refining(problem) and home.size > node.size:
        return False
    if visit.choice == NEW_MODULE:
        if home.size == node.size:  # the others have just left, and no module may be empty
            return False
        choice = _empty_module(modules, queue)
    home_link, chosen_link = visit.home_link, visit.chosen_link
    if visit.is_contested:
        home_link, chosen_link = _links_to(problem, i, labels[i], choice)
    chosen = modules[choice]
    is_in_group = chosen.size == 0 or chosen.group == node.group
    if is_in_group and move_if_better(
        problem.objective, node, home, home_link, chosen, chosen_link, index_rates, 0.0
    ):
        labels[i] = choice
        return True
    if home_link != visit.home_link or chosen_link != visit.chosen_link:
        queue.slack[i] = 0.0
        _push_if(queue, i, True)
    return False


@subroutine
def _empty_module(modules: np.ndarray, queue: _Queue) -> np.uint32:
    cursors = queue.cursors[0]
    while modules[cursors.empty].size > 0:
        cursors.empty = (cursors.empty + 1) % len(modules)
    return np.uint32(cursors.empty)


@subroutine
def _links_to(problem: Problem, i: int, first: int, second: int) -> tuple[float, float]:
    links, labels = problem.links, problem.partition.labels
    to_first, to_second = 0.0, 0.0
    for entry in range(links.start[i], links.stop[i]):
        j, weight = links.col[entry], weight_at(links.weight, entry)
        to_first += ((labels[j] == first) & (j != i)) * weight
        to_second += ((labels[j] == second) & (j != i)) * weight
    return to_first, to_second


@subroutine
def _wake_neighbors(problem: Problem, queue: _Queue, movers: np.ndarray) -> None:
    """Those outside a mover's new module lose slack, and join the queue when it runs out."""
    links, labels, slack = problem.links, problem.partition.labels, queue.slack
    for k, i in enumerate(movers):
        upcoming = prefetch_rows_after(links, movers, k)
        prefetch_at_neighbors(links, upcoming, labels)
        prefetch_at_neighbors(links, upcoming, slack)
        label = module_of(labels, i)
        for entry in range(links.start[i], links.stop[i]):
            j = links.col[entry]
            before = slack[j]
            slack[j] -= (module_of(labels, j) != label) * weight_at(links.weight, entry)
            _push_if(queue, j, (before > 0.0) & (slack[j] <= 0.0))
