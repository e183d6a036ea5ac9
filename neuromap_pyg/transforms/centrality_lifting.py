"""Lift a graph to a hypergraph around its most central nodes."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.convert import links_of_data, weight_key
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.layouts import in_layout_of, index_select
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.functional._centrality import MEASURES, check_choice
from neuromap_pyg.functional._nearest_centers import check_lifting, find_memberships
from neuromap_pyg.transforms._batch_slices import batch_of, record_slices
from neuromap_pyg.transforms.base import GraphTransform, check_no_matrix, named
from neuromap_pyg.transforms.lifted_data import LiftedData


@dataclass(eq=False)
class CentralityLifting(GraphTransform):
    """Make a hyperedge of each central node and the nodes nearest to it. Gives a `LiftedData`.

    After Schattauer, Imasheva, Filipiak and Banf (`ICML Topological Deep Learning Challenge 2024
    <https://arxiv.org/abs/2409.05211>`__). Equal scores and equal distances go to the lower node
    id. A centre belongs to its own hyperedge alone, with weight 1.

    Args:
        ratio: The best ⌊ratio · (N − 1)⌋ + 1 nodes of each graph are centres.
        num_nearest: How many centres every other node joins.
        centrality: A measure of `functional.centrality`, or the name of a node attribute [N].
        influence: Whether an incidence weighs 1 / distance, or 1.
        features: A hyperedge gets the weighted "sum" of its members' features, or its "center"'s.
        cover: While some node reaches no centre, make the best such node one.
        direction: Paths follow the links "out" of a node to the centre, "in" from it, or "all".
        edge_weight_attr: The attribute that holds the weights [E]; None ignores them.
        edge_length_attr: An attribute with positive lengths [E], in place of 1 / weight.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> CentralityLifting()(KarateClub()[0]).center_index
        tensor([ 0, 33])
    """

    ratio: float = 0.05
    num_nearest: int = 2
    centrality: str = "pagerank"
    influence: bool = False
    features: str = "sum"
    cover: bool = True
    _: KW_ONLY
    direction: str = "out"
    edge_weight_attr: str | None = "edge_weight"
    edge_length_attr: str | None = None

    def __post_init__(self) -> None:
        check_lifting(self.ratio, self.num_nearest, self.direction)
        check_choice("features", self.features, ("sum", "center"))
        if not isinstance(self.centrality, str):
            raise TypeError("centrality must name a measure, or a node attribute with your scores")

    def forward(self, data: Data) -> LiftedData:
        if self.centrality not in MEASURES and self.centrality not in data:
            check_choice("centrality, unless it names a node attribute,", self.centrality, MEASURES)
        if data.edge_index is None and self.edge_length_attr is not None:
            check_no_matrix(data)
        links = links_of_data(data, self.edge_weight_attr)
        if self._weights_are_lengths(data, links.edge_index.size(1)):
            links = links._replace(weight=None)
        centers, index, distance = find_memberships(
            links,
            ratio=self.ratio,
            num_nearest=self.num_nearest,
            centrality=self.centrality if self.centrality in MEASURES else data[self.centrality],
            cover=self.cover,
            direction=self.direction,
            edge_length=named(data, self.edge_length_attr),
        )
        weight = torch.ones_like(distance)
        if self.influence:
            weight = 1 / distance.where(distance > 0, weight)
        data = _as_lifted(data)
        data.update({"hyperedge_index": index, "incidence_weight": weight, "center_index": centers})
        if data.x is None:
            data.num_nodes = links.num_nodes
        else:
            data["hyperedge_attr"] = self._features(data.x, centers, index, weight)
        if isinstance(data, Batch):
            _record_hyperedges(data)
        return data

    def _weights_are_lengths(self, data: Data, num_links: int) -> bool:
        """Whether the attribute that would stand in for `edge_weight` is named as the lengths."""
        if self.edge_weight_attr != "edge_weight" or self.edge_length_attr in (None, "edge_weight"):
            return False
        return weight_key(data, num_links) == self.edge_length_attr

    def _features(self, x: Tensor, centers: Tensor, index: Tensor, weight: Tensor) -> Tensor:
        count = len(centers)
        if self.features == "center" or x.numel() == 0:
            return index_select(x, 0, centers)
        if x.layout != torch.strided:
            # Each incidence gives a copy of its node's row, and the copies of a hyperedge add up.
            copies = widened(x.to_sparse_coo()).index_select(0, index[0]).coalesce()
            where, values = copies.indices().clone(), copies.values()
            factor = weight[where[0]].view(-1, *[1] * copies.dense_dim()).to(values.dtype)
            where[0] = index[1][where[0]]
            shape = count, *x.shape[1:]
            sums = torch.sparse_coo_tensor(where, factor * values, shape, check_invariants=False)
            return in_layout_of(x, sums)
        node, hyperedge = index.unbind()
        ptr = torch.searchsorted(hyperedge, torch.arange(count + 1, device=x.device))
        members = Csr(ptr, node.int(), weight if self.influence else None, len(x))
        return spmm(members, x.reshape(len(x), -1)).view(count, *x.shape[1:])


def _as_lifted(data: Data) -> LiftedData:
    if isinstance(data, LiftedData):
        return data
    own = type(data)
    if own.__inc__ is not Data.__inc__ or own.__cat_dim__ is not Data.__cat_dim__:
        raise TypeError(
            f"{own.__name__} has batching rules of its own, which lifting would lose; "
            "derive it from neuromap_pyg.transforms.LiftedData"
        )
    if isinstance(data, Batch):
        return batch_of(LiftedData, data)
    return LiftedData().update(data.to_dict())


def _record_hyperedges(data: LiftedData) -> None:
    first_nodes = data.ptr[:-1].cpu()
    of_hyperedge, of_incidence = data.batch[data.center_index], data.batch[data.hyperedge_index[0]]
    first_hyperedges = record_slices(data, "center_index", of_hyperedge, first_nodes)[:-1]
    increments = torch.stack([first_nodes, first_hyperedges], 1)[:, :, None]
    record_slices(data, "hyperedge_index", of_incidence, increments)
    record_slices(data, "incidence_weight", of_incidence)
    if "hyperedge_attr" in data:
        record_slices(data, "hyperedge_attr", of_hyperedge)
