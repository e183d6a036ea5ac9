"""Neuromap's default under guidance."""

import random
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.features import Features, is_constant
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.edits.sizes import Limits, Resizer
from neuromap_pyg.clustering._guidance.classes import View, link_view, with_classes
from neuromap_pyg.clustering._guidance.feature_views import (
    FeatureView,
    affords_head,
    follows_links,
    projected,
    without_head,
)
from neuromap_pyg.clustering._guidance.inputs import Guidance
from neuromap_pyg.clustering._guidance.snapshots import MIN_BORNE_OUT, Snapshot, confirmed
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.candidates import default_result
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import takes_steps, walk_graph
from neuromap_pyg.clustering._neuromap.feature_candidates import FeatureSource
from neuromap_pyg.clustering._neuromap.fitted.predictors import PointPredictor
from neuromap_pyg.clustering._neuromap.fitted.result import Result
from neuromap_pyg.clustering._neuromap.inputs.typed import (
    reduced_by_type,
    spread_features,
    with_balanced_relations,
)
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering.point_space import PointSpace
from neuromap_pyg.functional._flow import compute_flow

_WITHOUT_STEPS = 0.05  # a feature weight that needs no search for neighbours
_WELL_TOLD = 0.9  # a share of the earlier labels, at which no other weight is tried
_SET_ASIDE = "the features were set aside"
_SET_ASIDE_WEIGHT = 0.7  # of features beside the links' rows, where the links gave the clusters


@dataclass(frozen=True)
class GuidedFit:
    job: Job
    guidance: Guidance
    limits: Limits

    def result(self, x: Features | None, weight: float | None) -> Result:
        """With labels 0..k-1 that keep the known nodes of each id together, and ids apart."""
        snapshot = Snapshot.of(self.guidance, self.limits)
        if snapshot and (warm := self._warm(snapshot, x, weight)):
            return warm
        if self.guidance.has_known:
            return self._classified(x, weight)
        return default_result(self.job, x, weight)

    def within_limits(self, result: Result) -> Result:
        labels = array(result.labels.cpu())
        if self.limits.admit(labels):
            return result
        job = self._balanced_job
        view = None if result.model is None else FeatureView.of(job, result.model)
        walk = self._links if view is None else view.walk
        if view is not None and not takes_steps(view.embedding.feature_weight):
            # Where no link leads on, the features say what is near.
            walk = walk_graph(job.graph, view.rows, CONSTANTS.feature_weight)
        has_own_scale = view is not None or self._has_own_scale
        level = self._level(walk, has_own_scale)
        resizer = Resizer(level, self.limits, self.guidance.known, has_own_scale, self._rng())
        resized = self._tensor(resizer.resized(labels))
        result = result._replace(scales=[*result.scales, result.labels])
        if view is None:
            return without_head(result, resized)
        return view.relabeled(job, result, resized)

    def _warm(self, snapshot: Snapshot, x: Features | None, weight: float | None) -> Result | None:
        """`None` where neither the features nor the links bear the earlier labels out."""
        caveats = []
        if source := self._feature_source(x, weight):
            if view := self._view_of(snapshot, source, weight):
                start = snapshot.start(self._level(view.walk, True), self._rng(), True)
                start = replace(start, are_connected=False)
                labels = confirmed(view, start, start.regrouped(start.moved()))
                return view.relabeled(source.job, Result(labels, 1.0, [], [], []), labels)
            if weight is not None:
                return None
            caveats.append(f"{_SET_ASIDE}: they do not tell the previous clusters")
        level = self._level(self._links, self._has_own_scale)
        found = snapshot.on_links(level, self._rng(), self._has_own_scale)
        if found is None:
            return None
        time = 1.0 if self._has_own_scale else self.job.markov_time
        result = Result(self._tensor(found), time, [], [], caveats)
        if x is None or not self._is_on_points(weight):
            return result
        space = PointSpace.of(x)
        rows = space(x).to(result.labels.device, copy=True)
        predictor = PointPredictor(space, rows, result.labels)
        return result._replace(feature_weight=1.0, predictor=predictor)

    def _view_of(
        self, snapshot: Snapshot, source: FeatureSource, weight: float | None
    ) -> FeatureView | None:
        """At the weight whose clusters' means tell most of the earlier labels, or enough."""
        earlier = self._tensor(snapshot.labels)
        if not affords_head(earlier):
            return None
        weights = [1.0 if weight is None else weight]
        if weight is None and follows_links(source):
            usual = [CONSTANTS.feature_weight, _WITHOUT_STEPS]
            weights = (usual if self.job.is_small else usual[::-1]) + weights
        best, most = None, MIN_BORNE_OUT
        for each in weights:
            if each == 1 and best:
                break
            view = FeatureView.at(source, each)
            share = snapshot.share_in(array(view.head(earlier).labels(view.rows).cpu()))
            if share >= most:
                best, most = view, share
            if most >= _WELL_TOLD:
                break
        return best

    def _classified(self, x: Features | None, weight: float | None) -> Result:
        job, known = self.job, self._tensor(self.guidance.known)
        num_classes, num_new = len(known[known >= 0].unique()), None
        if self.limits.max_count == num_classes:
            num_new = 0
            job = replace(job, num_clusters=None, max_clusters=None)  # a class may be several
        elif job.num_clusters:
            num_new = job.num_clusters - num_classes
        found = default_result(job, x, weight)
        found = found._replace(scales=[*found.scales, found.labels])
        if found.model is not None:
            view = FeatureView.of(job, found.model)
            labels = with_classes(View(view.walk, view.rows), found.labels, known, num_new)
            return view.relabeled(job, found, labels)
        walk, rows = link_view(self._balanced_job.graph, draw_seed(job.generator))
        if source := self._feature_source(x, weight):
            # The classes may lie in features that say nothing of the communities.
            features = projected(source, 1.0)
            rows = torch.cat([rows, _SET_ASIDE_WEIGHT * features], 1)
            caveats = [caveat for caveat in found.caveats if not caveat.startswith(_SET_ASIDE)]
            found = found._replace(caveats=caveats, feature_weight=None)
        return without_head(found, with_classes(View(walk, rows), found.labels, known, num_new))

    def _is_on_points(self, weight: float | None) -> bool:
        return self.job.graph.is_of_points and weight in (None, 1)

    def _feature_source(self, x: Features | None, weight: float | None) -> FeatureSource | None:
        """`None` where there are no features beside the links, which points have become."""
        if x is None or self._is_on_points(weight) or is_constant(x):
            return None
        job = self._balanced_job
        if job.graph.node_type is None:
            return FeatureSource.of(job, x)
        blocks = reduced_by_type(x, job.graph.node_type, job.generator)
        return spread_features(job, blocks) if blocks else None

    @cached_property
    def _balanced_job(self) -> Job:
        return with_balanced_relations(self.job)

    @property
    def _has_own_scale(self) -> bool:
        """Whether a fit on links gives other clusters than the modules of its flow."""
        job = self.job
        return job.chooses_time or bool(job.num_clusters or job.max_clusters)

    @property
    def _links(self) -> Graph:
        graph = self._balanced_job.graph
        return graph if self.job.follows_direction else graph.with_symmetric_links(graph.undirected)

    def _level(self, walk: Graph, has_own_scale: bool) -> Level:
        if has_own_scale and self.job.markov_time != 1:
            return Level.of_flow(
                compute_flow(walk, **self.job.flow_settings | {"markov_time": 1.0})
            )
        return Level.of_flow(self.job.flow_on(walk))

    def _rng(self) -> random.Random:
        return random.Random(draw_seed(self.job.generator))

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.job.graph.device)
