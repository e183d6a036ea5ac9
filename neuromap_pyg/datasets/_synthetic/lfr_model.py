"""The steps of the LFR model, on arrays: degrees, community sizes, memberships and links."""

from dataclasses import dataclass

import numpy as np

from neuromap_pyg.datasets._synthetic.wiring import shuffle_groups, shuffle_within_limits, wire


@dataclass(frozen=True)
class PowerLaw:
    """The density ∝ x^(−exponent) on [low, high]."""

    exponent: float
    low: float
    high: float

    def quantile(self, share: np.ndarray) -> np.ndarray:
        power, span = 1 - self.exponent, np.log(self.high / self.low)
        if power == 0:
            return self.low * np.exp(share * span)
        values = self.low * np.exp(np.log1p(share * np.expm1(power * span)) / power)
        return values.clip(self.low, self.high)

    @property
    def mean(self) -> float:
        from scipy.special import exprel

        span = np.log(self.high / self.low)
        return self.low * exprel((2 - self.exponent) * span) / exprel((1 - self.exponent) * span)

    @staticmethod
    def with_mean(exponent: float, mean: float, high: float) -> "PowerLaw":
        """The law whose lower end, 1 or more, brings its mean closest to `mean`."""
        below, above = 1.0, float(high)
        for _ in range(50):
            middle = (below + above) / 2
            too_low = PowerLaw(exponent, middle, high).mean < mean
            below, above = (middle, above) if too_low else (below, middle)
        return PowerLaw(exponent, above, high)


def round_together(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each value rounded up or down without bias, so that every partial sum is kept within 1."""
    whole = np.floor(values)
    carried = np.floor(np.cumsum(values - whole) + rng.random())
    return (whole + np.diff(carried, prepend=0)).astype(np.int64)


def draw_degrees(law: PowerLaw, count: int, rng: np.random.Generator) -> np.ndarray:
    # One draw from each of `count` equally likely slices keeps the mean close in small graphs.
    shares = (rng.permutation(count) + rng.random(count)) / count
    return round_together(law.quantile(shares), rng)


def draw_sizes(law: PowerLaw, needs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Community sizes, largest first, that seat members who need at least the sizes `needs`."""
    total, low, high = len(needs), int(law.low), int(law.high)
    rounding = PowerLaw(law.exponent, low - 0.5, high + 0.5)
    drawn = np.rint(rounding.quantile(rng.random(total // low + 1))).astype(int).clip(low, high)
    drawn = drawn[: np.searchsorted(drawn.cumsum(), total) + 1]
    chosen, seated = [], 0
    for size in np.sort(drawn)[::-1].tolist():
        if seated < total:
            chosen.append(min(max(size, int(needs[seated])), high))
            seated += chosen[-1]
    sizes = np.array(chosen)
    # The seats must add up exactly: dissolve the last community if the others have room for it.
    if seated > total and (len(sizes) - 1) * high >= total:
        sizes = sizes[:-1]
    missing = total - sizes.sum()
    room = high - sizes if missing > 0 else sizes - low
    sizes += np.sign(missing) * rng.multivariate_hypergeometric(room, abs(missing))
    return np.sort(sizes)[::-1]


def seat_members(
    node: np.ndarray, needs: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """A random, large enough community for each member, most demanding first.

    None if a node could not be kept from sitting twice in one community.
    """
    community = np.repeat(np.arange(len(sizes)), sizes)
    seats_before = np.concatenate([[0], sizes.cumsum()])
    limit = seats_before[np.searchsorted(-sizes, -needs, side="right")]
    shuffle_within_limits(community, limit, _state(rng))

    seats = np.bincount(node)
    if seats.max() > len(sizes):
        return None
    shared = np.flatnonzero(seats[node] > 1)
    for attempt in range(200):
        keys = node[shared] * len(sizes) + community[shared]
        twice = np.delete(shared, np.unique(keys, return_index=True)[1])
        if len(twice) == 0:
            return community
        for member, other in zip(twice, rng.integers(len(node), size=len(twice)), strict=True):
            here, there = community[member], community[other]
            if attempt > 100 or (needs[member] <= sizes[there] and needs[other] <= sizes[here]):
                community[member], community[other] = there, here
    return None


def spread_evenly(stubs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The total of each consecutive group of `sizes` members, shared equally among them."""
    starts = sizes.cumsum() - sizes
    each, extra = np.divmod(np.add.reduceat(stubs, starts), sizes)
    return each.repeat(sizes) + (np.arange(len(stubs)) < (starts + extra).repeat(sizes))


def level_up(degree: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """`total` more stubs, given to the nodes that have the fewest."""
    at_most = np.bincount(degree, minlength=degree.max() + total // len(degree) + 2).cumsum()
    level = np.searchsorted(at_most.cumsum(), total, side="right")
    added = np.maximum(level - degree, 0)
    added[rng.choice(np.flatnonzero(degree <= level), total - added.sum(), replace=False)] += 1
    return added


def wire_groups(
    node: np.ndarray,
    stubs: np.ndarray,
    outgoing: np.ndarray | None,
    sizes: np.ndarray,
    apart: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Links [E, 2] inside consecutive groups of `sizes` members; `node` has `stubs` ends of them.

    With `outgoing` the links are directed, and `stubs` counts the incoming ends.
    """
    node, starts = node.astype(np.int32), sizes.cumsum() - sizes
    totals, directed = np.add.reduceat(stubs, starts), outgoing is not None
    if outgoing is not None:
        ends = np.stack([node.repeat(outgoing), node.repeat(stubs)], axis=1).ravel()
    else:
        # A group with an odd total loses one stub, of a member with the most.
        most = np.flatnonzero(stubs == np.maximum.reduceat(stubs, starts).repeat(sizes))
        outgoing = stubs.copy()
        outgoing[most[np.searchsorted(most, starts)]] -= totals % 2
        ends, totals = node.repeat(outgoing), totals // 2
    room = np.bincount(node, outgoing, len(apart)).astype(np.int64)
    group_ptr, row_ptr = (np.concatenate([[0], counts.cumsum()]) for counts in (totals, room))
    shuffle_groups(ends, 2 * group_ptr, 2 if directed else 1, _state(rng))
    if len(sizes) == 1:  # a group too large for the cache: take its pairs row by row
        first, second = ends[::2], ends[1::2]
        keys = (first if directed else np.minimum(first, second)).astype(np.int64)
        keys <<= 32
        keys |= second if directed else np.maximum(first, second)
        keys.sort()
        ends[::2], ends[1::2] = keys >> 32, keys  # the cast keeps the low half
    count = wire(ends, group_ptr, row_ptr, apart, directed, _state(rng))
    return ends[: 2 * count].reshape(-1, 2)


def link_strays(
    degree: np.ndarray, community: np.ndarray, max_degree: float, rng: np.random.Generator
) -> np.ndarray:
    """A link from its community to each node that lost all of its own. `community` ascends."""
    links = []
    for stray in np.flatnonzero(degree == 0):
        members = np.arange(*np.searchsorted(community, community[stray] + np.array([0, 1])))
        members = members[(members != stray) & (degree[members] < max_degree)]
        if degree[stray] == 0 and len(members):
            links.append([rng.choice(members), stray])
            degree[links[-1]] += 1
    return np.array(links, np.int32).reshape(-1, 2)


def _state(rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**64, size=1, dtype=np.uint64)
