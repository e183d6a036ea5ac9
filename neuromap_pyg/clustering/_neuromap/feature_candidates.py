"""Candidates from the features, at any weight beside the links."""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, num_channels, take_rows
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.randomness import sample_ids
from neuromap_pyg.clustering._neuromap.chance import Evidence
from neuromap_pyg.clustering._neuromap.cluster_count import head_candidate
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import neighbor_links
from neuromap_pyg.clustering._neuromap.embedding.projection import (
    Moments,
    Projection,
    Relation,
    are_small,
    link_moments,
    principal_projection,
    relate_to_links,
)
from neuromap_pyg.clustering._neuromap.embedding.reduction import Reduction, fit_reduction
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding, embed_features, project
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.judge import CLEAN, Judge
from neuromap_pyg.clustering._neuromap.select import Candidate, select

_LIGHT_WEIGHT = 0.05
_CLEAR_LINKS = 0.4  # an assortativity at which the links alone can place noisy nodes
JUDGED_NODES = 4096


@dataclass(frozen=True)
class FeatureSource:
    """A graph's features, ready to give a candidate at any weight."""

    job: Job
    x: Features
    reduction: Reduction
    reduced: Tensor | None  #: [N, D], unless that is large
    moments: Moments
    relation: Relation

    @staticmethod
    def of(job: Job, x: Features) -> "FeatureSource":
        reduction = fit_reduction(x, job.generator)
        job.graph.ranks.agree_on(reduction.basis, reduction.phase)
        reduced = reduction(_own_rows(job.graph, x))
        moments = link_moments(job.graph, reduced)
        kept = reduced if are_small(job.graph, reduced) else None
        return FeatureSource(job, x, reduction, kept, moments, relate_to_links(moments))

    def together(self) -> Candidate:
        """With the links. Noisy features have noisy neighbours, and gain more from averaging."""
        light, full = (
            partial(self.candidate, w) for w in (_LIGHT_WEIGHT, CONSTANTS.feature_weight)
        )
        if self.relation.correlation < CONSTANTS.strong and not self.evidence.is_clear:
            averaged = light()
            if self.judge.on_links(averaged) > _CLEAR_LINKS:
                return averaged
            return select([full(), averaged], self.judge.information)
        with_steps = full()
        if not self.job.is_small or self.judge.on_features(with_steps) > CLEAN:
            return with_steps
        return select([with_steps, light()], self.judge.agreement)

    def candidate(self, weight: float) -> Candidate:
        projection = self._projection(weight)
        walk, rows, centers = embed_features(self.job.graph, self._projected(projection), weight)
        embedding = Embedding(self.reduction, projection, centers, weight)
        return head_candidate(self.job, walk, rows, embedding)

    def _projected(self, projection: Projection) -> Tensor:
        if self.reduced is None:
            return project(_own_rows(self.job.graph, self.x), self.reduction, projection)
        return projection(self.reduced)

    def _projection(self, weight: float) -> Projection:
        is_principal = weight == 1 or not self.relation.exceeds_chance(CONSTANTS.margin)
        projection = self._principal if is_principal else self.relation.projection
        self.job.graph.ranks.agree_on(projection.basis)
        return projection

    @cached_property
    def _principal(self) -> Projection:
        return principal_projection(self.moments.mean, self.moments.covariance)

    @cached_property
    def _sample(self) -> Tensor:
        return sample_ids(self.job.graph.total_nodes, JUDGED_NODES, self.job.generator)

    @cached_property
    def _sampled_rows(self) -> Tensor:
        return self.reduction(take_rows(self.x, self._sample))

    @cached_property
    def judge(self) -> Judge:
        rows = self._projection(CONSTANTS.feature_weight)(self._sampled_rows)
        return Judge.of(self.job.graph, self._sample, rows, num_channels(self.x))

    @cached_property
    def evidence(self) -> Evidence:
        """Of the neighbours in feature space, against those in one Gaussian of that covariance."""
        projection, generator = self._projection(1.0), self.job.generator
        rows = (self._sampled_rows - projection.center) @ projection.basis
        # The projection's axes are the principal ones, so its columns are uncorrelated.
        gaussian = torch.empty_like(rows).normal_(generator=generator) * rows.std(0, correction=0)
        real, random = (Graph(neighbor_links(normalize(points))) for points in (rows, gaussian))
        return Evidence.of(real, [random], generator)


def _own_rows(graph: Graph, x: Features) -> Features:
    if isinstance(x, Tensor):
        return graph.ranks.own(x)  # a view, as `x` may be memory-mapped
    return take_rows(x, graph.ranks.own(torch.arange(x.num_rows, device=x.device)))
