"""Networks from node features to cluster logits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from neuromap_pyg._graph.convert import GraphLike, to_graph
from neuromap_pyg._graph.features import Features, num_channels, to_features
from neuromap_pyg.nn.convolutions import Dense, GATLayer, GCNLayer, GINLayer, SAGELayer, Signal

_LAYERS: dict[str, type[Dense]] = {
    "linear": Dense,
    "mlp": Dense,
    "gcn": GCNLayer,
    "gin": GINLayer,
    "gat": GATLayer,
    "sage": SAGELayer,
}
ENCODERS = tuple(_LAYERS)


class Encoder(nn.Module):
    """The encoders of `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__.

    Between two layers come batch norm, SELU and dropout, so on an unweighted graph the output
    equals that of PyG's `MLP`, `GCN`, `GIN`, `GAT` or `GraphSAGE` with `norm="batch_norm"` and
    `act="selu"`. `"linear"` is one layer with dropout on its output. Every kind uses link
    weights, and sparse features stay sparse.

    Args:
        name: `"linear"`, `"mlp"`, `"gcn"`, `"gin"`, `"gat"` or `"sage"`.
        in_channels: The width F of the features.
        hidden_channels: The width between layers.
        out_channels: The number K of logits.
        num_layers: Of every encoder but the linear one.
        dropout: The share of channels dropped in training.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> data = KarateClub()[0]
        >>> Encoder("gcn", 34, 16, 4)(data.x, data.edge_index).shape
        torch.Size([34, 4])
    """

    def __init__(
        self,
        name: str,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int = 2,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if name not in _LAYERS:
            raise ValueError(f"unknown encoder {name!r}: choose from {', '.join(ENCODERS)}")
        if min(in_channels, hidden_channels, out_channels, num_layers) < 1:
            raise ValueError("an encoder's channels and num_layers must be at least 1")
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {dropout!r}")
        self.name, self.in_channels, self.dropout = name, in_channels, dropout
        #: What builds an encoder of the same shape.
        self.arguments = {
            "name": name,
            "in_channels": int(in_channels),
            "hidden_channels": int(hidden_channels),
            "out_channels": int(out_channels),
            "num_layers": int(num_layers),
            "dropout": float(dropout),
        }
        hidden = [hidden_channels] * (0 if name == "linear" else num_layers - 1)
        layer = partial(GATLayer, dropout=dropout) if name == "gat" else _LAYERS[name]
        self.layers = nn.ModuleList(map(layer, [in_channels, *hidden], [*hidden, out_channels]))
        self.norms = nn.ModuleList(map(nn.BatchNorm1d, hidden))

    def reset_parameters(self, generator: torch.Generator | None = None) -> None:
        for module in self.modules():
            if isinstance(module, Dense):
                module.reset_parameters(generator)
            elif isinstance(module, nn.BatchNorm1d):
                module.reset_parameters()

    def prepare(
        self,
        x: Features,
        adj: GraphLike | None = None,
        edge_weight: Tensor | None = None,
        *,
        generator: torch.Generator | None = None,
    ) -> Callable[[], Signal]:
        """`forward`'s inputs, checked and normalised once: pass the result in each step.

        Constant inputs are copied. Learned ones are read again in each step. Dropout draws from
        `generator`, if given.
        """
        with torch.enable_grad():
            signal = self._signal(x, adj, edge_weight, generator)
        if signal.matrix is not None and _is_learned(signal.matrix):
            return partial(self._signal, x, adj, edge_weight, generator)
        if _is_learned(signal.x):
            return lambda: replace(signal, x=self._features(x))
        signal.x, signal.fixed = _copy(signal.x), True
        return lambda: signal

    def forward(
        self,
        x: Features | Callable[[], Signal],
        edge_index: GraphLike | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Logits [N, K] from `x` [N, F], a graph in any form and its weights [E].

        As in PyG's layers, a sparse torch tensor is `adj_t`: row i holds the links that reach i.
        """
        signal = x() if callable(x) else self._signal(x, edge_index, edge_weight)
        drop = partial(signal.dropout, share=self.dropout, training=self.training)
        out = self.layers[0](signal)
        for norm, layer in zip(self.norms, list(self.layers)[1:], strict=True):
            out = layer(signal.carrying(drop(torch.selu_(norm(out)))))
        return drop(out) if self.name == "linear" else out

    def _features(self, x: Features) -> Features:
        x = to_features(x, next(self.parameters()).dtype)
        if num_channels(x) != self.in_channels:
            raise ValueError(f"expected {self.in_channels} features, but x has {num_channels(x)}")
        return x

    def _signal(
        self,
        x: Features,
        adj: GraphLike | None,
        edge_weight: Tensor | None,
        generator: torch.Generator | None = None,
    ) -> Signal:
        x, matrix = self._features(x), None
        if isinstance(adj, Tensor) and adj.layout != torch.strided:
            adj = adj.to_sparse_coo().t()
        if adj is not None:
            graph = to_graph(adj, edge_weight, len(x) if isinstance(x, Tensor) else x.num_rows)
            matrix = _LAYERS[self.name].operator(graph, next(self.parameters()).dtype)
        return Signal(x, matrix, generator=generator)


def _copy(x: Features) -> Features:
    if isinstance(x, Tensor):
        return x.clone()
    return x if x.weight is None else x.with_weight(x.weight.clone())


def _is_learned(matrix: Features) -> bool:
    values = matrix if isinstance(matrix, Tensor) else matrix.weight
    return values is not None and values.requires_grad
