"""Neuromap's default: candidates from the features with the links, and from either alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from neuromap_pyg._graph.features import Features, is_constant, take_rows
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.randomness import sample_ids
from neuromap_pyg.clustering._neuromap.chance import Evidence, shuffled_columns
from neuromap_pyg.clustering._neuromap.cluster_count import head_candidate
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import neighbor_links
from neuromap_pyg.clustering._neuromap.embedding.projection import (
    Moments,
    Projection,
    Relation,
    link_moments,
    principal_projection,
    relate_to_links,
)
from neuromap_pyg.clustering._neuromap.embedding.reduction import Reduction, fit_reduction
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding, embed_features
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.link_candidates import LinkSource
from neuromap_pyg.clustering._neuromap.select import Candidate, Judge, select

_CLEAN_NEIGHBORS = 0.7  # with this assortativity on them, less weight is not worth a try
_JUDGED_NODES = 4096  # the sample whose features are judged


def default_result(job: Job, x: Features | None, feature_weight: float | None) -> Result:
    """`feature_weight` is `None` where the data decide it."""
    if x is None:
        kept = LinkSource.of(job).candidate()
    elif is_constant(x):
        kept = _without_features(LinkSource.of(job), "all nodes have the same")
    elif feature_weight is None:
        kept = _selected(job, FeatureSource.of(job, x), LinkSource.of(job))
    else:
        kept = FeatureSource.of(job, x).candidate(feature_weight)
    return result_of(job, kept)


def _selected(job: Job, features: "FeatureSource", links: LinkSource) -> Candidate:
    """Features and links together where they tell of each other, otherwise the clearer side."""
    margin, is_shared = CONSTANTS.margin, job.graph.ranks.is_distributed
    is_related = features.relation.exceeds_chance(margin)
    if not features.relation.exceeds_chance(margin**2) and not is_shared:
        own = features.evidence()
        is_clearer = own.ratio + CONSTANTS.over_chance > links.evidence.ratio
        if is_clearer and (own.is_beyond_chance or not is_related):
            return _without_links(features, own, links.evidence)
    if not is_related:
        return _without_features(links, "linked nodes are no more alike in them than any two")

    together = _together(job, features)
    is_doubtful = together.is_at_ceiling or not features.judge.is_rich
    if is_shared or not (job.is_small or is_doubtful) or links.found.is_chance:
        return together
    if together.is_at_ceiling and links.found.num_clusters > together.num_clusters:
        return _without_features(links, "the links hold more communities than a head affords")
    if select([together, links.found], features.judge.against(links.found)) is together:
        return together
    return _without_features(links, "the links hold clearer communities, which they cut across")


def _together(job: Job, features: "FeatureSource") -> Candidate:
    """Features that are mostly noise have noisy neighbours, and gain more from averaging."""
    full, light = CONSTANTS.feature_weight, CONSTANTS.return_rate / 2
    judge = features.judge
    if job.is_small or features.relation.correlation > CONSTANTS.strong:
        with_steps = features.candidate(full)
        if not job.is_small or judge.on_features(with_steps) > _CLEAN_NEIGHBORS:
            return with_steps
        averaged = features.candidate(light)
    else:  # on a large graph the cheaper one goes first
        averaged = features.candidate(light)
        if judge.on_links(averaged) > CONSTANTS.strong:
            return averaged
        with_steps = features.candidate(full)
    return select([with_steps, averaged], judge.agreement)


def _without_features(links: LinkSource, reason: str) -> Candidate:
    if links.walk.ranks.is_distributed:
        raise ValueError(
            "the features say nothing of the links, and clustering by links alone needs the "
            "whole graph in one process: fit without distributed=True"
        )
    found = links.candidate()
    return replace(found, caveats=[f"the features were set aside: {reason}", *found.caveats])


def _without_links(features: "FeatureSource", own: Evidence, links: Evidence) -> Candidate:
    found, caveats = features.candidate(1.0), []
    if links.num_links:
        caveats.append(
            f"the links were set aside: they say little of the features, and reach {links}"
        )
    # Shuffling a few columns keeps their clusters, so it is no test of them.
    if not own.is_beyond_chance and features.reduction.phase is None:
        caveats.append(f"the clusters are no better than chance: the features reach {own}")
    return replace(found, caveats=caveats + found.caveats)


@dataclass(frozen=True)
class FeatureSource:
    """A graph's features, ready to give a candidate at any weight."""

    job: Job
    x: Features
    reduction: Reduction
    moments: Moments
    relation: Relation

    @staticmethod
    def of(job: Job, x: Features) -> "FeatureSource":
        reduction = fit_reduction(x, job.generator)
        job.graph.ranks.agree_on(reduction.basis, reduction.phase)
        moments = link_moments(job.graph, reduction(_own_rows(job.graph, x)))
        return FeatureSource(job, x, reduction, moments, relate_to_links(moments))

    def candidate(self, weight: float) -> Candidate:
        graph, projection = self.job.graph, self._projection(weight)
        rows = projection(self.reduction(_own_rows(graph, self.x)))
        walk, rows, centers = embed_features(graph, rows, weight)
        embedding = Embedding(self.reduction, projection, centers, weight)
        return head_candidate(self.job, walk, rows, embedding)

    def _projection(self, weight: float) -> Projection:
        projection = self.relation.projection
        if weight == 1 or not self.relation.exceeds_chance(CONSTANTS.margin):
            projection = principal_projection(self.moments.mean, self.moments.covariance)
        self.job.graph.ranks.agree_on(projection.basis)
        return projection

    @cached_property
    def _sample(self) -> Tensor:
        return sample_ids(self.job.graph.total_nodes, _JUDGED_NODES, self.job.generator)

    @cached_property
    def judge(self) -> Judge:
        rows = self.relation.projection(self.reduction(take_rows(self.x, self._sample)))
        return Judge.of(self.job.graph, self._sample, rows)

    def evidence(self) -> Evidence:
        """Of the neighbours in feature space, against those of columns shuffled one by one."""
        generator = self.job.generator
        x = take_rows(self.x, self._sample).to(generator.device)

        def neighbors(x: Features) -> Graph:
            rows = fit_reduction(x, generator)(x)
            covariance = torch.atleast_2d(rows.T.cov(correction=0))
            return Graph(neighbor_links(principal_projection(rows.mean(0), covariance)(rows)))

        return Evidence.of(neighbors(x), [neighbors(shuffled_columns(x, generator))], generator)


def _own_rows(graph: Graph, x: Features) -> Features:
    if isinstance(x, Tensor):
        return graph.ranks.own(x)  # a view, as `x` may be memory-mapped
    return take_rows(x, graph.ranks.own(torch.arange(x.num_rows, device=x.device)))
