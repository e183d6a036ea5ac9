"""Lift a graph to a hypergraph around its most central nodes."""

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.neighborhoods.nearest_sources import sum_members
from neuromap_pyg._kernels.runtime.arrays import Array, as_tensor, namespace
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg.functional._centrality import MEASURES, check_choice
from neuromap_pyg.functional._nearest_centers import check_lifting, find_memberships
from neuromap_pyg.transforms.base import GraphTransform, attributes, links_of, named, record_slices
from neuromap_pyg.transforms.lifted_data import FORMAT_VERSION, LiftedData


class CentralityLifting(GraphTransform):
    """Make a hyperedge of each central node and the nodes nearest to it. Gives a `LiftedData`.

    After Schattauer, Imasheva, Filipiak and Banf (ICML Topological Deep Learning Challenge 2024).
    Equal scores and equal distances go to the lower node id. A centre belongs to its own
    hyperedge alone, with weight 1.

    Args:
        ratio: The best ⌊ratio · (N − 1)⌋ + 1 nodes of each graph are centres.
        num_nearest: How many centres every other node joins.
        centrality: A measure of `functional.centrality`, or the name of a node attribute [N].
        influence: Whether an incidence weighs 1 / distance, or 1.
        features: A hyperedge gets the weighted "sum" of its members' features, or its "center"'s.
        cover: While some node reaches no centre, make the best such node one.
        direction: Paths follow the links "out" of a node to the centre, "in" from it, or "all".
        edge_weight_attr: The attribute that holds the weights; None ignores them.
        edge_length_attr: An attribute with positive lengths [E], in place of 1 / weight.
    """

    def __init__(
        self,
        ratio: float = 0.05,
        num_nearest: int = 2,
        centrality: str = "pagerank",
        influence: bool = False,
        features: str = "sum",
        cover: bool = True,
        *,
        direction: str = "out",
        edge_weight_attr: str | None = "edge_weight",
        edge_length_attr: str | None = None,
    ) -> None:
        check_lifting(ratio, num_nearest, direction)
        check_choice("features", features, ("sum", "center"))
        if not isinstance(centrality, str):
            raise TypeError("centrality must name a measure, or a node attribute with your scores")
        self.ratio, self.num_nearest, self.centrality = ratio, num_nearest, centrality
        self.influence, self.features, self.cover = influence, features, cover
        self.direction = direction
        self.edge_weight_attr, self.edge_length_attr = edge_weight_attr, edge_length_attr

    def forward(self, data: Data) -> LiftedData:
        stored = attributes(data)
        if self.centrality not in MEASURES and self.centrality not in stored:
            check_choice("centrality, unless it names a node attribute,", self.centrality, MEASURES)
        edge_index, edge_weight, num_nodes = links_of(data, self.edge_weight_attr)
        centers, index, distance = find_memberships(
            to_graph(edge_index, edge_weight, num_nodes, stored.get("batch")),
            edge_index,
            ratio=self.ratio,
            num_nearest=self.num_nearest,
            centrality=self.centrality if self.centrality in MEASURES else stored[self.centrality],
            cover=self.cover,
            direction=self.direction,
            edge_length=named(data, self.edge_length_attr),
        )
        xp = namespace(distance)
        weight = xp.ones_like(distance)
        if self.influence:
            weight = xp.reciprocal(xp.where(distance > 0, distance, weight))
        _make_lifted(data)
        stored["hyperedge_index"], stored["incidence_weight"] = as_tensor(index), as_tensor(weight)
        stored["center_index"] = as_tensor(centers)
        if "x" in stored:
            stored["hyperedge_attr"] = self._features(stored["x"], centers, index, weight)
        else:
            stored["num_nodes"] = num_nodes
        if isinstance(data, Batch):
            _record_hyperedges(data)
        return data

    def _features(self, x: Tensor, centers: Array, index: Array, weight: Array) -> Tensor:
        x, count = x if x.layout is torch.strided else x.to_dense(), centers.shape[0]
        if self.features == "center" or count == 0:
            return x.index_select(0, as_tensor(centers))
        table = widened(x if x.dim() == 2 else x.reshape(len(x), -1))
        sums = sum_members(index, weight if self.influence else None, count, table)
        return sums if x.dim() == 2 else sums.view(count, *x.shape[1:])


def _make_lifted(data: Data) -> None:
    """Change the class of `data`, which is this transform's own copy."""
    data.__dict__["_format_version"] = FORMAT_VERSION
    if isinstance(data, LiftedData):
        return
    own = type(data)
    if own.__inc__ is not Data.__inc__ or own.__cat_dim__ is not Data.__cat_dim__:
        raise TypeError(
            f"{own.__name__} has batching rules of its own, which lifting would lose; "
            "derive it from neuromap_pyg.transforms.LiftedData"
        )
    lifted = type(Batch(_base_cls=LiftedData)) if isinstance(data, Batch) else LiftedData
    object.__setattr__(data, "__class__", lifted)


def _record_hyperedges(data: LiftedData) -> None:
    first_nodes = data.ptr[:-1].cpu()
    of_hyperedge, of_incidence = data.batch[data.center_index], data.batch[data.hyperedge_index[0]]
    first_hyperedges = record_slices(data, "center_index", of_hyperedge, first_nodes)[:-1]
    increments = torch.stack([first_nodes, first_hyperedges], 1)[:, :, None]
    record_slices(data, "hyperedge_index", of_incidence, increments)
    record_slices(data, "incidence_weight", of_incidence)
    if "hyperedge_attr" in data:
        record_slices(data, "hyperedge_attr", of_hyperedge)
