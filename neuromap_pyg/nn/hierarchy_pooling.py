"""Pooling along the modules that `AddCommunityHierarchy` stored."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import aggr as aggregations
from torch_geometric.nn.aggr import Aggregation, MultiAggregation
from torch_geometric.nn.resolver import aggregation_resolver

from neuromap_pyg._coarsening.coarse_links import sum_over_links
from neuromap_pyg._coarsening.hierarchy import Level, StoredLevel, stored_level, with_offsets
from neuromap_pyg._coarsening.staleness import check_links, check_sizes
from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._graph.convert import weight_key
from neuromap_pyg._kernels.runtime.ops import widened

# Others, such as an LSTM, need each module's rows side by side.
_TAKE_ANY_ORDER = (
    aggregations.SumAggregation,
    aggregations.MeanAggregation,
    aggregations.MaxAggregation,
    aggregations.MinAggregation,
)


class CoarseGraph(NamedTuple):
    """A batch of coarse graphs, with one node for each of the M modules of a level."""

    x: Tensor  #: [M, F']
    edge_index: Tensor  #: [2, E'], sorted, self-loops included
    edge_weight: Tensor  #: [E'], summed over the links between two modules
    edge_attr: Tensor | None  #: [E', ...], summed likewise, where it was given
    batch: Tensor  #: [M]
    cluster: Tensor  #: [N], the coarse node of each node of the level below

    def unpool(self, x: Tensor) -> Tensor:
        """Copy features [M, ...] of the coarse nodes to their N members."""
        if x.dim() == 0 or x.size(0) != self.batch.size(0):
            raise ValueError(f"x must have shape [{len(self.batch)}, ...], not {tuple(x.shape)}")
        return x.index_select(0, self.cluster)


class HierarchyPooling(torch.nn.Module):
    r"""Pool each module that `AddCommunityHierarchy` found into a node.

    With H the one-hot assignment of nodes to modules,

    .. math:: x'_m = \mathrm{aggr}_{i \in m}\, x_i, \qquad A' = H^\top A H

    Nothing is searched and there is no loss. All shapes are known from the data, so the layer
    compiles with `fullgraph=True` if its aggregation does. Unless it is compiled, it refuses a
    graph that has changed since the transform ran.

    Args:
        aggr: Any of PyG's aggregations, or its name. The results of a list are concatenated.

    Example:
        >>> import networkx as nx, torch
        >>> from torch_geometric.utils import from_networkx
        >>> from neuromap_pyg.transforms import AddCommunityHierarchy
        >>> data = AddCommunityHierarchy()(from_networkx(nx.ring_of_cliques(3, 4)))
        >>> out = HierarchyPooling("mean")(torch.arange(12.0).view(12, 1), data)
        >>> out.x.T, out.unpool(out.x).shape
        (tensor([[1.5000, 5.5000, 9.5000]]), torch.Size([12, 1]))
    """

    def __init__(self, aggr: str | Aggregation | list[str | Aggregation] = "sum") -> None:
        super().__init__()
        is_list = isinstance(aggr, list | tuple)
        self.aggr = MultiAggregation(list(aggr)) if is_list else aggregation_resolver(aggr)

    def reset_parameters(self) -> None:
        self.aggr.reset_parameters()

    def forward(
        self,
        x: Tensor,
        data: Data,
        level: int = 0,
        edge_attr: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
    ) -> CoarseGraph:
        """Pool `x` [N, F] into a `CoarseGraph`.

        `data` is the transformed `Data` or its `Batch`, at every level. At level 0 the rows of `x`
        and `edge_attr` [E, ...] are its nodes and links, and further up those of the level below.
        `edge_weight` [E], such as learned weights, is summed in place of the stored ones.
        """
        stored = stored_level(data, level)
        check_same_device(x=x, data=stored.id)
        if x.dim() < 2 or x.size(0) != stored.id.size(0):
            raise ValueError(
                f"level {level} pools x of shape [{stored.id.size(0)}, F], not {tuple(x.shape)}; "
                "if a transform changes the nodes, apply AddCommunityHierarchy after it"
            )
        below = with_offsets(stored_level(data, level - 1)) if level else data
        fine_index = below.edge_index
        if not torch.compiler.is_compiling():
            _check_is_current(stored, below, uses_stored_weights=edge_weight is None)

        cluster, edge_index, pooled_weight, batch = with_offsets(stored)
        if edge_attr is not None or edge_weight is not None:
            if fine_index is None:
                raise ValueError("edge_attr and edge_weight need a Data with an edge_index")
            links = fine_index, cluster, edge_index
            if edge_attr is not None:
                edge_attr = sum_over_links("edge_attr", edge_attr, *links)
            if edge_weight is not None:
                pooled_weight = sum_over_links("edge_weight", edge_weight, *links)
        pooled_x = self._aggregate(x, cluster, batch.size(0))
        return CoarseGraph(pooled_x, edge_index, pooled_weight, edge_attr, batch, cluster)

    def _aggregate(self, x: Tensor, cluster: Tensor, num_modules: int) -> Tensor:
        if x.layout != torch.strided:
            raise ValueError("PyG's aggregations need dense features x; call x.to_dense()")
        if not isinstance(self.aggr, _TAKE_ANY_ORDER):
            cluster, order = cluster.sort(stable=True)
            x = x.index_select(0, order)
        if not x.is_floating_point() or list(self.aggr.parameters()):
            return self.aggr(x, cluster, dim_size=num_modules, dim=0)
        # In bfloat16, a sum of ones stops growing at 256.
        return self.aggr(widened(x), cluster, dim_size=num_modules, dim=0).to(x.dtype)


def _check_is_current(stored: StoredLevel, below: Data | Level, uses_stored_weights: bool) -> None:
    check_sizes(stored, below.edge_index)
    if below.edge_index is None or not uses_stored_weights:
        return
    key = weight_key(below, below.num_edges) if isinstance(below, Data) else "edge_weight"
    check_links(stored, below.edge_index, None if key is None else getattr(below, key))
