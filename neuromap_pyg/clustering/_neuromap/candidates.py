"""Candidate partitions by gradient descent, on the features or on the links, and which is kept."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from neuromap_pyg._graph.features import Features, num_channels
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neural.checkpoint import Checkpoint
from neuromap_pyg.clustering._neural.encoder_fit import Architecture, fit_network, network_inputs
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neural.training import Schedule, Training
from neuromap_pyg.clustering._neuromap.cluster_count import FittedHead, HeadTrainer
from neuromap_pyg.clustering._neuromap.embedding import Embedding, fit_embedding
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead
from neuromap_pyg.clustering._neuromap.memberships import known_modularity
from neuromap_pyg.clustering._neuromap.predictors import (
    EmbeddingPredictor,
    NetworkPredictor,
    Predictor,
)
from neuromap_pyg.clustering.eigen import structural_features
from neuromap_pyg.clustering.labels import fill_empty_clusters, labels_of_scores
from neuromap_pyg.functional._flow import Flow
from neuromap_pyg.functional._map_equation import codelength

_LEARNING_RATE = 0.05
_ROUND_EPOCHS, _OPEN_ROUND_EPOCHS = 10, 20  # clusters take longer to die than to settle
_SMALL_GRAPH, _SMALL_RESTARTS = 1000, 4  # nodes; on larger graphs restarts agree
FEW_CHANNELS = 16
_MAX_COMPARED_LINKS = 1 << 20
_STRUCTURE_MARGIN, _FEW_CHANNELS_MARGIN = 1.5, 1.25
_MAX_CHANCE_MODULARITY = 0.4
MAX_DENSE_ASSIGNMENTS = 1 << 26
_SPARSE_SHARES = 4
_STRUCTURAL_CHANNELS = 64


class Descended(NamedTuple):
    labels: Tensor  #: [N], 0..k-1
    assignments: Tensor  #: [N, k]
    predictor: Predictor | None  #: `None` where the logits are no function of the features
    time_factor: float  #: on the flow's own Markov time
    history: list[float]


@dataclass(frozen=True)
class Descent:
    graph: Graph
    flow: Flow
    num_clusters: int | None
    max_clusters: int | None
    training: Training
    generator: torch.Generator
    bar: tqdm
    memory_budget: float
    checkpoint: Checkpoint | None
    may_refine: bool  #: whether a fit from the links alone will be refined

    def with_encoder(self, encoder: Architecture | nn.Module, x: Features | None) -> Descended:
        is_named = isinstance(encoder, Architecture)
        graph = self.graph.with_unit_weights() if is_named else self.graph
        inputs = network_inputs(encoder, graph, x, self.generator)
        network, logits, history = fit_network(
            encoder,
            graph,
            inputs,
            lambda logits: codelength(self.flow, logits, from_logits=True),
            num_clusters=self.num_clusters,
            max_clusters=self.max_clusters,
            training=self.training,
            bar=self.bar,
            generator=self.generator,
            checkpoint=self.checkpoint,
        )
        labels, columns = labels_of_scores(logits, fill=self.num_clusters is not None)
        predictor = NetworkPredictor(network, columns, is_named) if inputs is x else None
        return Descended(labels, _shares(logits[:, columns], labels), predictor, 1.0, history)

    def with_default(self, x: Features | None, choose_time: bool) -> Descended:
        """On the features where they tell of the graph, otherwise on its spectrum."""
        embedded = None if x is None else fit_embedding(self.graph, x, self.generator)
        if embedded is None and self.graph.ranks.is_distributed:
            raise ValueError(
                "the features say nothing of the links, and clustering by links alone needs the "
                "whole graph in one process: fit without distributed=True"
            )
        if x is None or embedded is None:
            return self._result(*self._fit_structure(choose_time))
        embedding, rows = embedded
        objective, fitted = self._fit_head(rows, choose_time)
        # Features such as one-hot degrees correlate across links, yet cut across the communities.
        # Many weak features, once smoothed, do probe the structure; so a large graph, where the
        # comparison is costly, is spared it unless it has few.
        is_cheap = self.graph.outgoing.num_entries <= _MAX_COMPARED_LINKS
        has_few = num_channels(x) < FEW_CHANNELS
        if has_few or (is_cheap and not self.graph.ranks.is_distributed):
            links = self.graph.undirected
            margin = _FEW_CHANNELS_MARGIN if has_few else _STRUCTURE_MARGIN
            needed = margin * known_modularity(links, objective.labels(fitted.head))
            if needed < 1:
                other, rival = self._fit_structure(choose_time)
                needed = max(needed, _chance_modularity(links))
                if known_modularity(links, other.labels(rival.head)) > needed:
                    return self._result(other, rival)
        return self._result(objective, fitted, embedding)

    def _fit_structure(self, choose_time: bool) -> tuple[HeadObjective, FittedHead]:
        count = self.num_clusters or self.max_clusters or _STRUCTURAL_CHANNELS
        channels = min(2 * count, _STRUCTURAL_CHANNELS)
        rows = structural_features(self.graph.undirected, channels, draw_seed(self.generator))
        return self._fit_head(rows, choose_time, self.may_refine)

    def _fit_head(
        self, rows: Tensor, choose_time: bool, before_search: bool = False
    ) -> tuple[HeadObjective, FittedHead]:
        num_nodes = self.graph.total_nodes
        is_small = num_nodes < _SMALL_GRAPH
        restarts = _SMALL_RESTARTS if self.num_clusters and is_small else 1
        epochs = self.training.epochs or (
            _ROUND_EPOCHS if self.num_clusters else _OPEN_ROUND_EPOCHS
        )
        schedule = self.training.over(
            Schedule(epochs, epochs, _LEARNING_RATE, restarts, self.checkpoint, self.generator)
        )
        objective = HeadObjective(rows, self.flow, self.memory_budget)
        trainer = HeadTrainer(objective, num_nodes, schedule, choose_time, self.bar, before_search)
        return objective, trainer.fit(self.num_clusters, self.max_clusters)

    @torch.no_grad()
    def _result(
        self, objective: HeadObjective, fitted: FittedHead, embedding: Embedding | None = None
    ) -> Descended:
        head, ranks = fitted.head, self.graph.ranks

        def regret_of(column: int) -> Tensor:
            blocks = objective.logits(head)
            return ranks.gather(torch.cat([b.amax(1) - b[:, column] for b in blocks]))

        best = ranks.gather(objective.labels(head))
        if self.num_clusters:
            fill_empty_clusters(best, len(head), regret_of)
        columns, labels = best.unique(return_inverse=True)
        weight, bias = head.affine()
        predictor = None
        if embedding is not None:
            predictor = EmbeddingPredictor(embedding, weight[:, columns], bias[columns])
        assignments = self._assignments(objective, head, columns, labels)
        return Descended(labels, assignments, predictor, fitted.markov_time, fitted.history)

    def _assignments(
        self, objective: HeadObjective, head: PrototypeHead, columns: Tensor, labels: Tensor
    ) -> Tensor:
        """Dense, or each node's largest shares where dense would undo the savings of the fit."""
        ranks, shape = self.graph.ranks, (len(labels), len(columns))
        too_large = self.graph.ranks.is_distributed or 4 * math.prod(shape) > self.memory_budget
        sparse = too_large and math.prod(shape) > MAX_DENSE_ASSIGNMENTS
        width = min(shape[1], _SPARSE_SHARES) if sparse else shape[1]
        own, start = ranks.own(labels), 0
        values = objective.rows.new_empty(len(own), width)
        ids = labels.new_empty(len(own), width if sparse else 0)
        for logits in objective.logits(head):
            rows, start = slice(start, start + len(logits)), start + len(logits)
            shares = _shares(logits[:, columns], own[rows])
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


def _chance_modularity(links: Csr) -> float:
    """A little more than a random graph of these degrees yields (Reichardt and Bornholdt, 2007)."""
    degree = links.ptr.diff().double()
    return min(1.1 * float(degree.sqrt().sum() / degree.sum()), _MAX_CHANCE_MODULARITY)


def _shares(logits: Tensor, labels: Tensor) -> Tensor:
    """The softmax; but a node that was moved to fill an empty cluster belongs to it wholly."""
    shares = logits.float().softmax(1)
    own = shares.gather(1, labels.unsqueeze(1)).squeeze(1)
    moved = (own < shares.amax(1)).nonzero().flatten()
    shares[moved] = 0
    shares[moved, labels[moved]] = 1
    return shares
