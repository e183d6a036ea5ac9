"""How the number of clusters is chosen from links: modules merge while they form groups.

Modules form groups if the graph of the flow between them has a modularity beyond chance.
"""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.modularity import (
    between_nodes,
    leiden,
    modularity_of,
)
from neuromap_pyg._search.modules import TINY, xlogx
from neuromap_pyg._search.two_level import TwoLevelSearch, is_large
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.links.groups import Modules, pieces
from neuromap_pyg.clustering._neuromap.select import select

_NAMING_PRICE = 0.7
HARDLY_ANY = 0.07  # a share of the modules, or of the flow between them
_A_FEW, _FAINT_EXCESS = 0.2, 0.16


class Scales(NamedTuple):
    partitions: list[np.ndarray]  #: of the nodes, each nested in the next
    chosen: int
    markov_time: float | None  #: of the search that merged the modules, if one did


def scales_above(modules: Modules, are_weak: bool, stride: int = 1) -> Scales:
    """From the `modules` of Markov time 1 to the coarsest groups that are beyond chance.

    Modules that `are_weak` have met their rivals already, and have no cores to take splinters.
    The Markov times at which they merge count in `stride` steps.
    """
    scales, time = [modules], None
    if wholes := _wholes(modules):
        scales += wholes
    elif modules.groups.excess <= CONSTANTS.over_chance:
        scales = scales if are_weak else _without_splinters(modules)
    elif not _do_last(modules, stride * CONSTANTS.margin):
        time = stride * CONSTANTS.long_time
        scales = _at_long_time(modules, time)
    chosen = len(scales) - 1
    while scales[-1].groups.excess > 0:
        scales.append(scales[-1].groups.modules)
    return Scales([scale.labels for scale in scales], chosen, time)


def regions_above(modules: Modules) -> Scales:
    """The `modules`, and above them the regions of high modularity."""
    scales = _nested_in(_regions(modules), modules)
    return Scales([scale.labels for scale in scales], chosen=1, markov_time=None)


def _wholes(modules: Modules) -> list[Modules]:
    """Ever larger groups that hardly any flow leaves, if the modules are arbitrary cuts of them.

    So it is in the neighbour graph of separate blobs, which has no other scale.
    """
    wholes, leak = [modules], 1.0
    while True:
        groups = wholes[-1].groups_across_components
        if groups.modularity <= CONSTANTS.strong or groups.excess <= CONSTANTS.over_chance:
            break
        wholes.append(groups.modules)
        leak *= groups.leak
    if leak > HARDLY_ANY or _recur(modules):
        return []
    apart, kept = np.zeros_like(modules.labels), []
    for parts, groups_of_parts in pairwise(wholes):
        apart = pieces(apart, _already_whole(parts))
        if apart.any():
            groups_of_parts = modules.relabeled(pieces(groups_of_parts.labels, apart))
        kept.append(groups_of_parts)
    return kept


def _already_whole(modules: Modules) -> np.ndarray:
    """For each node 0, or its label plus 1 where hardly any flow leaves its module.

    Groups are made of the flow between modules, so even a trickle draws such a module into one.
    """
    leaves, labels = modules.leaves, modules.labels
    through = np.bincount(labels, leaves.nodes["exit"] + leaves.nodes["enter"]) / 2
    crossing = (through - np.bincount(labels, leaves.links_inside(labels))).clip(0)
    leak = crossing / (through + TINY)
    usual_leak = np.average(leak, weights=crossing + TINY)  # that of the arbitrary cuts
    is_whole = leak < HARDLY_ANY * usual_leak
    return np.where(is_whole[labels], labels + 1, 0)


def _recur(modules: Modules) -> bool:
    """Whether another search cuts hardly any of the modules."""
    leaves = modules.leaves
    again = TwoLevelSearch(modules.rng).best_partition(leaves).labels
    in_both = _perplexity(leaves, pieces(modules.labels, compact(again)))
    return in_both < (1 + CONSTANTS.tolerance) * _perplexity(leaves, modules.labels)


def _do_last(modules: Modules, time: float) -> bool:
    """Whether hardly any modules merge at a clearly longer Markov time.

    A few more may where their groups' excess is faint, as nodes in two communities make it.
    """
    coarse = modules.coarse
    later = TwoLevelSearch(modules.rng).best_partition(coarse.at_markov_time(time))
    remaining = _perplexity(coarse, later.labels) / _perplexity(modules.leaves, modules.labels)
    return remaining > 1 - (_A_FEW if modules.groups.excess < _FAINT_EXCESS else HARDLY_ANY)


def _without_splinters(modules: Modules) -> list[Modules]:
    """The `modules`, and above them the clusters of most modularity if those say more.

    Large, sparse communities shed splinters, which belong to no group but the one they came from.
    """
    leaves, unions = modules.leaves, modules.best_unions()
    to_beat = _information(leaves, modules.labels)
    if _information(leaves, unions) < to_beat - CONSTANTS.overfit * abs(to_beat):
        return [modules]  # moving single nodes would not make up for that
    clusters = _polished(between_nodes(leaves), unions, modules.rng)
    gain = _information(leaves, clusters) - to_beat
    is_better = gain >= np.log(len(leaves))  # as in Schwarz's criterion
    if clusters.max() >= modules.labels.max() or not is_better:
        return [modules]
    return _nested_in(clusters, modules)


def _information(leaves: Level, labels: np.ndarray) -> float:
    """The nats that `labels` tell of which links stay inside, less most of what naming them takes.

    At the full price, small communities with few links would give way to arbitrary unions.
    """
    through = np.bincount(labels, leaves.nodes["exit"])
    total = through.sum() or 1.0
    inside = np.bincount(labels, leaves.links_inside(labels)) / total
    by_chance = np.square(through / total)
    p, q = (np.append(share, 1 - share.sum()).clip(TINY) for share in (inside, by_chance))
    per_link = (p * np.log(p / q)).sum()
    per_node = -xlogx(np.bincount(labels) / len(labels)).sum()
    return per_link * leaves.link_counts.total / 2 - per_node * len(labels) * _NAMING_PRICE


def _at_long_time(modules: Modules, time: float) -> list[Modules]:
    """The `modules`, fitted into the map equation's clusters at the long time, and those.

    Left free at that time, one cluster swallows the graph. So the search is confined to regions of
    high modularity. These alone would join small, well-separated communities, which it keeps apart.
    """
    leaves, regions = modules.leaves, _regions(modules)
    confined = leaves.at_markov_time(time).within(regions)
    found = TwoLevelSearch(modules.rng).best_partition(confined)
    clusters = pieces(regions, compact(found.labels))
    if _perplexity(leaves, clusters) < 2 * _perplexity(leaves, regions):
        clusters = regions  # the search did not even halve them, but only chipped them
    return _nested_in(clusters, modules)


def _nested_in(clusters: np.ndarray, modules: Modules) -> list[Modules]:
    """The `modules` cut at the borders of `clusters`, with the crumbs moved; and the `clusters`."""
    cut = pieces(clusters, modules.labels)
    moved = TwoLevelSearch(modules.rng).moved(modules.leaves.within(clusters), cut)
    finer = pieces(clusters, compact(moved.labels))
    return [modules.relabeled(finer), modules.relabeled(clusters)]


def _regions(modules: Modules) -> np.ndarray:
    """At a low resolution, unless communities are so mixed that it joins most of them."""
    usual = between_nodes(modules.leaves)
    options = [(each, modules.best_unions(each)) for each in (CONSTANTS.resolution, 1.0)]
    resolution, start = select(
        options, lambda option: modularity_of(usual, option[1]), CONSTANTS.overfit
    )
    return _polished(between_nodes(modules.leaves, resolution), start, modules.rng)


def _polished(nodes: Level, start: np.ndarray, rng: random.Random) -> np.ndarray:
    return leiden(nodes, rng, iterations=1 if is_large(nodes) else 2, start=start)


def _perplexity(leaves: Level, labels: np.ndarray) -> float:
    """The number of clusters of equal flow that would take as many bits to name."""
    return np.exp(-xlogx(np.bincount(labels, leaves.nodes["flow"])).sum())
