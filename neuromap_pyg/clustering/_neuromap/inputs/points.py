"""The default on points: the clusters of their neighbour graph, with blobs kept whole."""

from dataclasses import replace

from torch import Tensor

from neuromap_pyg._graph.features import Features
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neuromap.fitted.memberships import soft_memberships
from neuromap_pyg.clustering._neuromap.fitted.predictors import PointPredictor
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.inputs.blobs import with_whole_blobs
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.links.candidates import LinkSource
from neuromap_pyg.clustering._neuromap.links.scales import HARDLY_ANY
from neuromap_pyg.clustering._neuromap.select import Candidate, select
from neuromap_pyg.clustering.point_space import PointSpace
from neuromap_pyg.functional._modularity import cluster_weights, modularity


def points_result(job: Job, x: Features) -> Result:
    space, links = PointSpace.of(x), LinkSource.of(job)
    rows = space(x).to(job.graph.device, copy=True)  # the caller may edit theirs
    kept = links.with_own_count
    if job.chooses_time and job.may_search:
        kept = _with_whole_blobs(job, _with_small_blobs_apart(links, kept), rows)
    kept = links.with_asked_count(kept)
    return result_of(job, kept)._replace(
        feature_weight=1.0,
        predictor=PointPredictor(space, rows, kept.labels),
        assignments=soft_memberships(job.flow, kept.labels),
    )


def _with_small_blobs_apart(links: LinkSource, found: Candidate) -> Candidate:
    """A blob that is a single module has so few outer links that any group absorbs it.

    The unions of most modularity keep it apart, and stand in if hardly any flow leaves them.
    """
    graph, unions = links.walk.graph, links.unions(found)
    if _leak(graph, unions) > HARDLY_ANY * _leak(graph, found.scales[0]):
        return found
    return select([found, replace(found, labels=unions)], links.walk.modularity)


def _leak(graph: Graph, labels: Tensor) -> float:
    return 1 - float(modularity(cluster_weights(graph, labels), resolution=0))


def _with_whole_blobs(job: Job, found: Candidate, rows: Tensor) -> Candidate:
    labels = with_whole_blobs(job.graph, rows, found.labels, job.generator)
    if labels.any():
        return replace(found, labels=labels, scales=[*found.scales, found.labels, labels])
    if found.num_clusters == 1:
        return found
    caveat = "the clusters are no better than chance: one Gaussian has as clear ones"
    return replace(found, caveats=[caveat])
