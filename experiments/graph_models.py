"""One backbone for graph classification, and the poolers that are compared inside it."""

import math

import torch
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from torch_geometric.nn.pool.connect.filter_edges import filter_adj
from torch_geometric.utils import to_dense_adj, to_dense_batch

from neuromap_pyg.nn import CommunityPooling, HierarchyConv, HierarchyPooling

_DENSE_POOLERS = ("diffpool", "mincut", "dmon")
POOLERS = ("none", "hierarchy", "messages", "map_equation", "topk", *_DENSE_POOLERS)


class Gin(nn.Module):
    """A GIN layer that takes weights, and is GINE where the links have features."""

    def __init__(self, in_channels: int, channels: int, edge_channels: int) -> None:
        super().__init__()
        self.mlp = pyg.MLP([in_channels, channels, channels], plain_last=False)
        self.edge_encoder = nn.Linear(edge_channels, in_channels) if edge_channels else None

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor | None = None,
        weight: Tensor | None = None,
    ) -> Tensor:
        source, target = edge_index
        messages = x.index_select(0, source)
        if self.edge_encoder is not None:
            messages = (messages + self.edge_encoder(edge_attr)).relu()
        if weight is not None:
            messages = messages * weight.to(x.dtype).unsqueeze(1)
        return self.mlp(x.index_add(0, target, messages))

    def dense(self, x: Tensor, adj: Tensor) -> Tensor:
        """For `x` [B, K, F] and `adj` [B, K, K]."""
        return self.mlp((x + adj.mT @ x).flatten(0, 1)).unflatten(0, x.shape[:2])


class PoolingClassifier(nn.Module):
    """Two GIN layers, a pooler, two more, and an MLP on the sums of the nodes before and after.

    `forward` returns the logits and the pooler's own loss, times `loss_weight`.

    Args:
        pooling: none, hierarchy, map_equation, topk, diffpool, mincut or dmon. Or messages, which
            keeps the nodes and adds a `HierarchyConv` beside each of the last two layers: it is
            as deep as the others, but has the weights of six layers.
        edge_channels: The width of `edge_attr`. The dense poolers cannot carry it further.
        ratio: The share of nodes that TopK keeps. DiffPool, MinCut and DMoN get this share of
            `mean_nodes` as their number of clusters, as in the MinCut paper.
        max_clusters: The map equation's cap; each graph uses as many clusters as it needs.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        mean_nodes: float,
        pooling: str,
        edge_channels: int = 0,
        channels: int = 64,
        ratio: float = 0.5,
        max_clusters: int = 16,
        loss_weight: float = 1.0,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if pooling not in POOLERS:
            raise ValueError(f"pooling must be one of {', '.join(POOLERS)}, not {pooling!r}")
        self.pooling, self.loss_weight = pooling, loss_weight

        def layers(edge_channels: int) -> list[Gin]:
            return [Gin(channels, channels, edge_channels) for _ in range(2)]

        self.encoder = nn.Linear(in_channels, channels)
        self.before = nn.ModuleList(layers(edge_channels))
        self.after = nn.ModuleList(layers(0 if pooling in _DENSE_POOLERS else edge_channels))
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * channels),
            pyg.MLP([2 * channels, channels, num_classes], dropout=dropout, norm=None),
        )
        clusters = math.ceil(ratio * mean_nodes)
        self.pool: nn.Module = nn.Identity()
        if pooling == "hierarchy":
            self.pool = HierarchyPooling("sum")
        elif pooling == "messages":
            self.between = nn.ModuleList(HierarchyConv(gin, "sum") for gin in layers(edge_channels))
        elif pooling == "map_equation":
            self.pool = CommunityPooling(channels, max_clusters)
        elif pooling == "topk":
            self.pool = pyg.TopKPooling(channels, ratio)
        elif pooling == "dmon":
            self.pool = pyg.DMoNPooling(channels, clusters)
        elif pooling in _DENSE_POOLERS:
            self.pool = nn.Linear(channels, clusters)

    def forward(self, graphs: Batch) -> tuple[Tensor, Tensor | float]:
        x = self.encoder(graphs.x)
        for layer in self.before:
            x = layer(x, graphs.edge_index, graphs.edge_attr, graphs.edge_weight)
        before = pyg.global_add_pool(x, graphs.batch, graphs.num_graphs)
        pool = self._pool_dense if self.pooling in _DENSE_POOLERS else self._pool_sparse
        after, loss = pool(x, graphs)
        return self.head(torch.cat([before, after], 1)), self.loss_weight * loss

    def _pool_sparse(self, x: Tensor, graphs: Batch) -> tuple[Tensor, Tensor | float]:
        edge_index, edge_attr, weight = graphs.edge_index, graphs.edge_attr, graphs.edge_weight
        batch, loss = graphs.batch, 0.0
        if self.pooling in ("hierarchy", "map_equation"):
            if self.pooling == "hierarchy":
                out = self.pool(x, graphs, edge_attr=edge_attr)
            else:
                out = self.pool(x, edge_index, weight, batch, edge_attr)
                loss = out.loss
            x, edge_index, edge_attr, batch = out.x, out.edge_index, out.edge_attr, out.batch
            weight = None  # in a sum, a module's heavy self-loop would drown its neighbours
        elif self.pooling == "topk":
            x, edge_index, edge_attr, batch, kept, _ = self.pool(x, edge_index, edge_attr, batch)
            if weight is not None:
                _, weight = filter_adj(graphs.edge_index, weight, kept, num_nodes=graphs.num_nodes)
        for depth, layer in enumerate(self.after):
            near = layer(x, edge_index, edge_attr, weight)
            has_messages = self.pooling == "messages"
            x = near + self.between[depth](x, graphs, edge_attr) if has_messages else near
        return pyg.global_add_pool(x, batch, graphs.num_graphs), loss

    def _pool_dense(self, x: Tensor, graphs: Batch) -> tuple[Tensor, Tensor]:
        size = graphs.num_graphs
        x, mask = to_dense_batch(x, graphs.batch, batch_size=size)
        adj = to_dense_adj(graphs.edge_index, graphs.batch, graphs.edge_weight, batch_size=size)
        adj = adj.to(x.dtype)
        adj[:, 0, 0] += adj.sum((1, 2)) == 0  # MinCut and DMoN divide by the number of links
        if self.pooling == "dmon":
            _, x, adj, *losses = self.pool(x, adj, mask)
        elif self.pooling == "mincut":
            x, adj, *losses = pyg.dense_mincut_pool(x, adj, self.pool(x), mask)
        else:
            x, adj, *losses = pyg.dense_diff_pool(x, adj, self.pool(x), mask)
            # The mean over a cluster's links, as in its paper. The other two normalise their own.
            adj = adj / adj.sum(1, keepdim=True).clamp_min(1)
        for layer in self.after.children():
            x = layer.dense(x, adj)  # type: ignore[operator]
        return x.sum(1), torch.stack(losses).sum()
