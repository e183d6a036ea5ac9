"""What a fitted Neuromap keeps in order to label other nodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.features import Features
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.encoder_fit import Network
from neuromap_pyg.clustering._neuromap.embedding import Embedding
from neuromap_pyg.clustering._neuromap.memberships import extend_labels, known_modularity


class EmbeddingPredictor(NamedTuple):
    """The default's embedding and its head, as an affine map."""

    embedding: Embedding
    weight: Tensor  #: [d, k]
    bias: Tensor  #: [k]

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        rows = self.embedding(graph, _required(x))
        return torch.addmm(self.bias, rows, self.weight).argmax(1)


class NetworkPredictor(NamedTuple):
    network: Network
    columns: Tensor  #: [k]: the output channel of each cluster

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        return self.network.bind(graph, _required(x))()[:, self.columns].argmax(1)


class LinkPredictor(NamedTuple):
    """Labels that no function of the features gives. New nodes take them from their neighbours."""

    labels: Tensor
    modularity: float  #: of `labels` on the fitted graph, by which that graph is recognised

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        links, known = graph.undirected, len(self.labels)
        if graph.num_nodes < known or (
            known_modularity(links, self.labels) < self.modularity - abs(self.modularity) / 2 - 1e-9
        ):
            raise ValueError(
                "this model's clusters come from the links (it was refined, or had no informative "
                f"features), so it can only label a graph whose first {known} nodes are the ones "
                "it was fitted on; call fit_predict for another graph"
            )
        return extend_labels(links, self.labels)


Predictor = EmbeddingPredictor | NetworkPredictor | LinkPredictor


def _required(x: Features | None) -> Features:
    if x is None:
        raise ValueError("the model was fitted on node features, but the data has no x")
    return x
