"""The default on points: the clusters of their neighbour graph, with blobs kept whole."""

from dataclasses import replace

from neuromap_pyg._graph.features import Features
from neuromap_pyg.clustering._neuromap.fitted.memberships import soft_memberships
from neuromap_pyg.clustering._neuromap.fitted.predictors import PointPredictor
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.links.blobs import with_whole_blobs
from neuromap_pyg.clustering._neuromap.links.candidates import LinkSource
from neuromap_pyg.clustering.point_space import PointSpace


def points_result(job: Job, x: Features) -> Result:
    space, links = PointSpace.of(x), LinkSource.of(job)
    rows = space(x).to(job.graph.device, copy=True)  # the caller may edit theirs
    kept = links.with_own_count
    if job.chooses_time:
        labels = with_whole_blobs(job.graph, rows, kept.labels, job.generator)
        if labels.any():
            kept = replace(kept, labels=labels, scales=[*(kept.scales or [kept.labels]), labels])
        elif kept.num_clusters > 1:
            caveat = "the clusters are no better than chance: one Gaussian has as clear ones"
            kept = replace(kept, caveats=[caveat])
    kept = links.with_asked_count(kept)
    return result_of(job, kept)._replace(
        feature_weight=1.0,
        predictor=PointPredictor(space, rows, kept.labels),
        assignments=soft_memberships(job.flow, kept.labels),
    )
