"""Pooling by given soft assignments, with the map equation as their loss."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg.functional._flow import Flow, compute_flow
from neuromap_pyg.functional._pooling import coarsen, probabilities, unpad
from neuromap_pyg.nn.map_equation_loss import MapEquationLayer, flow_of, mean_codelength


class Pooled(NamedTuple):
    """What `MapEquationPooling` returns."""

    x: Tensor  #: SᵀX, [K, F], or [B, K, F] for a batch
    adj: Tensor  #: SᵀAS, [K, K], or [B, K, K]
    loss: Tensor  #: the codelength in bits; for a batch, its mean


class MapEquationPooling(MapEquationLayer):
    r"""Pool a graph into K clusters, and score the clusters by the map equation.

    From `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__:

    .. math:: X' = S^\top X, \qquad A' = S^\top A S, \qquad loss = L(S)

    with L as in `functional.codelength`. Nothing is padded or made dense.

    Args:
        adj: The fixed graph, in any form that `compute_flow` takes, or its `Flow`. A matrix is A,
            not `adj_t`. Leave it out to pass a graph with each call, as learned weights must be.
        edge_weight: Its weights [E].
        num_nodes: Its node count.
        batch: The graph of each of its nodes [N].
        from_logits: Whether `s` holds logits, not probabilities.
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> data = KarateClub()[0]
        >>> s = data.x[data.y, :4]  # the classes, one-hot
        >>> x, adj, loss = MapEquationPooling(data)(data.x, s)
        >>> x.shape, adj.diagonal(), loss
        (torch.Size([4, 34]), tensor([50., 48.,  8., 12.]), tensor(4.3135))
    """

    def forward(
        self,
        x: Tensor,
        s: Tensor,
        edge_index: GraphLike | Flow | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        *,
        batch_size: int | None = None,
        mask: Tensor | None = None,
    ) -> Pooled:
        """Pool `x` [N, F] by `s` [N, K] into a `Pooled`.

        `edge_index` is any form of a graph, or a computed `Flow`. It may also be a padded batch
        [B, N, N], such as this layer returns, with `x` [B, N, F], `s` [B, N, K] and an optional
        `mask` [B, N] of the real nodes. `batch_size` counts the graphs, if the last are empty.
        For a `HeteroData`, `x` and `s` may be dictionaries with each node type's rows.
        """
        x, s = self._rows(x, edge_index, "x"), self._rows(s, edge_index, "s")
        if isinstance(edge_index, Tensor) and edge_index.dim() == 3:
            if edge_weight is not None or batch is not None:
                raise ValueError("a padded batch takes mask=..., not edge_weight or batch")
            graph, (x, s) = unpad(edge_index, mask, x=x, s=s)
            flow = compute_flow(graph, **self.settings)
        elif mask is not None:
            raise ValueError("mask goes with a padded adjacency of shape [B, N, N]")
        else:
            adj = self._graph(edge_index)
            flow = flow_of(adj, edge_weight, len(s), batch, self.settings, batch_size)
        shares = probabilities(flow, x, s, self.from_logits)
        loss = mean_codelength(flow, s, self.from_logits)
        x, adj = coarsen(flow, x, shares)
        if flow.batch is None:
            x, adj = x.squeeze(0), adj.squeeze(0)
        return Pooled(x, adj, loss)


def dense_map_equation_pool(
    x: Tensor, adj: Tensor, s: Tensor, mask: Tensor | None = None, **flow_settings: Any
) -> Pooled:
    """`MapEquationPooling` with the arguments of PyG's `dense_mincut_pool`.

    From `The Map Equation Goes Neural <https://arxiv.org/abs/2310.01144>`__.

    Args:
        x: Padded features [B, N, F].
        adj: Padded adjacency matrices [B, N, N].
        s: Logits [B, N, K].
        mask: Which nodes are real [B, N].
        **flow_settings: `teleportation`, `teleport_to`, `recorded` and `markov_time`.

    Returns:
        A `Pooled` of `x` [B, K, F], `adj` [B, K, K] and the mean codelength.

    Example:
        >>> import torch
        >>> x, adj, s = torch.ones(1, 4, 3), torch.ones(1, 4, 4), torch.zeros(1, 4, 1)
        >>> dense_map_equation_pool(x, adj, s).loss  # one cluster of four equal nodes
        tensor(2.)
    """
    x, adj, s = (part.unsqueeze(0) if part.dim() == 2 else part for part in (x, adj, s))
    pool = MapEquationPooling(from_logits=True, **flow_settings)
    return pool(x, s, adj, mask=None if mask is None else torch.atleast_2d(mask))
