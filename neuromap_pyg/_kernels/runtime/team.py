"""Threads that share out many short batches of work without returning to Python.

The leader offers a batch of items, and all claim runs of them until none is left. Nobody waits for
a thread that holds no claim, so the leader also finishes alone if the others never start.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.private.atomics import (
    atomic_add,
    atomic_load,
    atomic_store,
    yield_core,
)
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import count_threads, run_ranges

Team = np.ndarray  #: int64 counters, each in a cache line of its own

_UNCLAIMED, _UNFINISHED, _IS_DISMISSED, _ARRIVED = 0, 8, 16, 24
# Roughly the links to visit below which waking other threads costs more than it saves.
_MIN_WORK = 1 << 15


def run_team(take_part: Callable[..., None], work: int, *args: Any) -> None:
    """`take_part(team, *args)` on each thread. The team is dismissed once one returns."""
    team = np.zeros(32, np.int64)

    def run_member(*_: int) -> None:
        try:
            take_part(team, *args)
        finally:
            team[_IS_DISMISSED] = 1

    size = count_threads(work // _MIN_WORK + 1)
    run_ranges(run_member, list(range(size + 1)))


@subroutine
def takes_lead(team: Team) -> bool:
    """The first to ask does, so nobody waits for a leader that Ctrl-C stopped on its way."""
    return atomic_add(team, _ARRIVED, 1) == 0


@subroutine
def offer(team: Team, count: int) -> None:
    """Of the leader, once the last batch is finished."""
    atomic_store(team, _UNFINISHED, count)
    atomic_store(team, _UNCLAIMED, count)


@subroutine
def claim(team: Team, most: int) -> tuple[int, int]:
    """The start and stop of a run of items, which is empty if none is left."""
    if atomic_load(team, _UNCLAIMED) <= 0:
        yield_core()  # with more threads than cores, the one that is waited for may need it
        return 0, 0
    stop = max(atomic_add(team, _UNCLAIMED, -most), 0)
    return max(stop - most, 0), stop


@subroutine
def finish(team: Team, count: int) -> None:
    atomic_add(team, _UNFINISHED, -count)


@subroutine
def is_finished(team: Team) -> bool:
    return atomic_load(team, _UNFINISHED) == 0


@subroutine
def is_dismissed(team: Team) -> bool:
    return atomic_load(team, _IS_DISMISSED) != 0
