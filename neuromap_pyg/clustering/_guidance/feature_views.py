"""The default's embedding of the features, and a head for labels that were found elsewhere."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.projection import Projection, principal_projection
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding, embed_features, project
from neuromap_pyg.clustering._neuromap.feature_candidates import FeatureSource
from neuromap_pyg.clustering._neuromap.fitted.memberships import MAX_DENSE_ASSIGNMENTS
from neuromap_pyg.clustering._neuromap.fitted.predictors import (
    CorrectedPredictor,
    EmbeddingPredictor,
    LinkPredictor,
    PointPredictor,
)
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.select import Candidate, FeatureModel


class FeatureView(NamedTuple):
    embedding: Embedding
    walk: Graph
    rows: Tensor  #: [N, d]

    @staticmethod
    def at(source: FeatureSource, weight: float) -> "FeatureView":
        projection = _projection(source, weight)
        graph = source.job.graph
        walk, rows, centers = embed_features(graph, projected(source, weight), weight)
        return FeatureView(Embedding(source.reduction, projection, centers, weight), walk, rows)

    @staticmethod
    def of(job: Job, model: FeatureModel) -> "FeatureView":
        walk = job.graph.with_symmetric_links(model.objective.flow.adjacency)
        return FeatureView(model.embedding, walk, model.objective.rows)

    def head(self, labels: Tensor) -> PrototypeHead:
        """Its prototypes are the means of the clusters 0..k-1. Nodes labelled -1 are in none."""
        sums = self.rows.new_zeros(int(labels.max()) + 2, self.rows.size(1))
        return PrototypeHead(normalize(sums.index_add_(0, labels + 1, self.rows)[1:]))

    @torch.no_grad()
    def relabeled(self, job: Job, result: Result, labels: Tensor) -> Result:
        """`result` with other `labels`, and with their assignments and predictor."""
        if not affords_head(labels):
            return without_head(result, labels)
        head = self.head(labels)
        columns = torch.arange(len(head), device=labels.device)
        objective = HeadObjective(self.rows, job.flow_on(self.walk), job.memory_budget)
        model = FeatureModel(self.embedding, objective, head, columns)
        kept = Candidate(
            labels, result.markov_time, result.scales, result.history, model, result.caveats
        )
        result = result_of(job, kept)
        if job.graph.node_type is not None:  # the embedding reads spread features, not `x`
            return result._replace(predictor=None)
        assert isinstance(result.predictor, EmbeddingPredictor)
        fitted = LinkPredictor.of(job.graph, labels)
        predictor = CorrectedPredictor(result.predictor, head.labels(self.rows), fitted)
        return result._replace(predictor=predictor)


def affords_head(labels: Tensor) -> bool:
    return len(labels) * (int(labels.max()) + 1) <= MAX_DENSE_ASSIGNMENTS


def without_head(result: Result, labels: Tensor) -> Result:
    """`result` with `labels` that no head gives. New points still follow the nearest ones."""
    points = result.predictor
    predictor = points._replace(labels=labels) if isinstance(points, PointPredictor) else None
    return result._replace(labels=labels, predictor=predictor, assignments=None, model=None)


def follows_links(source: FeatureSource) -> bool:
    return source.relation.exceeds_chance(CONSTANTS.margin)


def projected(source: FeatureSource, weight: float) -> Tensor:
    """The unit rows [N, d] before smoothing."""
    projection = _projection(source, weight)
    if source.reduced is None:
        return project(source.x, source.reduction, projection)
    return projection(source.reduced)


def _projection(source: FeatureSource, weight: float) -> Projection:
    if weight < 1 and follows_links(source):
        return source.relation.projection
    return principal_projection(source.moments.mean, source.moments.covariance)
