"""What a fitted Neuromap keeps in order to label other nodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.features import Features
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.points import nearest_points, rank_weights
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neural.encoder_fit import Network
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding
from neuromap_pyg.clustering._neuromap.fitted.new_nodes import extend_labels, known_modularity
from neuromap_pyg.clustering.labels import majority
from neuromap_pyg.clustering.point_space import PointSpace, neighbor_count

_SAMPLED_LINKS, _MIN_LINKS_KEPT = 2000, 0.95
_MIN_ANSWERS_KEPT = 0.9
_SAME_POINT = 1e-3  # of the distance to the last neighbour: a fitted point keeps its label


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
    unit_weights: bool = False  #: whether the network reads weights scaled to a mean of 1

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        graph = graph.with_unit_weights() if self.unit_weights else graph
        return self.network.bind(graph, _required(x))()[:, self.columns].argmax(1)


class LinkPredictor(NamedTuple):
    """Labels that no function of the features gives. New nodes take them from their neighbours."""

    labels: Tensor
    # The fitted graph is recognised by these. Files of version 1 have only the first.
    modularity: float  #: of `labels`
    sample_index: Tensor | None = None  #: [2, M]: some of its links
    sample_weight: Tensor | None = None  #: [M]

    @staticmethod
    def of(graph: Graph, labels: Tensor) -> "LinkPredictor":
        links = graph.undirected
        step = links.num_entries // _SAMPLED_LINKS + 1
        entries = torch.arange(0, links.num_entries, step, device=graph.device)
        weight = links.values(graph.dtype)[entries].double()
        entries, weight = entries[weight > 0], weight[weight > 0]
        sources = torch.searchsorted(links.ptr, entries, right=True) - 1
        index = torch.stack([sources, links.col[entries].long()])
        return LinkPredictor(labels, known_modularity(links, labels), index, weight)

    def recognises(self, links: Csr) -> bool:
        if links.num_rows < len(self.labels):
            return False
        if known_modularity(links, self.labels) < self.modularity - abs(self.modularity) / 2 - 1e-9:
            return False
        if self.sample_index is None or self.sample_weight is None or not len(self.sample_weight):
            return True
        found = links.to_scipy()[tuple(self.sample_index.cpu().numpy())]
        ratio = torch.tensor(found).flatten() / self.sample_weight.cpu()
        is_kept = (ratio / ratio.median() - 1).abs() < 1e-3  # in whatever unit
        return bool(is_kept.double().mean() >= _MIN_LINKS_KEPT)

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        links, known = graph.undirected, len(self.labels)
        if not self.recognises(links):
            raise ValueError(
                "this model's clusters come from the links (it was refined, or had no informative "
                f"features), so it can only label a graph whose first {known} nodes are the ones "
                "it was fitted on, with their links; call fit_predict for another graph"
            )
        return extend_labels(links, self.labels)


class CorrectedPredictor(NamedTuple):
    """A function of the features, with the fitted labels that guidance set against it.

    Those hold on the fitted graph, at the nodes for which the function still answers as it did.
    """

    function: EmbeddingPredictor
    answers: Tensor  #: [N]: the function's, on the fitted graph
    fitted: LinkPredictor

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        labels = self.function.predict(graph, x)
        if self.fitted.recognises(graph.undirected):
            first = labels[: len(self.answers)]
            is_same = first == self.answers
            if is_same.double().mean() >= _MIN_ANSWERS_KEPT:
                first[is_same] = self.fitted.labels[is_same]
        return labels


class RenamedPredictor(NamedTuple):
    """Gives the ids that the user's `known` or `previous` labels had."""

    numbered: "Predictor"
    ids: Tensor  #: [k]

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        labels = self.numbered.predict(graph, x)
        return torch.where(labels < 0, labels, self.ids[labels])


class PointPredictor(NamedTuple):
    """The fitted points. The nearest of them vote on a new one, with the weights of their ranks."""

    space: PointSpace
    rows: Tensor  #: [N, d], in that space
    labels: Tensor

    def predict(self, graph: Graph, x: Features | None) -> Tensor:
        rows = self.space(_required(x)).to(self.rows)
        nearest = nearest_points(rows, self.rows, neighbor_count(len(self.rows)))
        voter, rank = (nearest >= 0).nonzero(as_tuple=True)
        weight = rank_weights(nearest.size(1), rows.device)[rank]
        voted = majority(voter, self.labels[nearest[voter, rank]], weight, len(rows))
        distance = (rows - self.rows[nearest[:, 0]]).norm(dim=1)
        to_last = (rows - self.rows[nearest[:, -1]]).norm(dim=1)
        return torch.where(distance <= _SAME_POINT * to_last, self.labels[nearest[:, 0]], voted)


Predictor = (
    EmbeddingPredictor
    | NetworkPredictor
    | LinkPredictor
    | PointPredictor
    | CorrectedPredictor
    | RenamedPredictor
)


def _required(x: Features | None) -> Features:
    if x is None:
        raise ValueError("the model was fitted on node features, but the data has no x")
    return x
