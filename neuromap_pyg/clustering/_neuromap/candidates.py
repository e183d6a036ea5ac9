"""Neuromap's default: the features with the links where each tells of the other, or one alone."""

from dataclasses import replace

from neuromap_pyg._graph.features import Features, is_constant
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.feature_candidates import FeatureSource
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.inputs.points import points_result
from neuromap_pyg.clustering._neuromap.inputs.typed import typed_result
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.judge import CLEAN
from neuromap_pyg.clustering._neuromap.links.candidates import LinkSource
from neuromap_pyg.clustering._neuromap.select import Candidate

_FAINT = 1.25  # times the modularity of random links


def default_result(job: Job, x: Features | None, feature_weight: float | None) -> Result:
    """`feature_weight` is `None` where the data decide it."""
    if x is not None and job.graph.is_of_points and feature_weight in (None, 1):
        return points_result(job, x)
    if job.graph.node_type is not None:
        return typed_result(job, job.graph.node_type, x, feature_weight)
    if x is None:
        kept = LinkSource.of(job).with_asked_count()
    elif is_constant(x):
        kept = _links_alone(LinkSource.of(job), "all nodes have the same")
    elif feature_weight is not None:
        kept = FeatureSource.of(job, x).candidate(feature_weight)
    else:
        kept = _weighed(job, FeatureSource.of(job, x), LinkSource.of(job))
    return result_of(job, kept)


def _weighed(job: Job, features: FeatureSource, links: LinkSource) -> Candidate:
    has_whole_graph = not job.graph.ranks.is_distributed
    if has_whole_graph and _do_links_mislead(features, links):
        return _features_alone(features, links)
    if not features.relation.exceeds_chance(CONSTANTS.margin):
        return _links_alone(links, "linked nodes are no more alike in them than any two")
    together = features.together()
    if has_whole_graph and (job.is_small or features.judge.doubts(together)):
        return _against_links(job, together, features, links)
    return together


def _do_links_mislead(features: FeatureSource, links: LinkSource) -> bool:
    """Whether the links say little of the features, and hold less structure than those."""
    if features.relation.exceeds_chance(CONSTANTS.margin**2):
        return False
    evidence = links.walk.evidence
    if not evidence.is_beyond_chance:
        is_related = features.relation.exceeds_chance(CONSTANTS.margin)
        return features.evidence.is_beyond_chance or not is_related
    is_faint = evidence.ratio < _FAINT
    return is_faint and features.evidence.ratio > evidence.ratio


def _against_links(
    job: Job, together: Candidate, features: FeatureSource, links: LinkSource
) -> Candidate:
    alone, judge = links.with_own_count, features.judge
    if alone.is_chance:
        # Features such as PageRank follow any links, so few of them vouch for nothing.
        return together if judge.is_rich else replace(together, caveats=alone.caveats)
    if job.num_clusters or job.max_clusters:
        # The links' own count scores better than any other, which is no fault of the features.
        if judge.on_features(alone) > CONSTANTS.strong:
            return together
    elif judge.sees_more(alone, together):
        return _links_alone(links, "the links tell more communities apart")
    if judge.is_clearer(alone, together):
        return _links_alone(links, "the links alone hold clearer communities")
    return together


def _links_alone(links: LinkSource, reason: str) -> Candidate:
    if links.walk.graph.ranks.is_distributed:
        raise ValueError(
            "the features say nothing of the links, and choosing between the two needs the whole "
            "graph in one process: set feature_weight, or fit without distributed=True"
        )
    return links.with_asked_count().without_features(reason)


def _features_alone(features: FeatureSource, links: LinkSource) -> Candidate:
    found, caveats = features.candidate(1.0), []
    if (evidence := links.walk.evidence).num_links:
        caveats.append(
            f"the links were set aside: they say little of the features, and reach {evidence}"
        )
    # In a few dimensions one Gaussian is as modular as several, but has no clean borders.
    has_borders = features.judge.on_features(found) > CLEAN
    if not features.evidence.is_beyond_chance and not has_borders:
        caveats.append(
            f"the clusters are no better than chance: the features reach {features.evidence}"
        )
    return replace(found, caveats=caveats)
