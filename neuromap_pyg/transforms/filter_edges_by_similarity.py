"""Prune edges between dissimilar nodes."""

from torch_geometric.data import Data

from neuromap_pyg._kernels.runtime.arrays import namespace
from neuromap_pyg.functional._similarity import check_metric, score_pairs
from neuromap_pyg.functional._two_hop import check_selection
from neuromap_pyg.transforms.base import (
    GraphTransform,
    attributes,
    edge_attributes,
    links_of,
    select_edges,
)


class FilterEdgesBySimilarity(GraphTransform):
    """Keep the edges whose `functional.similarity` is at least `threshold`, with their attributes.

    All scores are those of the graph as given. `weighted` is as in `AddEdgeSimilarity`.
    """

    def __init__(
        self,
        metric: str = "jaccard",
        threshold: float = 0.01,
        *,
        neighbors: str = "all",
        weighted: bool = False,
    ) -> None:
        check_metric(metric, neighbors, weighted)
        check_selection(None, float(threshold))
        self.metric, self.threshold = metric, threshold
        self.neighbors, self.weighted = neighbors, weighted

    def forward(self, data: Data) -> Data:
        edge_index, weight, num_nodes = links_of(data, "edge_weight" if self.weighted else None)
        scores, _, _ = score_pairs(edge_index, weight, num_nodes, self.metric, None, self.neighbors)
        kept = namespace(scores).where(scores >= self.threshold)[0]
        select_edges(data, edge_index, edge_attributes(data, num_nodes, len(scores)), kept)
        if "x" not in attributes(data):  # the count may have come from an edge that is gone
            data.num_nodes = num_nodes
        return data
