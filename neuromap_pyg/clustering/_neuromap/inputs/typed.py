"""The default on several types of node, of which only some may have features."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, is_constant, num_channels, take_rows
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.typed import is_two_mode
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.clustering._neural.randomness import sample_ids
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.reduction import fit_reduction
from neuromap_pyg.clustering._neuromap.feature_candidates import JUDGED_NODES, FeatureSource
from neuromap_pyg.clustering._neuromap.fitted.predictors import LinkPredictor
from neuromap_pyg.clustering._neuromap.fitted.result import Result, result_of
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.judge import Judge
from neuromap_pyg.clustering._neuromap.links.candidates import LinkSource
from neuromap_pyg.clustering._neuromap.links.walk import LinkWalk
from neuromap_pyg.clustering._neuromap.select import Candidate

_WAVES = 3  # nodes further from a type get its mean features


def typed_result(
    job: Job, node_type: Tensor, x: Features | None, feature_weight: float | None
) -> Result:
    graph = job.graph
    job = with_balanced_relations(job)
    # Along two-mode links the walker is back on its side after two steps (Kheirkhahzadeh,
    # Lancichinetti and Rosvall, Phys. Rev. E 2016).
    links = LinkSource(LinkWalk.of(job), stride=2 if is_two_mode(graph, node_type) else 1)
    blocks = [] if x is None else reduced_by_type(x, node_type, job.generator)
    if x is None:
        return result_of(job, links.with_asked_count())
    if not blocks:
        alone = links.with_asked_count()
        return result_of(job, alone.without_features("all nodes of a type have the same"))

    features = spread_features(job, blocks)
    if feature_weight is None:
        kept, alone = features.together(), links.with_asked_count()
        if not _do_features_add(_judge(job, blocks, num_channels(x)), kept, alone):
            reason = "they add little to the communities of the links"
            return result_of(job, alone.without_features(reason))
    else:
        kept = features.candidate(feature_weight)
    return result_of(job, kept)._replace(predictor=LinkPredictor.of(graph, kept.labels))


def with_balanced_relations(job: Job) -> Job:
    """Unless the graph has no types, or the user has weighed its relations."""
    graph = job.graph
    if graph.node_type is None or graph.has_relation_weights:
        return job
    return replace(job, graph=_balanced(graph, graph.node_type))


def spread_features(job: Job, blocks: list[tuple[Tensor, Tensor]]) -> FeatureSource:
    """The features of some types, from `reduced_by_type`, for all nodes."""
    spread = [_spread(job.graph.undirected, nodes, rows) for nodes, rows in blocks]
    return FeatureSource.of(job, torch.cat(spread, 1))


def _do_features_add(judge: Judge, together: Candidate, alone: Candidate) -> bool:
    """A head that was trained on the features always follows them somewhat better."""
    to_beat = max(CONSTANTS.margin * judge.on_features(alone), CONSTANTS.over_chance)
    is_closer = judge.on_features(together) > to_beat
    return is_closer and judge.agreement(together) > judge.agreement(alone)


def _balanced(graph: Graph, node_type: Tensor) -> Graph:
    """The links between each pair of types weigh as much as they have nodes.

    So neither their unit nor their number decides, and the walker heeds a paper's one venue as it
    does its ten words.
    """
    links = graph.outgoing
    source, target = links.rows(), links.col.long()
    ends = node_type[source], node_type[target]
    pair = torch.minimum(*ends) * len(node_type) + torch.maximum(*ends)
    if (pair == pair[:1]).all():
        return graph
    weight = links.values(graph.dtype)
    is_linked = weight > 0
    balanced = torch.zeros_like(weight)
    for each in pair[is_linked].unique().tolist():
        chosen = (pair == each) & is_linked
        num_nodes = torch.cat([source[chosen], target[chosen]]).bincount().count_nonzero()
        balanced[chosen] = weight[chosen] * (num_nodes / weight[chosen].sum())
    return replace(graph, outgoing=links.with_weight(balanced))


def reduced_by_type(
    x: Features, node_type: Tensor, generator: torch.Generator
) -> list[tuple[Tensor, Tensor]]:
    """For each type whose nodes differ in their features: their ids, and centred rows [n, D]."""
    blocks = []
    for each in node_type.unique().tolist():
        nodes = (node_type == each).nonzero().flatten()
        own = take_rows(x, nodes)
        if not is_constant(own):
            own = _used_columns(own)
            rows = fit_reduction(own, generator)(own)
            rows -= rows.mean(0)
            blocks.append((nodes, rows / rows.square().sum(1).mean().sqrt().clamp_min(1e-30)))
    return blocks


def _used_columns(x: Features) -> Features:
    if isinstance(x, Tensor):
        return x[:, x.any(0)]
    used, column = x.col.unique(return_inverse=True)
    return Csr(x.ptr, column.int(), x.weight, len(used))


def _spread(links: Csr, nodes: Tensor, rows: Tensor) -> Tensor:
    """[N, D]: the `rows` of the `nodes`, and wave by wave the neighbours' mean for the rest."""
    values = rows.new_zeros(links.num_rows, rows.size(1) + 1)
    values[nodes] = torch.nn.functional.pad(rows, (0, 1), value=1)  # the last column counts
    links = links.with_weight(links.values(torch.float32))
    for _ in range(_WAVES):
        sums = spmm(links, values)
        is_new = (values[:, -1] == 0) & (sums[:, -1] > 0)
        values[is_new] = sums[is_new] / sums[is_new, -1:]
    return values[:, :-1]


def _judge(job: Job, blocks: list[tuple[Tensor, Tensor]], num_features: int) -> Judge:
    """Of the nodes' own features. Those that were spread would vouch for any links."""
    count = JUDGED_NODES // len(blocks)
    chosen = [sample_ids(len(nodes), count, job.generator) for nodes, _ in blocks]
    sample = torch.cat([nodes[ids] for (nodes, _), ids in zip(blocks, chosen, strict=True)])
    parts = [rows[ids] for (_, rows), ids in zip(blocks, chosen, strict=True)]
    return Judge.of(job.graph, sample, normalize(torch.block_diag(*parts)), num_features)
