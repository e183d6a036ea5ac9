"""The orders in which nodes are visited."""

import random

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.coarse_graph import Level

_QUARTER_OCTAVES = 1 << 13  # a float's top bits, below its sign


def at_random(level: Level, rng: random.Random) -> np.ndarray:
    return _permutation(len(level), rng.getrandbits(63))


def light_first(level: Level, rng: random.Random) -> np.ndarray:
    """So that hubs choose among modules that have formed.

    By the flow through a node, and at random within a quarter of an octave.
    """
    return _sorted_by_flow(level.nodes, at_random(level, rng))


@kernel
def _permutation(count: int, seed: int) -> np.ndarray:
    """Fisher and Yates' shuffle on Knuth's generator: unlike NumPy's, it will never change."""
    order, state = np.empty(count, np.uint32), np.uint64(seed)
    for i in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        swap = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i] = order[swap]
        order[swap] = i
    return order


@kernel
def _sorted_by_flow(nodes: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A counting sort."""
    keys, starts = np.empty(len(nodes), np.uint16), np.zeros(_QUARTER_OCTAVES + 1, np.uint32)
    for i, node in enumerate(nodes):
        keys[i] = np.float64(abs(node.exit + node.enter)).view(np.int64) >> 50
        starts[keys[i] + 1] += 1
    for key in range(keys.min(), keys.max()):
        starts[key + 1] += starts[key]
    ordered = np.empty_like(order)
    for i in order:
        ordered[starts[keys[i]]] = i
        starts[keys[i]] += 1
    return ordered
