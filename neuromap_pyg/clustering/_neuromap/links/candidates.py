"""Candidates from the links alone."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.chance import Evidence, chance_modularity, link_evidence
from neuromap_pyg.clustering._neuromap.cluster_count import head_candidate
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.rows import embed_structure
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.links.groups import groupings, pieces
from neuromap_pyg.clustering._neuromap.links.scales import scales_above
from neuromap_pyg.clustering._neuromap.select import (
    Candidate,
    assortativity_on,
    modularity_on,
    select,
)
from neuromap_pyg.clustering._search.coarse_graph import Level
from neuromap_pyg.clustering._search.estimator import search_modules
from neuromap_pyg.clustering._search.modularity import between_nodes, leiden
from neuromap_pyg.clustering.eigen import structural_features
from neuromap_pyg.functional._flow import Flow, compute_flow
from neuromap_pyg.functional._modularity import cluster_weights, modularity

_MAX_RIVAL_LOGITS = 1 << 19
_BRIEF_TIME = 0.8
_NEGLIGIBLE = 0.005  # modularity


@dataclass(frozen=True)
class LinkSource:
    job: Job
    walk: Graph
    rng: random.Random

    @staticmethod
    def of(job: Job) -> "LinkSource":
        graph = job.graph
        walk = graph if job.follows_direction else graph.with_symmetric_links(graph.undirected)
        return LinkSource(job, walk, random.Random(draw_seed(job.generator)))

    @cached_property
    def with_own_count(self) -> Candidate:
        """With as many clusters as the links hold."""
        if not self.job.may_search:
            found = _spectral(self.job, self.walk)
            return self._with_verdict(found) if self._is_weak(found) else found
        found = self._searched(self.flow, trials=1 if self.job.chooses_time else 2)
        if is_weak := self._is_weak(found) or self._is_below_chance(found):
            found = self._best_if_weak(found)
        return self._merged(found, is_weak) if self.job.chooses_time else found

    def with_asked_count(self) -> Candidate:
        """That; or a head's clusters, where `num_clusters` or `max_clusters` asks for others."""
        job, found = self.job, self.with_own_count
        is_over_cap = job.max_clusters and found.num_clusters > job.max_clusters
        return (
            self._counted(found) if job.may_search and (job.num_clusters or is_over_cap) else found
        )

    @cached_property
    def evidence(self) -> Evidence:
        return link_evidence(self.job.graph, self.job.generator)

    @cached_property
    def flow(self) -> Flow:
        return self.job.flow_on(self.walk).to("cpu").double()

    @cached_property
    def leaves(self) -> Level:
        return Level.of_flow(self.flow)

    def _merged(self, modules: Candidate, is_weak: bool) -> Candidate:
        scales = scales_above(self.leaves, array(modules.labels.cpu()), self.rng, is_weak)
        partitions = self._tensors(scales.partitions)
        time = scales.markov_time or modules.markov_time
        return replace(
            modules, labels=partitions[scales.chosen], markov_time=time, scales=partitions
        )

    def _counted(self, found: Candidate) -> Candidate:
        """With `num_clusters`, or at most `max_clusters`."""
        job, scales = self.job, found.scales or [found.labels]
        groups = self._tensors(groupings(self.leaves, array(scales[0].cpu()), self.rng))
        trained = head_candidate(job, self.walk, embed_structure(self.walk, groups, job.generator))
        fitting = [replace(found, labels=s) for s in scales if s.max() + 1 == job.num_clusters]
        kept = select([*fitting, trained], self._modularity)
        return replace(kept, scales=scales, caveats=found.caveats, is_chance=found.is_chance)

    @cached_property
    def _by_chance(self) -> float:
        return chance_modularity(self.leaves.links, np.arange(len(self.leaves), dtype=np.uint32))

    def _excess(self, found: Candidate) -> float:
        """Modularity beyond chance. Clusters of very unequal size allow less of both."""
        weights = cluster_weights(self.walk, found.labels)
        most = modularity(weights._replace(inside=weights.leaving))
        return float(modularity(weights) - most * self._by_chance)

    def _is_weak(self, found: Candidate) -> bool:
        return self._excess(found) < CONSTANTS.over_chance

    def _is_clear(self, found: Candidate) -> bool:
        """A small, clear community beside a large one has less modularity than any fragments."""
        return assortativity_on(self.walk, found.labels) > CONSTANTS.margin * self._by_chance

    def _is_below_chance(self, found: Candidate) -> bool:
        return self._modularity(found) < self._by_chance and not self._is_clear(found)

    def _best_if_weak(self, found: Candidate) -> Candidate:
        """Heavily mixed communities cost more bits than one module, or than fragments."""
        evidence = self.evidence
        is_near_best = self._modularity(found) > (1 - CONSTANTS.overfit / 2) * evidence.modularity
        is_near_chance = evidence.ratio < 1 + CONSTANTS.over_chance
        if not self.job.chooses_time or (is_near_best and not is_near_chance):
            return self._with_verdict(found)
        rival = self._against_head(self._against_other_searches(found), is_near_chance)
        if CONSTANTS.margin * self._modularity(rival) < evidence.modularity:
            # Faint blocks, as in a matrix of similarities, are no optimum at any Markov time.
            labels = leiden(between_nodes(self.leaves), self.rng, iterations=2)
            rival = Candidate(self._tensors([labels])[0], self.job.markov_time)
        to_beat = self._excess(rival) if evidence.is_beyond_chance and not is_near_chance else 0.0
        if self._is_clear(found) and self._excess(found) > max(to_beat, _NEGLIGIBLE):
            return found
        return self._with_verdict(rival if self._modularity(rival) > _NEGLIGIBLE else found)

    def _with_verdict(self, found: Candidate) -> Candidate:
        if self.evidence.is_beyond_chance:
            return found
        caveat = f"the links' communities are no better than chance: they reach {self.evidence}"
        return replace(found, caveats=[caveat], is_chance=True)

    def _against_other_searches(self, found: Candidate) -> Candidate:
        brief = compute_flow(self.walk, **self.job.flow_settings | {"markov_time": _BRIEF_TIME})
        searched = [found, replace(self._searched(brief), markov_time=_BRIEF_TIME)]
        if self.walk is not self.job.graph:  # the communities may lie in the directions
            searched.append(self._searched(self.job.flow))
        return select(searched, self._modularity)

    def _against_head(self, found: Candidate, is_near_chance: bool) -> Candidate:
        # More clusters than a head affords here are small ones, which the search finds.
        cap = max(CONSTANTS.width, _MAX_RIVAL_LOGITS // len(self.leaves))
        head = _spectral(replace(self.job, num_clusters=None, max_clusters=cap), self.walk)
        connected = pieces(array(head.labels.cpu()), self.leaves.components())
        head = replace(head, labels=self._tensors([connected])[0], scales=[])
        is_near_best = self._modularity(head) > (1 - CONSTANTS.overfit) * self.evidence.modularity
        has_collapsed = 2 * head.num_clusters < found.num_clusters
        if has_collapsed and not is_near_best and self._is_weak(head):
            return found
        # Near chance, the search owes much of its modularity to noise that a head cannot fit.
        return head if is_near_chance else select([found, head], self._modularity)

    def _searched(self, flow: Flow, trials: int = 1) -> Candidate:
        labels = search_modules(flow, trials=trials, seed=self.rng.getrandbits(32))
        return Candidate(labels.to(self.walk.device), self.job.markov_time)

    def _modularity(self, candidate: Candidate) -> float:
        return modularity_on(self.job.graph, candidate.labels)

    def _tensors(self, partitions: list[np.ndarray]) -> list[Tensor]:
        return [torch.from_numpy(labels).to(self.walk.device) for labels in partitions]


def _spectral(job: Job, walk: Graph) -> Candidate:
    rows = structural_features(walk.undirected, CONSTANTS.width, draw_seed(job.generator))
    return head_candidate(job, walk, rows)
