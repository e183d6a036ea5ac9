"""Prune edges between dissimilar nodes."""

from dataclasses import KW_ONLY, dataclass

from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg.functional._similarity import check_metric, score_pairs
from neuromap_pyg.functional._two_hop import check_selection
from neuromap_pyg.transforms.base import (
    GraphTransform,
    check_no_matrix,
    edge_attributes,
    select_edges,
)


@dataclass(eq=False)
class FilterEdgesBySimilarity(GraphTransform):
    """Keep the edges whose ends are similar in the graph as given, with their attributes.

    Args:
        metric: "jaccard", "overlap" or another of `functional.similarity`.
        threshold: The least score that an edge needs.
        neighbors: Follow links "out", "in" or "all" ways.
        weighted: Compare the graph's weights [E], where it has any, and not sets.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> FilterEdgesBySimilarity("jaccard", 0.2)(KarateClub()[0]).num_edges
        44
    """

    metric: str = "jaccard"
    threshold: float = 0.01
    _: KW_ONLY
    neighbors: str = "all"
    weighted: bool = False

    def __post_init__(self) -> None:
        check_metric(self.metric, self.neighbors, self.weighted)
        check_selection(None, float(self.threshold))

    def forward(self, data: Data) -> Data:
        check_no_matrix(data)
        links = links_of_data(data, "edge_weight" if self.weighted else None)
        scores = score_pairs(links, self.metric, self.neighbors)
        if data.edge_index is not None:
            kept = (scores >= self.threshold).nonzero().flatten()
            select_edges(data, edge_attributes(data, links), kept)
        if data.x is None:  # the count may have come from an edge that is gone
            data.num_nodes = links.num_nodes
        return data
