import numba
import numpy as np
import pytest

from neuromap_pyg._kernels.runtime import team as teams
from neuromap_pyg._kernels.runtime.private.atomics import atomic_add
from neuromap_pyg._kernels.runtime.team import (
    claim,
    finish,
    is_dismissed,
    is_finished,
    offer,
    takes_lead,
)


@numba.njit(nogil=True)
def count_some(team, counts):
    start, stop = claim(team, 3)
    for item in range(start, stop):
        atomic_add(counts, item, 1)
    finish(team, stop - start)


@numba.njit(nogil=True)
def count_batches(team, counts, totals):
    leads = takes_lead(team)
    while not leads and not is_dismissed(team):
        count_some(team, counts)
    for size in range(len(totals) * leads):
        offer(team, size)
        while not is_finished(team):
            count_some(team, counts)
        totals[size] = counts.sum()


@pytest.mark.usefixtures("three_threads")
def test_each_item_of_a_batch_is_done_once_before_the_next_batch():
    counts, totals = np.zeros(500, np.int64), np.zeros(500, np.int64)
    teams.run_team(count_batches, 10**9, counts, totals)
    assert counts.tolist() == list(range(499, -1, -1))
    assert totals.tolist() == np.arange(500).cumsum().tolist()


@pytest.mark.usefixtures("three_threads")
def test_a_leaders_error_dismisses_the_team():
    ask_to_lead = numba.njit(lambda team: takes_lead(team))

    def fail_to_lead(team):
        if ask_to_lead(team):
            raise MemoryError
        count_batches(team, *np.zeros((2, 1), np.int64))

    with pytest.raises(MemoryError):
        teams.run_team(fail_to_lead, 10**9)
