"""Random simple graphs with given degrees, for the LFR generator."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel

# Repairs that a group may try, for each of its links, before it gives up the rest.
_TRIES_PER_LINK = 32


@kernel(inline="always")
def _below(state: np.ndarray, bound: int) -> int:
    """A uniform integer in [0, bound), bound < 2³², from the high bits of a 64-bit LCG."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(((state[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@kernel
def shuffle_within_limits(values: np.ndarray, limit: np.ndarray, state: np.ndarray) -> None:
    """Fisher–Yates, where position i draws from the positions i to `limit[i]` − 1."""
    for position in range(len(values)):
        other = position + _below(state, max(limit[position] - position, 1))
        values[position], values[other] = values[other], values[position]


@kernel
def shuffle_groups(values: np.ndarray, bounds: np.ndarray, step: int, state: np.ndarray) -> None:
    """Fisher–Yates among every `step`-th value of each group."""
    for group in range(len(bounds) - 1):
        for position in range(bounds[group], bounds[group + 1], step):
            other = position + step * _below(state, (bounds[group + 1] - position) // step)
            values[position], values[other] = values[other], values[position]


@kernel
def wire(
    ends: np.ndarray,
    group_ptr: np.ndarray,
    row_ptr: np.ndarray,
    apart: np.ndarray,
    directed: bool,
    state: np.ndarray,
) -> int:
    """Turn the random pairs of each group into a simple graph; return its number of links.

    `ends` int32 [2 × links] holds sources at even and targets at odd positions, in the groups
    that `group_ptr` delimits. The links made replace its start. `row_ptr` gives each node room for
    its (outgoing) stubs. Nodes that share an id in `apart` [N, M] are never linked.

    A pair that cannot be linked takes over an end of a random earlier link, whose freed end becomes
    the problem in turn. That keeps all degrees, and solves even nearly complete groups.
    """
    neighbors = np.empty(row_ptr[-1], np.int32)
    row_end = row_ptr[:-1].copy()

    def stored(source: int, target: int) -> tuple[int, int]:
        # An undirected link is kept once, in the row of its lower end.
        return (source, target) if directed else (min(source, target), max(source, target))

    def allowed(source: int, target: int) -> bool:
        clash = source == target
        for first in range(apart.shape[1]):
            for second in range(apart.shape[1]):
                clash |= (apart[source, first] == apart[target, second]) & (
                    apart[source, first] >= 0
                )
        if clash:
            return False
        node, neighbor = stored(source, target)
        for slot in range(np.uint64(row_ptr[node]), np.uint64(row_end[node])):
            clash |= neighbors[slot] == neighbor
        return not clash

    def attach(source: int, target: int) -> None:
        node, neighbor = stored(source, target)
        neighbors[row_end[node]] = neighbor
        row_end[node] += 1

    def detach(source: int, target: int) -> None:
        node, neighbor = stored(source, target)
        slot = row_ptr[node]
        while neighbors[slot] != neighbor:
            slot += 1
        row_end[node] -= 1
        neighbors[slot] = neighbors[row_end[node]]

    made = 0
    for group in range(len(group_ptr) - 1):
        start, stop, first_made = group_ptr[group], group_ptr[group + 1], made
        # Repairs come last, when there are most links to trade with.
        waiting = np.empty(2 * (stop - start), np.int32)
        num_waiting, budget = 0, _TRIES_PER_LINK * (stop - start + 8)
        turn = start
        while turn < stop + num_waiting:
            if turn < stop:
                source, target, tries = ends[2 * turn], ends[2 * turn + 1], 0
            else:
                source, target = waiting[2 * (turn - stop)], waiting[2 * (turn - stop) + 1]
                # Up to twice its share, as most repairs need far less.
                tries = 2 * budget // (stop + num_waiting - turn + 1) if made > first_made else 0
            linked = allowed(source, target)
            while not linked and tries > 0:
                cost = 1 + (row_ptr[source + 1] - row_ptr[source]) // 128  # long rows take longer
                tries, budget = tries - cost, budget - cost
                end = 2 * first_made + _below(state, 2 * (made - first_made))
                side = end & 1 if directed else _below(state, 2)
                freed, kept = ends[end], ends[end ^ 1]
                moved = target if side else source
                tail, old_tail, head, old_head = moved, freed, kept, kept
                if end & 1:
                    tail, old_tail, head, old_head = kept, kept, moved, freed
                if not allowed(tail, head):
                    continue
                detach(old_tail, old_head)
                attach(tail, head)
                ends[end] = moved
                source, target = (source, freed) if side else (freed, target)
                linked = allowed(source, target)
            if linked:
                attach(source, target)
                ends[2 * made], ends[2 * made + 1] = source, target
                made += 1
            elif turn < stop:
                waiting[2 * num_waiting], waiting[2 * num_waiting + 1] = source, target
                num_waiting += 1
            turn += 1
    return made
