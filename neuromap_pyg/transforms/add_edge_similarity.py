"""The similarity of each edge's ends as an edge attribute."""

from torch_geometric.data import Data

from neuromap_pyg.functional._similarity import check_metric, similarity
from neuromap_pyg.transforms.base import GraphTransform, links_of, store_edge_attr


class AddEdgeSimilarity(GraphTransform):
    """Store `functional.similarity` [E], which describes `metric` and `neighbors`.

    Args:
        attr_name: Where to store it: "auto" is `edge_jaccard`, `edge_overlap` and so on,
            "edge_weight" makes the scores the graph's weights, and None appends to `edge_attr`.
        weighted: Compare the weights in `edge_weight`, where the graph has them, and not sets.
    """

    def __init__(
        self,
        metric: str = "jaccard",
        attr_name: str | None = "auto",
        *,
        neighbors: str = "all",
        weighted: bool = False,
    ) -> None:
        check_metric(metric, neighbors, weighted)
        self.metric, self.neighbors, self.weighted = metric, neighbors, weighted
        self.attr_name = f"edge_{metric}" if attr_name == "auto" else attr_name

    def forward(self, data: Data) -> Data:
        edge_index, weight, size = links_of(data, "edge_weight" if self.weighted else None)
        scores = similarity(edge_index, weight, size, metric=self.metric, neighbors=self.neighbors)
        store_edge_attr(data, self.attr_name, scores)
        return data
