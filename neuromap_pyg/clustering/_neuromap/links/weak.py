"""Modules that are hardly better than chance, and their rivals.

Heavily mixed communities cost more bits than one module, or than fragments.
"""

from dataclasses import replace

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg.clustering._neuromap.cluster_count import FEW
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.links.groups import pieces
from neuromap_pyg.clustering._neuromap.links.walk import LinkWalk
from neuromap_pyg.clustering._neuromap.select import Candidate, assortativity_on, select
from neuromap_pyg.functional._flow import compute_flow
from neuromap_pyg.functional._modularity import cluster_weights, modularity

_MAX_HEAD_LOGITS = 1 << 19
_BRIEF_TIME = 0.8
_NEGLIGIBLE = 0.005  # modularity


def is_weak(walk: LinkWalk, found: Candidate) -> bool:
    return _excess(walk, found) < CONSTANTS.over_chance


def is_below_chance(walk: LinkWalk, found: Candidate) -> bool:
    return walk.modularity(found) < walk.by_chance and not _is_clear(walk, found)


def best_of_rivals(walk: LinkWalk, found: Candidate) -> Candidate:
    evidence = walk.evidence
    is_near_best = walk.modularity(found) > (1 - CONSTANTS.overfit / 2) * evidence.modularity
    is_near_chance = evidence.ratio < 1 + CONSTANTS.over_chance
    if is_near_best and not is_near_chance:
        return with_verdict(walk, found)
    rival = _against_head(walk, _against_other_searches(walk, found), is_near_chance)
    if CONSTANTS.margin * walk.modularity(rival) < evidence.modularity:
        # Faint blocks, as in a matrix of similarities, are no optimum at any Markov time.
        rival = Candidate(walk.tensor(evidence.labels), walk.job.markov_time)
    to_beat = _excess(walk, rival) if evidence.is_beyond_chance and not is_near_chance else 0.0
    apart = _hidden_in(walk, found) if _excess(walk, rival) < 0 else found
    if _is_clear(walk, apart) and _excess(walk, apart) > max(to_beat, _NEGLIGIBLE):
        return apart
    return with_verdict(walk, rival if walk.modularity(rival) > _NEGLIGIBLE else found)


def with_verdict(walk: LinkWalk, found: Candidate) -> Candidate:
    if walk.evidence.is_beyond_chance:
        return found
    caveat = f"the links' communities are no better than chance: they reach {walk.evidence}"
    return replace(found, caveats=[caveat], is_chance=True)


def _excess(walk: LinkWalk, found: Candidate) -> float:
    """Modularity beyond chance. Clusters of very unequal size allow less of both."""
    weights = cluster_weights(walk.graph, found.labels)
    most = modularity(weights._replace(inside=weights.leaving))
    return float(modularity(weights) - most * walk.by_chance)


def _is_clear(walk: LinkWalk, found: Candidate, margin: float = CONSTANTS.margin) -> bool:
    """A small, clear community beside a large one has less modularity than any fragments."""
    return assortativity_on(walk.graph, found.labels) > margin * walk.by_chance


def _hidden_in(walk: LinkWalk, found: Candidate) -> Candidate:
    """Fragments of a large community can be just shorter than the whole, and hide a small one."""
    if _is_clear(walk, found):
        return found
    longer = walk.searched(walk.leaves.at_markov_time(CONSTANTS.margin))
    # At that time the fringes of a sparse random graph are clear too, but only just.
    is_beyond_fringes = _is_clear(walk, longer, CONSTANTS.margin**2)
    return replace(longer, markov_time=CONSTANTS.margin) if is_beyond_fringes else found


def _against_other_searches(walk: LinkWalk, found: Candidate) -> Candidate:
    brief = compute_flow(walk.graph, **walk.job.flow_settings | {"markov_time": _BRIEF_TIME})
    searched = [found, replace(walk.searched(Level.of_flow(brief)), markov_time=_BRIEF_TIME)]
    if walk.graph is not walk.job.graph:  # the communities may lie in the directions
        searched.append(walk.searched(Level.of_flow(walk.job.flow)))
    return select(searched, walk.modularity)


def _against_head(walk: LinkWalk, found: Candidate, is_near_chance: bool) -> Candidate:
    # More clusters than a head affords here are small ones, which the search finds.
    cap = max(CONSTANTS.width, _MAX_HEAD_LOGITS // len(walk.leaves))
    head = walk.spectral(replace(walk.job, num_clusters=None, max_clusters=cap))
    head = replace(head, labels=_within_components(walk, head, found), scales=[])
    is_near_best = walk.modularity(head) > (1 - CONSTANTS.overfit) * walk.evidence.modularity
    has_collapsed = 2 * head.num_clusters < found.num_clusters
    # A few true blocks would not be weak, since chance gives few clusters little.
    is_arbitrary = is_near_chance and head.num_clusters <= FEW
    if has_collapsed and (is_arbitrary or not is_near_best) and is_weak(walk, head):
        return found
    # Near chance, the search owes much of its modularity to noise that a head cannot fit.
    return head if is_near_chance else select([found, head], walk.modularity)


def _within_components(walk: LinkWalk, head: Candidate, found: Candidate) -> Tensor:
    """The `head`'s clusters, but those `found` in components too small to show in eigenvectors."""
    component = walk.leaves.components()
    is_small = np.bincount(component)[component] * CONSTANTS.width < len(component)
    labels = np.where(is_small, array(found.labels.cpu()), array(head.labels.cpu()))
    return walk.tensor(pieces(labels, component))
