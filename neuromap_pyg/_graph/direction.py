"""Which links of a list run both ways, and the reverse of those that should."""

import numpy as np

STRAY = 0.005  # up to this share of the pairs, links that break a list's rule are slips


def mirrored(
    ends: np.ndarray, weight: np.ndarray | None, both_ways: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """The links, followed by the reverse of those in `both_ways`. A self-loop stays one link."""
    chosen = (ends[0] != ends[1]) & both_ways
    kept = ends if chosen.all() else ends.compress(chosen, axis=1)
    ends = np.concatenate([ends, kept[::-1]], axis=1)
    return ends, None if weight is None else np.concatenate([weight, weight[chosen]])


def is_symmetric(ends: np.ndarray, weight: np.ndarray | None) -> bool:
    """Whether the links, reversed, are the same links with the same weights."""
    from pandas.util import hash_array

    source, target = ends
    if source.sum() != target.sum():
        return False
    salt = 0 if weight is None else hash_array(weight).view(np.int64)
    forward, backward = (source << 32 | target) + salt, (target << 32 | source) + salt
    return np.array_equal(np.sort(forward), np.sort(backward))


def count_pairs(ends: np.ndarray) -> tuple[int, int]:
    """How many pairs of nodes are listed both ways, and how many one way."""
    source, target = ends
    keys = np.minimum(source, target) << 32
    keys |= np.maximum(source, target) << 1
    keys |= source > target
    keys = keys if (source != target).all() else keys[source != target]
    keys.sort()
    steps = keys[1:] ^ keys[:-1]
    both_ways = int((steps == 1).sum())
    return both_ways, int((steps > 1).sum()) + bool(len(keys)) - both_ways
