"""Hub and authority scores as a node attribute."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional._centrality import SCALES, check_choice, hits
from neuromap_pyg.transforms.base import GraphTransform, store_node_attr


@dataclass(eq=False)
class AddHITS(GraphTransform):
    """Store `hubs and authorities <https://doi.org/10.1145/324133.324140>`__ as [N, 2].

    Args:
        attr_name: Where to store them; None appends them to `x`.
        scale: None, "mean", "max", "log" or "standard"; see `functional.centrality`.
        edge_weight_attr: The attribute that holds the weights [E]; None ignores them.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddHITS()(KarateClub()[0]).hits[0]
        tensor([0.0714, 0.0714])
    """

    attr_name: str | None = "hits"
    _: KW_ONLY
    scale: str | None = None
    edge_weight_attr: str | None = "edge_weight"

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, SCALES)

    def forward(self, data: Data) -> Data:
        graph = Graph.from_links(links_of_data(data, self.edge_weight_attr))
        store_node_attr(data, self.attr_name, torch.stack(hits(graph, scale=self.scale), 1))
        return data
