"""Any centrality as a node attribute."""

from torch_geometric.data import Data

from neuromap_pyg.functional._centrality import MEASURES, SCALES, centrality, check_choice
from neuromap_pyg.transforms.base import GraphTransform, attributes, links_of, store_node_attr


class AddCentrality(GraphTransform):
    """Store `functional.centrality` [N].

    Args:
        measure: "pagerank", "hub", "authority", "eigenvector", "degree", "in_degree" or
            "out_degree".
        attr_name: Where to store it: "auto" is the measure's name, and None appends it to `x`.
        scale: None, "mean", "max", "log" or "standard".
        edge_weight_attr: The attribute that holds the weights; None ignores them.
    """

    def __init__(
        self,
        measure: str,
        attr_name: str | None = "auto",
        *,
        scale: str | None = None,
        edge_weight_attr: str | None = "edge_weight",
    ) -> None:
        check_choice("measure", measure, MEASURES)
        check_choice("scale", scale, SCALES)
        self.measure, self.attr_name = measure, measure if attr_name == "auto" else attr_name
        self.scale, self.edge_weight_attr = scale, edge_weight_attr

    def forward(self, data: Data) -> Data:
        links, batch = links_of(data, self.edge_weight_attr), attributes(data).get("batch")
        scores = centrality(*links, measure=self.measure, batch=batch, scale=self.scale)
        store_node_attr(data, self.attr_name, scores)
        return data
