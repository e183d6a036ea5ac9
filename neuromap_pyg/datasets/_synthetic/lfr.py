"""LFR benchmark graphs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, InMemoryDataset

from neuromap_pyg.datasets._synthetic import lfr_model as model
from neuromap_pyg.datasets._synthetic.lfr_model import PowerLaw

_MIXING_TOLERANCE = 0.01
_DEGREE_TOLERANCE = 0.05
_MAX_ENDS = 2**32 - 1  # the wiring draws positions from 32 random bits


def lfr_graph(
    num_nodes: int,
    avg_degree: float,
    max_degree: int,
    mu: float,
    *,
    directed: bool = False,
    seed: int = 0,
    degree_exponent: float = 2.0,
    size_exponent: float = 1.0,
    min_community: int | None = None,
    max_community: int | None = None,
    num_overlapping: int = 0,
    num_memberships: int = 2,
) -> Data:
    """A graph with power-law degrees and planted communities of power-law sizes.

    From `Benchmark graphs for testing community detection algorithms
    <https://arxiv.org/abs/0805.4770>`__ (Lancichinetti, Fortunato, Radicchi, 2008) and its
    `directed and overlapping form <https://arxiv.org/abs/0904.3940>`__. Each node has a share `mu`
    of its links to nodes with which it shares no community.

    The graph is simple, its mixing is within 0.01 of `mu` (within one link, below 100 links) and
    its mean degree within 5% of `avg_degree`. Parameters that do not allow this raise a
    `ValueError`. Node ids are in random order.

    Args:
        num_nodes: The number N of nodes.
        avg_degree: The mean degree; if directed, the mean in-degree, E / N.
        max_degree: The largest (in-)degree allowed.
        mu: The mixing, from 0 to 1.
        directed: In-degrees follow the power law, and out-degrees are as even as they can be.
        seed: The same seed gives the same graph.
        degree_exponent: Degrees k have the density k^(−degree_exponent).
        size_exponent: The same for community sizes.
        min_community: By default the smallest degree, and at least 3.
        max_community: By default `max_degree`, or as much more as the degrees need.
            A hub loses the links that do not fit its community.
        num_overlapping: How many nodes belong to several communities.
        num_memberships: To how many.

    Returns:
        `edge_index` [2, E], sorted, with both directions of an undirected edge, and the
        communities `y` [N]. With overlap, `memberships` [N, num_memberships] lists all of a node's
        communities, padded with −1, and `y` is its first column.

    Example:
        >>> data = lfr_graph(1000, avg_degree=14, max_degree=63, mu=0.3)
        >>> source, target = data.y[data.edge_index]
        >>> round((source != target).float().mean().item(), 2)
        0.3
    """
    _check(num_nodes, avg_degree, max_degree, mu, degree_exponent, size_exponent)
    if not 0 <= num_overlapping <= num_nodes or num_memberships < 2:
        raise ValueError(
            f"num_overlapping must be from 0 to num_nodes and num_memberships at least 2, "
            f"not {num_overlapping} and {num_memberships}"
        )
    seats = np.ones(num_nodes, np.int64)
    seats[:num_overlapping] = num_memberships
    degrees = PowerLaw.with_mean(degree_exponent, avg_degree, max_degree)
    sizes = _size_law(size_exponent, min_community, max_community, degrees, mu, seats)
    rng = np.random.default_rng(seed)

    # Degrees that no simple graph has lose links; the next draw aims higher to make up for that.
    aim, best = float(avg_degree), None
    for attempt in range(min(max(int(3e5 / (num_nodes * avg_degree)), 4), 100)):
        degrees = PowerLaw.with_mean(degree_exponent, aim, max_degree)
        draw = _draw(degrees, sizes, seats, mu, directed, rng)
        if draw is None:
            continue
        if best is None or draw.miss(avg_degree, mu) < best.miss(avg_degree, mu):
            best = draw
        if best.miss(avg_degree, mu) <= (0.5 if attempt < 3 else 1):
            break
        if best.miss(avg_degree, mu) > 5 and attempt * num_nodes * avg_degree > 1e5:
            break  # too far off for another draw to help
        aim *= min(max(avg_degree / max(draw.mean_degree, 1e-9), 0.9), 1.1)
        aim = min(aim, 1.25 * avg_degree)
    if best is None:
        raise ValueError(
            f"there are too few communities for nodes to be in {num_memberships} of them; "
            "lower num_memberships or max_community"
        )
    if best.miss(avg_degree, mu) > 1:
        raise ValueError(
            f"no simple graph of {num_nodes} nodes was found with mean degree {avg_degree} and "
            f"mixing {mu} in communities of {sizes.low:.0f} to {sizes.high:.0f} nodes (the closest "
            f"had {best.mean_degree:.2f} and {best.mixing:.3f}); use more nodes, a lower "
            "max_degree or other community sizes"
        )
    return best.to_data(rng)


class LFRDataset(InMemoryDataset):
    """`LFR graphs <https://arxiv.org/abs/0805.4770>`__ from `lfr_graph`, each with its `mu` [1].

    Args:
        num_nodes: The number N of nodes.
        avg_degree: The mean degree.
        max_degree: The largest degree allowed.
        mu: One mixing, or several.
        num_graphs: How many graphs for each mixing.
        seed: Graph i of each mixing has the seed `seed + i`.
        transform: Applied to each graph as it is accessed.
        **options: Other keywords of `lfr_graph`.

    Example:
        >>> [graph.mu.item() for graph in LFRDataset(200, 8, 20, mu=[0.1, 0.4], num_graphs=2)]
        [0.1, 0.1, 0.4, 0.4]
    """

    def __init__(
        self,
        num_nodes: int = 1000,
        avg_degree: float = 14,
        max_degree: int = 63,
        mu: float | Sequence[float] = 0.3,
        *,
        num_graphs: int = 1,
        seed: int = 0,
        transform: Callable[[Data], Data] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(None, transform)
        graphs = [
            lfr_graph(num_nodes, avg_degree, max_degree, mixing, seed=seed + i, **options).update(
                {"mu": torch.tensor([mixing], dtype=torch.float64)}
            )
            for mixing in np.atleast_1d(mu).tolist()
            for i in range(num_graphs)
        ]
        if not graphs:
            raise ValueError("an LFRDataset needs at least one mixing, and num_graphs of 1 or more")
        self.data, self.slices = self.collate(graphs)


@dataclass(frozen=True)
class _Draw:
    inside: np.ndarray  #: links [E, 2] within communities
    between: np.ndarray
    memberships: np.ndarray
    directed: bool

    @property
    def num_links(self) -> int:
        return len(self.inside) + len(self.between)

    @property
    def mean_degree(self) -> float:
        return self.num_links * (1 if self.directed else 2) / len(self.memberships)

    @property
    def mixing(self) -> float:
        return len(self.between) / max(self.num_links, 1)

    def miss(self, avg_degree: float, mu: float) -> float:
        """The distance from the request, in units of what is promised."""
        return max(
            abs(self.mean_degree / avg_degree - 1) / _DEGREE_TOLERANCE,
            abs(self.mixing - mu) / max(_MIXING_TOLERANCE, 1 / max(self.num_links, 1)),
        )

    def to_data(self, rng: np.random.Generator) -> Data:
        num_nodes = len(self.memberships)
        new_id = rng.permutation(num_nodes)
        source, target = new_id.take(np.concatenate([self.inside, self.between]).T)
        keys = source << 32 | target
        if not self.directed:
            keys = np.concatenate([keys, target << 32 | source])
        keys.sort()
        edge_index = np.stack([keys >> 32, keys & (2**32 - 1)])
        memberships = torch.empty(self.memberships.shape, dtype=torch.int64)
        memberships[new_id] = torch.from_numpy(self.memberships).long()
        data = Data(edge_index=torch.from_numpy(edge_index), num_nodes=num_nodes)
        data.y = memberships[:, 0].clone()
        if memberships.size(1) > 1:
            data.memberships = memberships
        return data


def _draw(
    degree_law: PowerLaw,
    size_law: PowerLaw,
    seats: np.ndarray,
    mu: float,
    directed: bool,
    rng: np.random.Generator,
) -> _Draw | None:
    """One graph in which node i is a member of `seats[i]` communities."""
    num_nodes = len(seats)
    degree = model.draw_degrees(degree_law, num_nodes, rng)
    internal = model.round_together((1 - mu) * degree, rng)

    node = np.arange(num_nodes).repeat(seats)
    column = np.arange(len(node)) - (seats.cumsum() - seats)[node]
    stubs = (internal[node] + seats[node] - 1 - column) // seats[node]
    stubs = np.minimum(stubs, int(size_law.high) - 1)
    order = rng.permutation(len(node))
    order = order[np.argsort(-stubs[order], kind="stable")]
    node, column, stubs = node[order], column[order], stubs[order]
    sizes = model.draw_sizes(size_law, stubs + 1, rng)
    community = model.seat_members(node, stubs + 1, sizes, rng)
    if community is None:
        return None

    # Numbering the nodes community by community keeps the wiring of each in the CPU's cache.
    order = rng.permutation(len(node))
    order = order[np.argsort(community[order], kind="stable")]
    node, column, stubs, community = node[order], column[order], stubs[order], community[order]
    old_id = node[column == 0]
    new_id = np.empty(num_nodes, np.int64)
    new_id[old_id] = np.arange(num_nodes)
    node, external = new_id[node], (degree - internal)[old_id]
    memberships = np.full((num_nodes, seats.max()), -1, np.int32)
    memberships[node, column] = community

    stubs = np.minimum(stubs, sizes[community] - 1)
    outgoing = model.spread_evenly(stubs, sizes) if directed else None
    inside = model.wire_groups(node, stubs, outgoing, sizes, memberships[:, :0].copy(), rng)
    # Links that did not fit inside would raise the mixing, so as many are left out between.
    lost = 1 - len(inside) * (1 if directed else 2) / internal.sum() if internal.any() else 0
    external = model.round_together(external * (1 - lost), rng)
    if directed:
        outgoing = model.level_up(np.bincount(inside[:, 0], None, num_nodes), external.sum(), rng)
    everyone, one_group = np.arange(num_nodes), np.array([num_nodes])
    between = model.wire_groups(everyone, external, outgoing, one_group, memberships, rng)
    if mu < 1:
        degree = np.zeros(num_nodes, np.int32)
        for links in (inside, between):
            np.add.at(degree, links.ravel(), np.int32(1))
        if not degree.all():
            first = memberships[:, 0].astype(np.int64)
            inside = np.concatenate(
                [inside, model.link_strays(degree, first, degree_law.high, rng)]
            )
    return _Draw(inside, between, memberships, directed)


def _check(
    num_nodes: int, avg_degree: float, max_degree: int, mu: float, *exponents: float
) -> None:
    if not isinstance(num_nodes, Integral) or not isinstance(max_degree, Integral):
        raise TypeError(
            f"num_nodes and max_degree must be integers, not {num_nodes!r} and {max_degree!r}"
        )
    if not 0 <= mu <= 1:
        raise ValueError(f"mu is a share of links, from 0 to 1, not {mu}")
    if not 1 <= avg_degree <= max_degree < num_nodes:
        raise ValueError(
            "a simple graph needs 1 <= avg_degree <= max_degree < num_nodes, but they are "
            f"{avg_degree}, {max_degree} and {num_nodes}"
        )
    if 2.5 * num_nodes * avg_degree > _MAX_ENDS:
        raise ValueError(f"num_nodes × avg_degree must be below {_MAX_ENDS / 2.5:.2g}")
    if not all(0 <= exponent <= 10 for exponent in exponents):
        raise ValueError(
            "degree_exponent and size_exponent must be from 0 to 10 (2 stands for k^−2), "
            f"not {exponents[0]} and {exponents[1]}"
        )
    lowest = PowerLaw(exponents[0], 1, max_degree).mean
    if lowest > avg_degree * (1 + _DEGREE_TOLERANCE / 2):
        raise ValueError(
            f"degrees from 1 to {max_degree} with exponent {exponents[0]} have a mean of at least "
            f"{lowest:.2f}, above avg_degree={avg_degree}; raise avg_degree or degree_exponent, "
            "or lower max_degree"
        )


def _size_law(
    exponent: float,
    low: int | None,
    high: int | None,
    degrees: PowerLaw,
    mu: float,
    seats: np.ndarray,
) -> PowerLaw:
    num_nodes, total = len(seats), int(seats.sum())
    needed = math.floor((1 - mu) * degrees.high + 1e-9) + 1
    if high is None:
        # Links can leave a community only while the others hold as many ends.
        roomy = max(round(degrees.high), 2 * max(low or round(degrees.low), 3))
        high = min(max(min(roomy, num_nodes // 2), needed + 1, low or 0), num_nodes)
    if low is None:
        low = min(max(round(degrees.low), 3), (high + 1) // 2)
    if not 1 <= low <= high <= num_nodes:
        raise ValueError(
            "communities need 1 <= min_community <= max_community <= num_nodes, but they are "
            f"{low}, {high} and {num_nodes}"
        )
    if (1 - mu) * degrees.mean * num_nodes > (high - 1) * total * (1 + _DEGREE_TOLERANCE):
        raise ValueError(
            f"the average node has {(1 - mu) * degrees.mean:.1f} links inside its community, which "
            f"do not fit max_community={high}; raise it or mu, or lower avg_degree"
        )
    if -(-total // high) * low > total:
        raise ValueError(f"communities of {low} to {high} nodes cannot add up to {total} members")
    return PowerLaw(exponent, low, high)
