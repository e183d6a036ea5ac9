"""A candidate's or an encoder's labels, with their assignments and their predictor."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from neuromap_pyg._graph.features import Features
from neuromap_pyg.clustering._neural.encoder_fit import Architecture, fit_network, network_inputs
from neuromap_pyg.clustering._neuromap.fitted.memberships import MAX_DENSE_ASSIGNMENTS
from neuromap_pyg.clustering._neuromap.fitted.predictors import (
    EmbeddingPredictor,
    NetworkPredictor,
    Predictor,
)
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.select import Candidate, FeatureModel
from neuromap_pyg.clustering.labels import labels_of_scores
from neuromap_pyg.functional._map_equation import codelength

_SPARSE_SHARES = 4


class Result(NamedTuple):
    labels: Tensor  #: [N], 0..k-1
    markov_time: float
    history: list[float]
    scales: list[Tensor]
    caveats: list[str]
    # Where the labels are a function of the features:
    feature_weight: float | None = 0.0
    predictor: Predictor | None = None
    assignments: Tensor | None = None  #: [N, k]
    model: FeatureModel | None = None  #: of the default


@torch.no_grad()
def result_of(job: Job, kept: Candidate) -> Result:
    caveats = list(kept.caveats)
    if kept.is_at_ceiling:
        caveats.append(
            f"there may be more than the {kept.num_clusters} clusters found, as no more are looked "
            "for in a graph of this size: raise that ceiling with max_clusters"
        )
    result = Result(kept.labels, kept.markov_time, kept.history, kept.scales, caveats)
    if kept.model is None:
        return result
    embedding, columns = kept.model.embedding, kept.model.columns
    weight, bias = kept.model.head.affine()
    return result._replace(
        feature_weight=embedding.feature_weight,
        predictor=EmbeddingPredictor(embedding, weight[:, columns], bias[columns]),
        assignments=_assignments(job, kept.model, kept.labels),
        model=kept.model,
    )


def encoder_result(job: Job, encoder: Architecture | nn.Module, x: Features | None) -> Result:
    is_named = isinstance(encoder, Architecture)
    graph = job.graph.with_unit_weights() if is_named else job.graph
    inputs = network_inputs(encoder, graph, x, job.generator)
    network, logits, history = fit_network(
        encoder,
        graph,
        inputs,
        lambda logits: codelength(job.flow, logits, from_logits=True),
        num_clusters=job.num_clusters,
        max_clusters=job.max_clusters,
        training=job.training,
        bar=job.bar,
        generator=job.generator,
        checkpoint=job.checkpoint,
    )
    labels, columns = labels_of_scores(logits, fill=job.num_clusters is not None)
    result = Result(labels, job.markov_time, history, [], [])
    if inputs is x:
        return result._replace(
            feature_weight=None,
            predictor=NetworkPredictor(network, columns, is_named),
            assignments=_shares(logits[:, columns], labels),
        )
    if x is not None and isinstance(inputs, Tensor):
        return result._replace(caveats=["the features were set aside: all nodes have the same"])
    return result


def _assignments(job: Job, model: FeatureModel, labels: Tensor) -> Tensor:
    """Dense, or each node's largest shares where dense would undo the savings of the fit."""
    ranks, shape = job.graph.ranks, (len(labels), len(model.columns))
    too_large = ranks.is_distributed or 4 * math.prod(shape) > job.memory_budget
    sparse = too_large and math.prod(shape) > MAX_DENSE_ASSIGNMENTS
    width = min(shape[1], _SPARSE_SHARES) if sparse else shape[1]
    own, start = ranks.own(labels), 0
    values = model.objective.rows.new_empty(len(own), width)
    ids = labels.new_empty(len(own), width if sparse else 0)
    for logits in model.head.logit_blocks(model.objective.rows):
        rows, start = slice(start, start + len(logits)), start + len(logits)
        shares = _shares(logits[:, model.columns], own[rows])
        if sparse:
            ids[rows] = shares.topk(width).indices.sort().values
            shares = nn.functional.normalize(shares.gather(1, ids[rows]), p=1)
        values[rows] = shares
    values = ranks.gather(values)
    if not sparse:
        return values
    nodes = torch.arange(shape[0], device=labels.device).repeat_interleave(width)
    index = torch.stack([nodes, ranks.gather(ids).flatten()])
    return torch.sparse_coo_tensor(
        index, values.flatten(), shape, is_coalesced=True, check_invariants=False
    )


def _shares(logits: Tensor, labels: Tensor) -> Tensor:
    """The softmax; but a node that was moved to fill an empty cluster belongs to it wholly."""
    shares = logits.float().softmax(1)
    own = shares.gather(1, labels.unsqueeze(1)).squeeze(1)
    moved = (own < shares.amax(1)).nonzero().flatten()
    shares[moved] = 0
    shares[moved, labels[moved]] = 1
    return shares
