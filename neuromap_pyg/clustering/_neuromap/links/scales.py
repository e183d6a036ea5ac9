"""How the number of clusters is chosen from links: modules merge while they form groups.

Modules form groups if the graph of the flow between them has a modularity beyond chance.
"""

import random
from typing import NamedTuple

import numpy as np

from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import (
    between_nodes,
    leiden,
    modularity_of,
)
from neuromap_pyg._search.modules import TINY, xlogx
from neuromap_pyg._search.two_level import TwoLevelSearch
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.links.groups import best_unions, groups_of, pieces
from neuromap_pyg.clustering._neuromap.select import select

_NAMING_PRICE = 0.7
_HARDLY_ANY = 0.07  # a share of the modules, or of the flow between them
_A_FEW, _FAINT_EXCESS = 0.2, 0.16


class Scales(NamedTuple):
    partitions: list[np.ndarray]  #: of the nodes, each nested in the next
    chosen: int
    markov_time: float | None  #: of the search that merged the modules, if one did


def scales_above(leaves: Level, modules: np.ndarray, rng: random.Random, are_weak: bool) -> Scales:
    """From the `modules` of Markov time 1 to the coarsest groups that are beyond chance.

    Modules that `are_weak` have met their rivals already, and have no cores to take splinters.
    """
    partitions, time = [modules], None
    if wholes := _wholes(leaves, modules, rng):
        partitions += wholes
    elif (excess := groups_of(leaves, modules, rng).excess) <= CONSTANTS.over_chance:
        partitions = partitions if are_weak else _without_splinters(leaves, modules, rng)
    elif not _do_last(leaves, modules, excess, rng):
        partitions, time = _at_long_time(leaves, modules, rng), CONSTANTS.long_time
    chosen = len(partitions) - 1
    while (groups := groups_of(leaves, partitions[-1], rng)).excess > 0:
        partitions.append(groups.labels)
    return Scales(partitions, chosen, time)


def _wholes(leaves: Level, modules: np.ndarray, rng: random.Random) -> list[np.ndarray]:
    """Ever larger groups that hardly any flow leaves, if the modules are arbitrary cuts of them.

    So it is in the neighbour graph of separate blobs, which has no other scale.
    """
    wholes, leak = [modules], 1.0
    while True:
        groups = groups_of(leaves, wholes[-1], rng, by_component=False)
        if groups.modularity <= CONSTANTS.strong or groups.excess <= CONSTANTS.over_chance:
            break
        wholes.append(groups.labels)
        leak *= groups.leak
    return [] if leak > _HARDLY_ANY or _recur(leaves, modules, rng) else wholes[1:]


def _recur(leaves: Level, modules: np.ndarray, rng: random.Random) -> bool:
    """Whether another search cuts hardly any of the modules."""
    again = TwoLevelSearch(rng).best_partition(leaves).labels
    in_both = _perplexity(leaves, pieces(modules, again))
    return in_both < (1 + CONSTANTS.tolerance) * _perplexity(leaves, modules)


def _do_last(leaves: Level, modules: np.ndarray, excess: float, rng: random.Random) -> bool:
    """Whether hardly any modules merge at a clearly longer Markov time.

    A few more may where their groups' `excess` is faint, as nodes in two communities make it.
    """
    coarse, _ = leaves.contract(leaves.partition(modules))
    later = TwoLevelSearch(rng).best_partition(coarse.at_markov_time(CONSTANTS.margin))
    remaining = _perplexity(coarse, later.labels) / _perplexity(leaves, modules)
    return remaining > 1 - (_A_FEW if excess < _FAINT_EXCESS else _HARDLY_ANY)


def _without_splinters(leaves: Level, modules: np.ndarray, rng: random.Random) -> list[np.ndarray]:
    """The `modules`, and above them the clusters of most modularity if those say more.

    Large, sparse communities shed splinters, which belong to no group but the one they came from.
    """
    nodes, to_beat = between_nodes(leaves), _information(leaves, modules)
    unions = best_unions(nodes, modules, rng)
    if _information(leaves, unions) < to_beat - CONSTANTS.overfit * abs(to_beat):
        return [modules]  # moving single nodes would not make up for that
    clusters = leiden(nodes, rng, iterations=2, start=unions)
    gain = _information(leaves, clusters) - to_beat
    if clusters.max() >= modules.max() or gain < np.log(len(leaves)):  # as in Schwarz's criterion
        return [modules]
    return [_modules_within(leaves, clusters, modules, rng), clusters]


def _information(leaves: Level, labels: np.ndarray) -> float:
    """The nats that `labels` tell of which links stay inside, less most of what naming them takes.

    At the full price, small communities with few links would give way to arbitrary unions.
    """
    through = np.bincount(labels, leaves.nodes["exit"])
    leaving = leaves.partition(labels).modules["exit"][: len(through)]
    total = through.sum() or 1.0
    inside, by_chance = (through - leaving).clip(0) / total, np.square(through / total)
    p, q = (np.append(share, 1 - share.sum()).clip(TINY) for share in (inside, by_chance))
    per_link = (p * np.log(p / q)).sum()
    sizes = np.bincount(labels) / len(labels)
    per_node = -(sizes * np.log(sizes.clip(TINY))).sum()
    return per_link * leaves.link_counts.total / 2 - per_node * len(labels) * _NAMING_PRICE


def _at_long_time(leaves: Level, modules: np.ndarray, rng: random.Random) -> list[np.ndarray]:
    """The `modules`, fitted into the map equation's clusters at the long time, and those.

    Left free at that time, one cluster swallows the graph. So the search is confined to regions of
    high modularity. These alone would join small, well-separated communities, which it keeps apart.
    """
    search = TwoLevelSearch(rng)
    regions = _regions(leaves, modules, rng)
    confined = leaves.at_markov_time(CONSTANTS.long_time).within(regions)
    clusters = pieces(regions, search.best_partition(confined).labels)
    if _perplexity(leaves, clusters) < 2 * _perplexity(leaves, regions):
        clusters = regions  # the search did not even halve them, but only chipped them
    return [_modules_within(leaves, clusters, modules, rng), clusters]


def _modules_within(
    leaves: Level, clusters: np.ndarray, modules: np.ndarray, rng: random.Random
) -> np.ndarray:
    """The `modules` cut at the borders of `clusters`, with the crumbs moved to their neighbours."""
    moved = TwoLevelSearch(rng).moved(leaves.within(clusters), pieces(clusters, modules))
    return pieces(clusters, moved.labels)


def _regions(leaves: Level, modules: np.ndarray, rng: random.Random) -> np.ndarray:
    """At a low resolution, unless communities are so mixed that it joins most of them."""
    usual, low = between_nodes(leaves), between_nodes(leaves, CONSTANTS.resolution)
    options = [(nodes, best_unions(nodes, modules, rng)) for nodes in (low, usual)]
    nodes, start = select(
        options, lambda option: modularity_of(usual, option[1]), CONSTANTS.overfit
    )
    return leiden(nodes, rng, iterations=2, start=start)


def _perplexity(leaves: Level, labels: np.ndarray) -> float:
    """The number of clusters of equal flow that would take as many bits to name."""
    return np.exp(-xlogx(np.bincount(labels, leaves.nodes["flow"])).sum())
