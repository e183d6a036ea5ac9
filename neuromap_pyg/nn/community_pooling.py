"""Pooling that learns its own clusters: a sparse graph in, a sparse graph out."""

import math
import warnings
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from neuromap_pyg._coarsening.coarse_links import sum_over_links
from neuromap_pyg._coarsening.memberships import Memberships, find_clusters
from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg._kernels.sparse.spmm import entry_dots
from neuromap_pyg.functional._flow import NODE, Flow, FlowSettings
from neuromap_pyg.nn.map_equation_loss import flow_of, rows_of

_INITIAL_SHARPNESS = 3.0
# What crossing a link costs, per unit of its ends' cosine similarity. Two bits let the features
# choose among partitions whose codelengths differ by a few percent.
_TOLL_NATS = 2 * math.log(2)


class PooledGraph(NamedTuple):
    """A batch of coarse graphs, with one node for each of the M clusters."""

    x: Tensor  #: [M, F]
    edge_index: Tensor  #: [2, E'], sorted, self-loops included
    edge_weight: Tensor  #: [E']
    batch: Tensor  #: [M]
    #: [N, K] probabilities. A graph's clusters take the columns in turn; beyond K they start
    #: again, and then no two in one component share a column.
    s: Tensor
    loss: Tensor  #: the mean codelength of the memberships, in bits
    cluster: Tensor  #: [N], the coarse node that each node belongs to most
    used: Tensor  #: [B, K], which columns of `s` each graph uses
    edge_attr: Tensor | None  #: [E', ...], summed over the links between two clusters, if given
    member_index: Tensor  #: [2, I], the node and the coarse node of each membership
    member_weight: Tensor  #: [I], the entries of `s` for those

    def unpool(self, x: Tensor) -> Tensor:
        """Spread features [M, F] of the coarse nodes back over the N nodes, by membership."""
        if x.dim() != 2 or len(x) != len(self.batch):
            raise ValueError(f"x must have shape [{len(self.batch)}, F], not {tuple(x.shape)}")
        node, cluster = self.member_index
        shares = x.index_select(0, cluster) * self.member_weight.unsqueeze(1)
        spread = shares.new_zeros(len(self.cluster), x.size(1)).index_add(0, node, shares)
        return spread.to(x.dtype) if x.is_floating_point() else spread


class CommunityPooling(torch.nn.Module):
    r"""Find connected communities by the map equation and the features, and pool each into a node.

    An MLP embeds each node from its features and degree. In every call, a search then finds
    clusters with a short `codelength <https://arxiv.org/abs/2310.01144>`__, in which a link costs
    more to cut the more alike its ends are. With H those clusters, one-hot, and P a step along the
    links that prefers alike nodes,

    .. math:: S = \tfrac{2}{3} H + \tfrac{1}{3} P H, \qquad X' = S^\top X,
        \qquad A'_{ab} = (S^\top A S)_{ab}

    for the pairs where a link leads from cluster a to cluster b. Gradients reach the MLP through P,
    from your task and from `.loss`, the codelength of S. The search runs on the CPU and ignores
    self-loops, so a second layer pools further.

    Args:
        in_channels: The width F of the features.
        max_clusters: The cap K on clusters per graph, and the width of the embedding. In a graph
            of more than K components, it is the cap for each of them.
        hidden_channels: The width of the MLP.
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.

    Example:
        >>> import networkx as nx, torch
        >>> out = CommunityPooling(1, max_clusters=8)(torch.ones(15, 1), nx.ring_of_cliques(3, 5))
        >>> out.cluster, out.unpool(out.x).shape
        (tensor([0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2]), torch.Size([15, 1]))
    """

    _version = 2  # which torch notes in a state_dict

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
        torch.nn.init.normal_(self.bias, std=0.1)
        torch.nn.init.constant_(self.sharpness, _INITIAL_SHARPNESS)

    @torch.compiler.disable
    def forward(
        self,
        x: Tensor,
        edge_index: GraphLike | Flow,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        *,
        batch_size: int | None = None,
    ) -> PooledGraph:
        """Pool `x` [N, F], dense or sparse, into a `PooledGraph`.

        `edge_index` is a graph in any form or a `Flow`; a matrix is A, not `adj_t`. `edge_weight`
        is [E], `batch` [N] and `edge_attr` [E, ...]. `batch_size` counts the graphs, where the last
        may be empty. For a `HeteroData`, `x` may be a dictionary with each node type's rows.
        """
        x = rows_of(x, edge_index, "x")
        if x.dim() != 2 or x.size(1) != self.in_channels:
            raise ValueError(f"x must have shape [N, {self.in_channels}], not {tuple(x.shape)}")
        flow = flow_of(edge_index, edge_weight, len(x), batch, self.settings, batch_size)
        check_same_device(x=x, edge_index=flow.masses)
        if len(x) != flow.num_nodes:
            raise ValueError(f"x has {len(x)} rows, but the graph has {flow.num_nodes} nodes")
        if flow.ranks.is_distributed:
            raise ValueError("a graph shared by ranks can be scored by MapEquationLoss, not pooled")

        similarity = self._similarity(x, flow).double()
        clusters = find_clusters(flow, _TOLL_NATS * similarity.detach(), self.max_clusters)
        preference = (self.sharpness.abs() * (similarity - 1)).exp()
        memberships = Memberships.of_step(flow, clusters, preference, self.max_clusters, x.dtype)
        if edge_attr is not None:
            if isinstance(edge_index, Flow):
                raise ValueError("edge_attr goes with the edge_index that it describes, not a Flow")
            fine_index = to_links(edge_index, edge_weight, len(x)).edge_index
            edge_attr = sum_over_links(
                "edge_attr", edge_attr, fine_index, clusters.of_node, clusters.edge_index
            )
        return PooledGraph(
            x=memberships.pool(x),
            edge_index=clusters.edge_index,
            edge_weight=memberships.edge_weight(),
            batch=clusters.batch,
            s=memberships.dense,
            loss=memberships.codelengths().mean(),
            cluster=clusters.of_node,
            used=torch.arange(self.max_clusters, device=x.device) < clusters.counts.unsqueeze(1),
            edge_attr=edge_attr,
            member_index=clusters.member_index,
            member_weight=memberships.weight,
        )

    def _similarity(self, x: Tensor, flow: Flow) -> Tensor:
        """The cosine of the embeddings at the two ends of each of the flow's links."""
        sizes = flow.node_ptr.diff()
        graph_size = sizes if flow.batch is None else sizes.index_select(0, flow.batch)
        degree = (flow.masses[:, NODE] * graph_size).log1p()  # against the graph's mean
        for_x, for_degree = self.hidden.weight.split([self.in_channels, 1], 1)
        if x.layout == torch.strided:
            hidden = F.linear(x.to(for_x.dtype), for_x, self.hidden.bias)
        else:
            with torch.autocast(x.device.type, enabled=False):
                hidden = torch.sparse.mm(x.to_sparse_coo().to(for_x.dtype), for_x.T)
            hidden = hidden + self.hidden.bias
        hidden = hidden.addmm_(degree.to(hidden.dtype).unsqueeze(1), for_degree.T.to(hidden.dtype))
        embedding = widened(F.linear(F.silu(hidden), self.output.weight, self.bias))
        unit = embedding * (embedding.square().sum(1, keepdim=True) + 1e-12).rsqrt()
        return entry_dots(flow.link_counts.ptr, flow.link_counts.col, unit, unit)

    def _load_from_state_dict(
        self, state_dict: Any, prefix: str, local_metadata: Any, *args: Any, **kwargs: Any
    ) -> None:
        if local_metadata.get("version") == 1:
            warnings.warn(
                "these weights are from a CommunityPooling whose MLP scored the clusters itself; "
                "they now guide a search, which finds other clusters, so fine-tune the model",
                stacklevel=2,
            )
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args, **kwargs)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, max_clusters={self.max_clusters}"
