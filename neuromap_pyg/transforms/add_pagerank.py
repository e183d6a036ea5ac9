"""PageRank as a node attribute."""

from dataclasses import KW_ONLY, dataclass

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional._centrality import SCALES, check_choice, check_damping, pagerank
from neuromap_pyg.transforms.base import GraphTransform, named, store_node_attr


@dataclass(eq=False)
class AddPageRank(GraphTransform):
    """Store `PageRank <https://doi.org/10.1016/S0169-7552(98)00110-X>`__ [N].

    Args:
        attr_name: Where to store it; None appends it to `x`.
        damping: The probability of following a link.
        personalization: The name of a node attribute [N] to jump by.
        scale: None, "mean", "max", "log" or "standard"; see `functional.centrality`.
        edge_weight_attr: The attribute that holds the weights [E]; None ignores them.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddPageRank()(KarateClub()[0]).pagerank[:3]
        tensor([0.0970, 0.0529, 0.0571])
    """

    attr_name: str | None = "pagerank"
    _: KW_ONLY
    damping: float = 0.85
    personalization: str | None = None
    scale: str | None = None
    edge_weight_attr: str | None = "edge_weight"

    def __post_init__(self) -> None:
        check_damping(self.damping)
        check_choice("scale", self.scale, SCALES)
        if not isinstance(self.personalization, str | None):
            raise TypeError("personalization must be the name of a node attribute")

    def forward(self, data: Data) -> Data:
        graph = Graph.from_links(links_of_data(data, self.edge_weight_attr))
        target = named(data, self.personalization)
        scores = pagerank(graph, damping=self.damping, personalization=target, scale=self.scale)
        store_node_attr(data, self.attr_name, scores)
        return data
