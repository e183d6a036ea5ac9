"""PageRank as a node attribute."""

from torch_geometric.data import Data

from neuromap_pyg.functional._centrality import SCALES, check_choice, check_damping, pagerank
from neuromap_pyg.transforms.base import (
    GraphTransform,
    attributes,
    links_of,
    named,
    store_node_attr,
)


class AddPageRank(GraphTransform):
    """Store `functional.pagerank` [N] (Brin and Page, 1998).

    Args:
        attr_name: Where to store it; None appends it to `x`.
        damping: The probability of following a link.
        personalization: The name of a node attribute [N] to jump by.
        scale: None, "mean", "max", "log" or "standard"; see `functional.centrality`.
        edge_weight_attr: The attribute that holds the weights; None ignores them.
    """

    def __init__(
        self,
        attr_name: str | None = "pagerank",
        *,
        damping: float = 0.85,
        personalization: str | None = None,
        scale: str | None = None,
        edge_weight_attr: str | None = "edge_weight",
    ) -> None:
        check_damping(damping)
        check_choice("scale", scale, SCALES)
        if not isinstance(personalization, str | None):
            raise TypeError("personalization must be the name of a node attribute")
        self.attr_name, self.damping, self.personalization = attr_name, damping, personalization
        self.scale, self.edge_weight_attr = scale, edge_weight_attr

    def forward(self, data: Data) -> Data:
        edge_index, edge_weight, num_nodes = links_of(data, self.edge_weight_attr)
        scores = pagerank(
            edge_index,
            edge_weight,
            num_nodes,
            batch=attributes(data).get("batch"),
            damping=self.damping,
            personalization=named(data, self.personalization),
            scale=self.scale,
        )
        store_node_attr(data, self.attr_name, scores)
        return data
