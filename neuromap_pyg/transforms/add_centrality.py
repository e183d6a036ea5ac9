"""Any centrality as a node attribute."""

from dataclasses import KW_ONLY, dataclass

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional._centrality import MEASURES, SCALES, centrality, check_choice
from neuromap_pyg.transforms.base import GraphTransform, store_node_attr


@dataclass(eq=False)
class AddCentrality(GraphTransform):
    """Store `functional.centrality` [N].

    Args:
        measure: "pagerank", "hub", "authority", "degree", "in_degree", "out_degree" or
            `"eigenvector" <https://doi.org/10.1080/0022250X.1972.9989806>`__.
        attr_name: Where to store it: "auto" is the measure's name, and None appends it to `x`.
        scale: None, "mean", "max", "log" or "standard".
        edge_weight_attr: The attribute that holds the weights [E]; None ignores them.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddCentrality("in_degree")(KarateClub()[0]).in_degree[:3]
        tensor([16.,  9., 10.])
    """

    measure: str
    attr_name: str | None = "auto"
    _: KW_ONLY
    scale: str | None = None
    edge_weight_attr: str | None = "edge_weight"

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, MEASURES)
        check_choice("scale", self.scale, SCALES)
        if self.attr_name == "auto":
            self.attr_name = self.measure

    def forward(self, data: Data) -> Data:
        graph = Graph.from_links(links_of_data(data, self.edge_weight_attr))
        scores = centrality(graph, measure=self.measure, scale=self.scale)
        store_node_attr(data, self.attr_name, scores)
        return data
