"""The poolers in the select, reduce, connect and lift form of Torch Geometric Pool."""

from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._coarsening.levels import find_levels
from neuromap_pyg._graph.convert import to_links
from neuromap_pyg.functional._flow import FlowSettings
from neuromap_pyg.nn.community_pooling import CommunityPooling

try:
    from tgp.connect import Connect, SparseConnect
    from tgp.lift import BaseLift
    from tgp.reduce import BaseReduce
    from tgp.select import Select, SelectOutput
    from tgp.src import BasePrecoarseningMixin, PoolingOutput, SRCPooling
    from tgp.utils import connectivity_to_edge_index, postprocess_adj_pool_sparse
except ImportError as error:
    raise ImportError(
        "these poolers need Torch Geometric Pool and its torch-scatter: "
        "run `pip install --no-build-isolation 'neuromap-pyg[tgp]'`"
    ) from error

__all__ = ["CommunityPooler", "HierarchyPooler"]


class _Pooler(SRCPooling):
    def forward(
        self,
        x: Tensor,
        adj: Any = None,
        edge_weight: Tensor | None = None,
        so: SelectOutput | None = None,
        batch: Tensor | None = None,
        lifting: bool = False,
        **_: Any,
    ) -> PoolingOutput | Tensor:
        """Pool `x` [N, F], or with `lifting` spread `x` [M, F] back over the nodes of `so`."""
        if lifting:
            return self.lift(x_pool=x, so=so)
        links = {"edge_index": adj, "edge_weight": edge_weight}
        so = self.select(x=x, **links, batch=batch, num_nodes=len(x))
        x, batch = self.reduce(x=x, so=so, batch=batch)
        edge_index, edge_weight = self.connect(**links, so=so, batch_pooled=batch)
        return PoolingOutput(x, edge_index, edge_weight, batch, so, self.compute_loss(so))


class HierarchyPooler(BasePrecoarseningMixin, _Pooler):
    """Pool by the modules of `AddCommunityHierarchy`, in each call or once in `PreCoarsening`.

    Args:
        markov_time: Above 1 it favours fewer, larger modules.
        remove_self_loops: Whether to drop the links inside modules, as that library's poolers do.
        cached: Whether to keep the first call's modules and links, for one fixed graph.
    """

    def __init__(
        self, markov_time: float = 1.0, remove_self_loops: bool = True, cached: bool = False
    ) -> None:
        connector = _SummingConnect(remove_self_loops=remove_self_loops)
        super().__init__(_ModuleSelect(markov_time), BaseReduce(), BaseLift(), connector, cached)


class CommunityPooler(_Pooler):
    """`CommunityPooling`, whose loss is named "codelength".

    Args:
        in_channels: The width of the features.
        max_clusters: The cap on clusters per graph.
        remove_self_loops: Whether to drop the links inside clusters, as that library's poolers do.
        **options: The further arguments of `CommunityPooling`.
    """

    def __init__(
        self, in_channels: int, max_clusters: int, remove_self_loops: bool = True, **options: Any
    ) -> None:
        selector = _LearnedSelect(CommunityPooling(in_channels, max_clusters, **options))
        super().__init__(selector, BaseReduce(), BaseLift(), _SelectedConnect(remove_self_loops))

    def compute_loss(self, so: SelectOutput) -> dict[str, Tensor]:
        return {"codelength": so.codelength}


class _ModuleSelect(Select):
    def __init__(self, markov_time: float) -> None:
        super().__init__()
        self.markov_time = FlowSettings(markov_time=markov_time).markov_time

    def forward(
        self,
        x: Tensor | None = None,
        edge_index: Any = None,
        edge_weight: Tensor | None = None,
        *,
        batch: Tensor | None = None,
        num_nodes: int | None = None,
        **_: Any,
    ) -> SelectOutput:
        num_nodes = num_nodes if x is None else len(x)
        edge_index, edge_weight = connectivity_to_edge_index(edge_index, edge_weight)
        links = to_links(edge_index, edge_weight, num_nodes, batch)
        clusters, count = [], 0
        for graph in find_levels(links, 1, self.markov_time)[0]:
            clusters.append(graph.id + count)
            count += len(graph.size)
        cluster = torch.cat(clusters).to(links.edge_index.device)
        return SelectOutput(cluster_index=cluster, num_supernodes=count)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(markov_time={self.markov_time})"


class _SummingConnect(SparseConnect):
    """Counts the links where they have no weights, so that the next level sees their number."""

    def forward(
        self,
        edge_index: Any,
        so: SelectOutput,
        *,
        edge_weight: Tensor | None = None,
        **options: Any,
    ) -> tuple[Any, Tensor | None]:
        if edge_weight is None and isinstance(edge_index, Tensor) and not edge_index.is_sparse:
            edge_weight = torch.ones(edge_index.size(1), device=edge_index.device)
        return super().forward(edge_index, so, edge_weight=edge_weight, **options)


class _LearnedSelect(Select):
    def __init__(self, pool: CommunityPooling) -> None:
        super().__init__()
        self.pool = pool

    def reset_parameters(self) -> None:
        self.pool.reset_parameters()

    def forward(
        self,
        x: Tensor,
        edge_index: Any,
        edge_weight: Tensor | None = None,
        *,
        batch: Tensor | None = None,
        **_: Any,
    ) -> SelectOutput:
        out = self.pool(x, *connectivity_to_edge_index(edge_index, edge_weight), batch)
        s = torch.sparse_coo_tensor(
            out.member_index, out.member_weight, (len(x), len(out.x)), check_invariants=False
        )
        return SelectOutput(
            s, codelength=out.loss, pooled_index=out.edge_index, pooled_weight=out.edge_weight
        )

    def __repr__(self) -> str:
        return repr(self.pool)


class _SelectedConnect(Connect):
    """The links that `_LearnedSelect` found. `SparseConnect` takes one cluster to a node."""

    def __init__(self, remove_self_loops: bool) -> None:
        super().__init__()
        self.remove_self_loops = remove_self_loops

    def forward(self, edge_index: Any, so: SelectOutput, **_: Any) -> tuple[Tensor, Tensor]:
        return postprocess_adj_pool_sparse(
            so.pooled_index, so.pooled_weight, so.num_supernodes, self.remove_self_loops
        )
