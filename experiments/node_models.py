"""The networks that node classification compares. Each holds its graph, so `forward` takes none."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from neuromap_pyg._graph.features import Features, times, to_features
from neuromap_pyg.nn import MapEquationLoss, WeightedHypergraphConv


class _InputLayer(nn.Module):
    """Dropout and a linear map of constant features, which stay sparse if they are."""

    def __init__(self, x: Tensor, channels: int, dropout: float) -> None:
        super().__init__()
        self.x, self.dropout = to_features(x), dropout
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(x.size(1), channels)))

    def forward(self) -> Tensor:
        x: Features
        if isinstance(self.x, Tensor):
            x = F.dropout(self.x, self.dropout, self.training)
        else:
            x = self.x.with_weight(
                F.dropout(self.x.values(torch.float32), self.dropout, self.training)
            )
        return times(x, self.weight)


class GCN(nn.Module):
    """Two GCN layers (Kipf, Welling, 2017). Returns the logits and an extra loss.

    Args:
        edge_scores: An edge attribute; weights are multiplied by 1 + score, so no link is lost.
        codelength_weight: The factor of the predicted classes' codelength in the loss.
    """

    def __init__(
        self,
        data: Data,
        num_classes: int,
        channels: int = 64,
        dropout: float = 0.5,
        edge_scores: str | None = None,
        codelength_weight: float = 0.0,
    ) -> None:
        super().__init__()
        self.edge_index, self.dropout = data.edge_index, dropout
        weight = data.edge_weight
        if edge_scores is not None:
            weight = (1 + data[edge_scores]) * (1 if weight is None else weight)
        self.edge_weight = None if weight is None else weight.float()
        self.input = _InputLayer(data.x, channels, dropout)
        self.first = GCNConv(channels, channels, cached=True)
        self.first.lin = nn.Identity()  # `input` is this layer's linear map
        self.second = GCNConv(channels, num_classes, cached=True)
        self.codelength_weight = codelength_weight
        if codelength_weight:
            self.codelength = MapEquationLoss(
                data.edge_index, self.edge_weight, data.num_nodes, from_logits=True
            )

    def forward(self) -> tuple[Tensor, Tensor | float]:
        x = self.first(self.input(), self.edge_index, self.edge_weight).relu()
        x = F.dropout(x, self.dropout, self.training)
        logits = self.second(x, self.edge_index, self.edge_weight)
        if self.training and self.codelength_weight:
            return logits, self.codelength_weight * self.codelength(logits)
        return logits, 0.0


class HypergraphNetwork(nn.Module):
    """Two convolutions over the hyperedges of `CentralityLifting`; it sees no edge of the graph.

    Each adds a node's own features to what its hyperedges say, or all members would look alike.
    """

    def __init__(
        self, data: Data, num_classes: int, channels: int = 64, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.hypergraph, self.dropout = (data.hyperedge_index, data.incidence_weight), dropout
        self.input = _InputLayer(data.x, channels, dropout)
        self.first = WeightedHypergraphConv(channels, channels)
        self.second = WeightedHypergraphConv(channels, num_classes)
        self.skip = nn.Linear(channels, num_classes, bias=False)

    def forward(self) -> tuple[Tensor, float]:
        x = self.input()
        x = F.dropout((x + self.first(x, *self.hypergraph)).relu(), self.dropout, self.training)
        return self.skip(x) + self.second(x, *self.hypergraph), 0.0
