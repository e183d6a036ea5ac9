"""One backbone for graph classification, and the poolers that are compared inside it."""

import math

import torch
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch
from torch_geometric.utils import to_dense_adj, to_dense_batch, to_torch_csr_tensor

from neuromap_pyg.nn import CommunityPooling

_DENSE_POOLERS = ("diffpool", "mincut", "dmon")
_POOLERS = ("none", "map_equation", "topk", *_DENSE_POOLERS)


class PoolingClassifier(nn.Module):
    """Two GIN layers, a pooler, a GCN layer with a skip, a sum and max readout, and an MLP.

    `forward` returns the logits and the pooler's own loss, times `loss_weight`.

    Args:
        pooling: none, map_equation, topk, diffpool, mincut or dmon.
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
        channels: int = 64,
        ratio: float = 0.5,
        max_clusters: int = 16,
        loss_weight: float = 1.0,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        if pooling not in _POOLERS:
            raise ValueError(f"pooling must be one of {', '.join(_POOLERS)}, not {pooling!r}")
        self.pooling, self.loss_weight = pooling, loss_weight
        self.before = nn.ModuleList(
            pyg.GINConv(pyg.MLP([width, channels, channels], plain_last=False))
            for width in (in_channels, channels)
        )
        clusters = math.ceil(ratio * mean_nodes)
        self.pool: nn.Module = nn.Identity()
        if pooling == "map_equation":
            self.pool = CommunityPooling(channels, max_clusters)
        elif pooling == "topk":
            self.pool = pyg.TopKPooling(channels, ratio)
        elif pooling == "dmon":
            self.pool = pyg.DMoNPooling(channels, clusters)
        elif pooling in _DENSE_POOLERS:
            self.pool = nn.Linear(channels, clusters)
        convolution = pyg.DenseGCNConv if pooling in _DENSE_POOLERS else pyg.GCNConv
        self.after = convolution(channels, channels)
        self.skip = nn.Linear(channels, channels, bias=False)
        self.head = nn.Sequential(
            nn.BatchNorm1d(2 * channels),
            pyg.MLP([2 * channels, channels, num_classes], dropout=dropout, norm=None),
        )

    def forward(self, graphs: Batch) -> tuple[Tensor, Tensor | float]:
        x, links, weight = graphs.x, graphs.edge_index, graphs.edge_weight
        if weight is not None:  # GIN takes weights only in a sparse matrix, transposed
            weight = weight.to(x.dtype)
            links = to_torch_csr_tensor(links.flip(0), weight, graphs.num_nodes)
        for layer in self.before:
            x = layer(x, links)
        pool = self._pool_dense if self.pooling in _DENSE_POOLERS else self._pool_sparse
        readout, loss = pool(x, weight, graphs)
        return self.head(readout), self.loss_weight * loss

    def _pool_sparse(
        self, x: Tensor, weight: Tensor | None, graphs: Batch
    ) -> tuple[Tensor, Tensor | float]:
        edge_index, batch, loss = graphs.edge_index, graphs.batch, 0.0
        if self.pooling == "map_equation":
            out = self.pool(x, edge_index, weight, batch=batch)
            x, edge_index, weight, batch = out.x, out.edge_index, out.edge_weight, out.batch
            loss = out.loss
        elif self.pooling == "topk":
            x, edge_index, weight, batch, _, _ = self.pool(x, edge_index, weight, batch=batch)
        x = (self.after(x, edge_index, weight) + self.skip(x)).relu()
        readouts = (pyg.global_add_pool, pyg.global_max_pool)
        return torch.cat([readout(x, batch, graphs.num_graphs) for readout in readouts], 1), loss

    def _pool_dense(self, x: Tensor, weight: Tensor | None, graphs: Batch) -> tuple[Tensor, Tensor]:
        x, mask = to_dense_batch(x, graphs.batch, batch_size=graphs.num_graphs)
        adj = to_dense_adj(graphs.edge_index, graphs.batch, weight, batch_size=graphs.num_graphs)
        if self.pooling == "dmon":
            _, x, adj, *losses = self.pool(x, adj, mask)
        else:
            pool = pyg.dense_diff_pool if self.pooling == "diffpool" else pyg.dense_mincut_pool
            x, adj, *losses = pool(x, adj, self.pool(x), mask)
        x = (self.after(x, adj) + self.skip(x)).relu()
        return torch.cat([x.sum(1), x.amax(1)], 1), torch.stack(losses).sum()
