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
from neuromap_pyg.clustering._neuromap.scales import groupings, pieces, scales_above
from neuromap_pyg.clustering._neuromap.select import Candidate, modularity_on, select
from neuromap_pyg.clustering._search.coarse_graph import Level
from neuromap_pyg.clustering._search.estimator import search_modules
from neuromap_pyg.clustering._search.modularity import between_nodes, leiden, modularity_of
from neuromap_pyg.clustering.eigen import structural_features
from neuromap_pyg.functional._flow import Flow, compute_flow

_MAX_RIVAL_LOGITS = 1 << 19
_BRIEF_TIME = 0.8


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
    def found(self) -> Candidate:
        """With as many clusters as the links hold."""
        if not self.job.may_search:
            return _spectral(self.job, self.walk)
        return self._merged(self._modules()) if self.job.chooses_time else self._modules()

    def candidate(self) -> Candidate:
        """`found`; or a head's clusters, where another number was asked for."""
        job, count = self.job, self.found.num_clusters
        is_allowed = not job.num_clusters and count <= (job.max_clusters or count)
        return self.found if is_allowed or not job.may_search else self._counted(self.found)

    @cached_property
    def evidence(self) -> Evidence:
        return link_evidence(self.job.graph, self.job.generator)

    @cached_property
    def flow(self) -> Flow:
        return self.job.flow_on(self.walk).to("cpu").double()

    @cached_property
    def leaves(self) -> Level:
        return Level.of_flow(self.flow)

    def _modules(self) -> Candidate:
        """Those of the shortest codelength, unless they are hardly better than chance."""
        found = self._searched(self.flow, trials=1 if self.job.chooses_time else 2)
        if not self._is_weak(found):
            return found
        if self.job.chooses_time:
            found = self._or_by_modularity(self._best_of_rivals(found))
        if self.evidence.is_beyond_chance:
            return found
        caveat = f"the communities are no better than chance: the links reach {self.evidence}"
        return replace(found, caveats=[caveat], is_chance=True)

    def _merged(self, modules: Candidate) -> Candidate:
        scales = scales_above(self.leaves, array(modules.labels.cpu()), self.rng)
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

    def _is_weak(self, found: Candidate) -> bool:
        nodes = np.arange(len(self.leaves), dtype=np.uint32)
        reached = modularity_of(between_nodes(self.leaves), array(found.labels.cpu()))
        return reached < chance_modularity(self.leaves.links, nodes) + CONSTANTS.over_chance

    def _best_of_rivals(self, found: Candidate) -> Candidate:
        """For heavily mixed communities, which cost more bits than one module or than fragments."""
        job = self.job
        brief = compute_flow(self.walk, **job.flow_settings | {"markov_time": _BRIEF_TIME})
        searched = [found, replace(self._searched(brief), markov_time=_BRIEF_TIME)]
        if self.walk is not job.graph:  # the communities may lie in the directions
            searched.append(self._searched(job.flow))
        found = select(searched, self._modularity)

        # More clusters than a head affords here are small ones, which the search finds.
        cap = max(CONSTANTS.width, _MAX_RIVAL_LOGITS // len(self.leaves))
        head = _spectral(replace(job, num_clusters=None, max_clusters=cap), self.walk)
        is_crowded = head.num_clusters == cap
        connected = pieces(array(head.labels.cpu()), self.leaves.components())
        head = replace(head, labels=self._tensors([connected])[0], scales=[])
        if is_crowded or self.evidence.ratio > 1 + CONSTANTS.over_chance:
            return select([found, head], self._modularity)
        # Near chance, the search owes much of its modularity to noise that a head cannot fit.
        return select([head, found], self._modularity, CONSTANTS.feature_weight)

    def _or_by_modularity(self, found: Candidate) -> Candidate:
        """Faint blocks, as in a matrix of similarities, are no optimum at any Markov time."""
        if CONSTANTS.margin * self._modularity(found) > self.evidence.modularity:
            return found
        labels = leiden(between_nodes(self.leaves), self.rng, iterations=2)
        return Candidate(self._tensors([labels])[0], self.job.markov_time)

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
