"""The similarity of each edge's ends as an edge attribute."""

from dataclasses import KW_ONLY, dataclass

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg.functional._similarity import check_metric, score_dtype, score_pairs
from neuromap_pyg.transforms.base import GraphTransform, check_no_matrix, store_edge_attr


@dataclass(eq=False)
class AddEdgeSimilarity(GraphTransform):
    """Store the `functional.similarity` of each edge's ends [E].

    Args:
        metric: "jaccard", "overlap" or another of `functional.similarity`.
        attr_name: Where to store it: "auto" is `edge_jaccard`, `edge_overlap` and so on,
            "edge_weight" makes the scores the graph's weights, and None appends to `edge_attr`.
        neighbors: Follow links "out", "in" or "all" ways.
        weighted: Compare the graph's weights [E], where it has any, and not sets.
        reweight: Store the graph's weights times 1 + score. As weights, the scores themselves
            would cut every link whose ends share no neighbour.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddEdgeSimilarity()(KarateClub()[0]).edge_jaccard[:3]
        tensor([0.3889, 0.2381, 0.2941])
    """

    metric: str = "jaccard"
    attr_name: str | None = "auto"
    _: KW_ONLY
    neighbors: str = "all"
    weighted: bool = False
    reweight: bool = False

    def __post_init__(self) -> None:
        check_metric(self.metric, self.neighbors, self.weighted)
        if self.attr_name == "auto":
            self.attr_name = f"edge_{self.metric}"

    def forward(self, data: Data) -> Data:
        check_no_matrix(data)
        links = links_of_data(data, "edge_weight" if self.weighted else None)
        scores = score_pairs(links, self.metric, self.neighbors)
        if self.reweight:
            links = links_of_data(data)
            scores = 1 + scores if links.weight is None else (1 + scores) * links.weight
        store_edge_attr(data, self.attr_name, scores.to(score_dtype(links)), links)
        return data
