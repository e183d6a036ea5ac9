"""Hub and authority scores as a node attribute."""

import torch
from torch_geometric.data import Data

from neuromap_pyg.functional._centrality import SCALES, check_choice, hits
from neuromap_pyg.transforms.base import GraphTransform, attributes, links_of, store_node_attr


class AddHITS(GraphTransform):
    """Store `functional.hits` (Kleinberg, 1999) as [N, 2]: hub, authority.

    Args:
        attr_name: Where to store them; None appends them to `x`.
        scale: None, "mean", "max", "log" or "standard"; see `functional.centrality`.
        edge_weight_attr: The attribute that holds the weights; None ignores them.
    """

    def __init__(
        self,
        attr_name: str | None = "hits",
        *,
        scale: str | None = None,
        edge_weight_attr: str | None = "edge_weight",
    ) -> None:
        check_choice("scale", scale, SCALES)
        self.attr_name, self.scale, self.edge_weight_attr = attr_name, scale, edge_weight_attr

    def forward(self, data: Data) -> Data:
        links, batch = links_of(data, self.edge_weight_attr), attributes(data).get("batch")
        scores = hits(*links, batch=batch, scale=self.scale)
        store_node_attr(data, self.attr_name, torch.stack(scores, 1))
        return data
