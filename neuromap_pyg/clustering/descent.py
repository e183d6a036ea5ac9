"""Neuromap's gradient stage: the default's embedding and head, or an encoder."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from neuromap_pyg.clustering.embedding import Embedding, fit_embedding
from neuromap_pyg.clustering.head import HeadObjective
from neuromap_pyg.clustering.head_training import FittedHead, HeadTrainer
from neuromap_pyg.clustering.network import Architecture, fit_network, network_inputs
from neuromap_pyg.clustering.partition import labels_of_scores
from neuromap_pyg.clustering.predictors import EmbeddingPredictor, NetworkPredictor, Predictor
from neuromap_pyg.clustering.structure import structural_features
from neuromap_pyg.clustering.training import Schedule, Training
from neuromap_pyg.functional.flow import Flow
from neuromap_pyg.functional.graph import Graph
from neuromap_pyg.functional.map_equation import codelength
from neuromap_pyg.nn.node_features import Features, num_channels

_LEARNING_RATE = 0.05
_ROUND_EPOCHS, _OPEN_ROUND_EPOCHS = 10, 20  # clusters take longer to die than to settle
_SMALL_GRAPH, _SMALL_RESTARTS = 1000, 4  # nodes; on larger graphs restarts agree
_FEW_CHANNELS = 16
_STRUCTURAL_CHANNELS = 64


class Descended(NamedTuple):
    labels: Tensor  #: [N], 0..k-1
    logits: Tensor  #: [N, k]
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
    bar: tqdm

    def with_encoder(self, encoder: Architecture | nn.Module, x: Features | None) -> Descended:
        inputs = network_inputs(encoder, self.graph, x)
        network, logits, history = fit_network(
            encoder,
            self.graph,
            inputs,
            lambda logits: codelength(self.flow, logits, from_logits=True),
            num_clusters=self.num_clusters,
            max_clusters=self.max_clusters,
            training=self.training,
            bar=self.bar,
        )
        labels, columns = labels_of_scores(logits, fill=self.num_clusters is not None)
        predictor = NetworkPredictor(network, columns) if inputs is x else None
        return Descended(labels, logits[:, columns], predictor, 1.0, history)

    def with_default(self, x: Features | None, choose_time: bool) -> Descended:
        """On the features where they tell of the graph, otherwise on its spectrum."""
        embedded = None if x is None else fit_embedding(self.graph.undirected, x)
        if x is None or embedded is None:
            return self._result(*self._fit_structure(choose_time))
        embedding, rows = embedded
        objective, fitted = self._fit_head(rows, choose_time)
        if num_channels(x) < _FEW_CHANNELS:
            # Many weak features, once smoothed, probe the graph's structure. A few cannot.
            other, rival = self._fit_structure(choose_time)
            if 0 < other.cut(rival.head).modularity / 2 > objective.cut(fitted.head).modularity:
                return self._result(other, rival)
        return self._result(objective, fitted, embedding)

    def _fit_structure(self, choose_time: bool) -> tuple[HeadObjective, FittedHead]:
        count = self.num_clusters or self.max_clusters or _STRUCTURAL_CHANNELS
        rows = structural_features(self.graph.undirected, min(2 * count, _STRUCTURAL_CHANNELS))
        return self._fit_head(rows, choose_time)

    def _fit_head(self, rows: Tensor, choose_time: bool) -> tuple[HeadObjective, FittedHead]:
        is_small = self.graph.num_nodes < _SMALL_GRAPH
        restarts = _SMALL_RESTARTS if self.num_clusters and is_small else 1
        epochs = self.training.epochs or (
            _ROUND_EPOCHS if self.num_clusters else _OPEN_ROUND_EPOCHS
        )
        schedule = self.training.over(Schedule(epochs, epochs, _LEARNING_RATE, restarts))
        objective = HeadObjective(rows, self.flow)
        trainer = HeadTrainer(objective, self.graph.num_nodes, schedule, choose_time, self.bar)
        return objective, trainer.fit(self.num_clusters, self.max_clusters)

    @torch.no_grad()
    def _result(
        self, objective: HeadObjective, fitted: FittedHead, embedding: Embedding | None = None
    ) -> Descended:
        logits = fitted.head(objective.rows)
        labels, columns = labels_of_scores(logits, fill=self.num_clusters is not None)
        weight, bias = fitted.head.affine()
        predictor = embedding and EmbeddingPredictor(embedding, weight[:, columns], bias[columns])
        logits = logits if len(columns) == logits.size(1) else logits[:, columns]
        return Descended(labels, logits, predictor, fitted.markov_time, fitted.history)
