"""A graph with hyperedges beside its edges. Saved files name this module and class."""

from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage
from torch_geometric.utils import index_to_mask

from neuromap_pyg._kernels.sparse.layouts import index_select

LIFTED_KEYS = ("hyperedge_index", "incidence_weight", "hyperedge_attr", "center_index")


class LiftedData(Data):
    """A `Data` whose hyperedges survive batching, `subgraph` and `weights_only` loading.

    For TopoModelX and TopoBench it derives `incidence_hyperedges` (sparse [N, M]), `x_0`,
    `x_hyperedges`, `batch_0` and `batch_hyperedges` on access, unless a model has assigned to them.

    Attributes:
        hyperedge_index: The node and the hyperedge of each incidence [2, I].
        incidence_weight: The weight of each incidence [I].
        center_index: The centre of each hyperedge [M].
        hyperedge_attr: The hyperedges' features [M, F], where the graph has an `x`.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from neuromap_pyg.transforms import CentralityLifting
        >>> CentralityLifting()(KarateClub()[0]).incidence_hyperedges.shape
        torch.Size([34, 2])
    """

    @property
    def num_hyperedges(self) -> int:
        return self.center_index.size(0)

    def __getattr__(self, key: str) -> Any:
        if key in _DERIVED and key not in self.to_dict():
            return _DERIVED[key](self)
        return super().__getattr__(key)

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key) if key in _DERIVED else super().__getitem__(key)

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "hyperedge_index":
            return torch.tensor([[self.num_nodes], [self.num_hyperedges]])
        return super().__inc__(key, value, *args, **kwargs)

    # PyG goes by length, and there may be as many incidences as nodes or edges.
    def is_node_attr(self, key: str) -> bool:
        return key not in LIFTED_KEYS and super().is_node_attr(key)

    def is_edge_attr(self, key: str) -> bool:
        return key not in LIFTED_KEYS and super().is_edge_attr(key)

    def node_attrs(self) -> list[str]:
        return [key for key in super().node_attrs() if key not in LIFTED_KEYS]

    def edge_attrs(self) -> list[str]:
        return [key for key in super().edge_attrs() if key not in LIFTED_KEYS]

    def subgraph(self, subset: Tensor) -> Self:
        """The nodes `subset`, and the hyperedges of the centres among them with their features."""
        data = super().subgraph(subset)
        nodes = subset.nonzero()[:, 0] if subset.dtype == torch.bool else subset
        new_id = self.center_index.new_full((self.num_nodes,), -1)
        new_id[nodes] = torch.arange(len(nodes), device=new_id.device)
        centers, kept = new_id[self.center_index].sort()
        centers, kept = centers[centers >= 0], kept[centers >= 0]
        new_hyperedge = torch.zeros_like(self.center_index)
        new_hyperedge[kept] = torch.arange(len(kept), device=kept.device)
        node, hyperedge = self.hyperedge_index
        stays = (new_id[node] >= 0) & index_to_mask(kept, self.num_hyperedges)[hyperedge]
        data.hyperedge_index = torch.stack([new_id[node], new_hyperedge[hyperedge]])[:, stays]
        data.incidence_weight, data.center_index = self.incidence_weight[stays], centers
        if "hyperedge_attr" in self:
            data.hyperedge_attr = index_select(self.hyperedge_attr, 0, kept)
        return data


def _incidence(data: LiftedData) -> Tensor:
    shape = data.num_nodes, data.num_hyperedges
    return torch.sparse_coo_tensor(
        data.hyperedge_index, data.incidence_weight, shape, check_invariants=True
    ).coalesce()


_DERIVED = {
    "incidence_hyperedges": _incidence,
    "x_0": lambda data: data.x,
    "x_hyperedges": lambda data: data.get("hyperedge_attr"),
    "batch_0": lambda data: data.batch,
    "batch_hyperedges": lambda data: None if data.batch is None else data.batch[data.center_index],
}

# PyG lists `Data` as safe, but not these three, which every saved `Data` holds.
torch.serialization.add_safe_globals([LiftedData, GlobalStorage, DataEdgeAttr, DataTensorAttr])
