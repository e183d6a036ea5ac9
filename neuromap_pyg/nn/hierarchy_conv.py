"""Messages between the modules that `AddCommunityHierarchy` stored, delivered to their nodes."""

import inspect

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn.aggr import Aggregation
from torch_geometric.nn.inits import reset

from neuromap_pyg.nn.hierarchy_pooling import HierarchyPooling


class HierarchyConv(torch.nn.Module):
    r"""Run a convolution on the graph of modules, and give each node its module's result.

    .. math:: x'_i = \mathrm{conv}(\mathrm{pool}(X), A')_{m(i)}

    Add it to a convolution on the fine graph: the model keeps every node, and a message crosses a
    whole module in one step. The data needs `AddCommunityHierarchy`.

    Args:
        conv: Any PyG convolution. It gets the summed `edge_weight` if it has such an argument, and
            the summed `edge_attr` if one is given.
        aggr: How a module's nodes are pooled, as in `HierarchyPooling`.
        level: The level on which `conv` runs. The nodes are pooled through those below it.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from torch_geometric.nn import GCNConv
        >>> from neuromap_pyg.transforms import AddCommunityHierarchy
        >>> data = AddCommunityHierarchy()(KarateClub()[0])
        >>> near, far = GCNConv(34, 8), HierarchyConv(GCNConv(34, 8))
        >>> (near(data.x, data.edge_index) + far(data.x, data)).shape
        torch.Size([34, 8])
    """

    def __init__(
        self,
        conv: torch.nn.Module,
        aggr: str | Aggregation | list[str | Aggregation] = "mean",
        level: int = 0,
    ) -> None:
        super().__init__()
        if level < 0:
            raise ValueError(f"level must be at least 0, not {level}")
        self.conv, self.pool, self.level = conv, HierarchyPooling(aggr), level
        self.takes_weights = "edge_weight" in inspect.signature(conv.forward).parameters

    def reset_parameters(self) -> None:
        reset(self.conv)
        self.pool.reset_parameters()

    def forward(self, x: Tensor, data: Data, edge_attr: Tensor | None = None) -> Tensor:
        """[N, F'] from `x` [N, F] and `edge_attr` [E, ...] of a transformed `Data` or `Batch`."""
        out = self.pool(x, data, 0, edge_attr)
        cluster = out.cluster
        for level in range(1, self.level + 1):
            out = self.pool(out.x, data, level, out.edge_attr)
            cluster = out.cluster.index_select(0, cluster)
        per_link = {} if edge_attr is None else {"edge_attr": out.edge_attr}
        if self.takes_weights:
            per_link["edge_weight"] = out.edge_weight.to(out.x.dtype)
        return self.conv(out.x, out.edge_index, **per_link).index_select(0, cluster)

    def extra_repr(self) -> str:
        return f"level={self.level}"
