"""Pooling that learns its own clusters: a sparse graph in, a sparse graph out."""

from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.functional._flow import Flow, FlowSettings
from neuromap_pyg.functional._pooling import coarsen, probabilities, unpool
from neuromap_pyg.nn.map_equation_loss import flow_of, mean_codelength

_LAZY_WALK = (1 / 8, 3 / 8, 3 / 8, 1 / 8)  # three steps of (I + P) / 2, in powers of P
_INITIAL_SHARPNESS = 3.0


class PooledGraph(NamedTuple):
    """A batch of coarse graphs, with one node for each of the M clusters in use."""

    x: Tensor  #: [M, F]
    edge_index: Tensor  #: [2, E'], self-loops included
    edge_weight: Tensor  #: [E']
    batch: Tensor  #: [M]
    s: Tensor  #: [N, K] probabilities, zero in the clusters that a node's graph does not use
    loss: Tensor  #: the mean codelength of `s`, in bits
    cluster: Tensor  #: [N], the coarse node that each node belongs to most
    used: Tensor  #: [B, K], which columns of `s` became coarse nodes, in this order

    def unpool(self, x: Tensor) -> Tensor:
        """Spread features [M, F] of the coarse nodes back over the N nodes, by membership."""
        if x.dim() != 2 or len(x) != len(self.batch):
            raise ValueError(f"x must have shape [{len(self.batch)}, F], not {tuple(x.shape)}")
        padded = x.new_zeros(*self.used.shape, x.size(1)).index_put((self.used,), x)
        return unpool(padded, self.s, self.batch[self.cluster])


class CommunityPooling(torch.nn.Module):
    r"""Learn communities by the map equation, and pool each into a node.

    Add `.loss`, from `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__, to your
    objective. An MLP scores each node for each cluster from its features and degree, and the scores
    are smoothed along the links. A graph keeps the clusters that are some node's first choice, S is
    the softmax over those, and

    .. math:: X' = S^\top X, \qquad A'_{ab} = (S^\top A S)_{ab}

    for the pairs where a link leads from a node that chose a to one that chose b.

    Args:
        in_channels: The width F of the features.
        max_clusters: The cap K on clusters per graph.
        hidden_channels: The width of the MLP.
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> data = KarateClub()[0]
        >>> out = CommunityPooling(34, max_clusters=4)(data.x, data.edge_index)
        >>> out.s.shape, out.unpool(out.x).shape
        (torch.Size([34, 4]), torch.Size([34, 34]))
    """

    def __init__(
        self, in_channels: int, max_clusters: int, hidden_channels: int = 32, **flow_settings: Any
    ) -> None:
        super().__init__()
        if min(in_channels, max_clusters, hidden_channels) < 1:
            raise ValueError("in_channels, max_clusters and hidden_channels must be at least 1")
        self.in_channels, self.max_clusters = in_channels, max_clusters
        self.settings = asdict(FlowSettings(**flow_settings))
        self.hidden = torch.nn.Linear(in_channels + 1, hidden_channels)
        self.output = torch.nn.Linear(hidden_channels, max_clusters, bias=False)
        self.bias = torch.nn.Parameter(torch.empty(max_clusters))
        self.sharpness = torch.nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.hidden.reset_parameters()
        self.output.reset_parameters()
        torch.nn.init.normal_(self.bias, std=0.1)  # so that rounding never breaks a tie
        torch.nn.init.constant_(self.sharpness, _INITIAL_SHARPNESS)

    def forward(
        self,
        x: Tensor,
        edge_index: GraphLike | Flow,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        *,
        batch_size: int | None = None,
    ) -> PooledGraph:
        """Pool `x` [N, F] into a `PooledGraph`.

        `edge_index` is a graph in any form or a `Flow`; a matrix is A, not `adj_t`. `edge_weight`
        is [E] and `batch` [N]. `batch_size` counts the graphs, where the last may be empty.
        """
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"x must have shape [N, {self.in_channels}], not {tuple(x.shape)}")
        x = x.to_dense()
        flow = flow_of(edge_index, edge_weight, len(x), batch, self.settings, batch_size)
        check_same_device(x=x, edge_index=flow.masses)
        if len(x) != flow.num_nodes:
            raise ValueError(f"x has {len(x)} rows, but the graph has {flow.num_nodes} nodes")
        batch = x.new_zeros(len(x), dtype=torch.long) if flow.batch is None else flow.batch

        logits = self._logits(x, flow, batch)
        choice = logits.argmax(1)
        used = x.new_zeros(flow.num_graphs, self.max_clusters, dtype=torch.bool)
        used[batch, choice] = True
        logits = logits.masked_fill(~used.index_select(0, batch), -torch.inf)
        s = probabilities(flow, x, logits, from_logits=True)
        pooled_x, adj = coarsen(flow, x, s)

        links = flow.adjacency
        rows = links.rows()
        joined = torch.zeros_like(adj, dtype=torch.bool)
        joined[batch[rows], choice[rows], choice[links.col]] = True
        graph, source, target = joined.nonzero().T
        node_id = used.flatten().cumsum(0).view_as(used) - 1
        return PooledGraph(
            x=pooled_x[used],
            edge_index=torch.stack([node_id[graph, source], node_id[graph, target]]),
            edge_weight=adj[graph, source, target],
            batch=used.nonzero()[:, 0].contiguous(),
            s=s,
            loss=mean_codelength(flow, logits, from_logits=True),
            cluster=node_id[batch, choice],
            used=used,
        )

    def _logits(self, x: Tensor, flow: Flow, batch: Tensor) -> Tensor:
        sizes = flow.node_ptr.diff().clamp_min(1).unsqueeze(1)

        def graph_mean(values: Tensor) -> Tensor:
            totals = values.new_zeros(flow.num_graphs, values.size(1)).index_add(0, batch, values)
            return (totals / sizes).index_select(0, batch)

        links = flow.link_counts
        strength = links.row_sums().unsqueeze(1)
        tiny = torch.finfo(torch.float32).tiny
        degree = (strength / graph_mean(strength).clamp_min(tiny)).log1p()
        hidden = self.hidden(torch.cat([x, degree.to(self.hidden.weight.dtype)], 1))
        scores = widened(self.output(torch.nn.functional.silu(hidden)))
        step = Propagator.mean(links, product=partial(spmm, symmetric=True))
        scores = diffuse(step, scores, _LAZY_WALK)
        # Without centring, all nodes start with one first choice, from which no gradient leads.
        scores = scores - graph_mean(scores)
        variance = graph_mean(scores.square().mean(1, keepdim=True))
        return scores * (self.sharpness * (variance + 1e-5).rsqrt()) + self.bias

    def extra_repr(self) -> str:
        return f"{self.in_channels}, max_clusters={self.max_clusters}"
