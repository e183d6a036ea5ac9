"""Link nodes that have similar neighbourhoods."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg.functional._similarity import check_metric
from neuromap_pyg.functional._two_hop import check_selection, similar_pairs
from neuromap_pyg.transforms.base import (
    GraphTransform,
    attributes,
    edge_attributes,
    links_of,
    select_edges,
)


class AddSimilarEdges(GraphTransform):
    """Link the `functional.similar_pairs` of a graph in both directions, after its own edges.

    New edges get their score in `edge_<metric>` if the graph has that attribute, `fill_weight` in
    `edge_weight`, and 0 in every other edge attribute.

    Args:
        top_k: Link each node to its `top_k` most similar two-hop nodes that it has no link with.
        threshold: Add only pairs that score at least this. Give either or both.
        weighted: As in `AddEdgeSimilarity`.
        fill_weight: A number, or "score".
        mask_name: The name of a bool attribute [E] that is to mark the new edges.
    """

    def __init__(
        self,
        metric: str = "jaccard",
        top_k: int | None = None,
        threshold: float | None = None,
        *,
        neighbors: str = "all",
        weighted: bool = False,
        fill_weight: float | str = 1.0,
        mask_name: str | None = None,
    ) -> None:
        check_metric(metric, neighbors, weighted)
        check_selection(top_k, threshold)
        if top_k is None and threshold is None:
            raise ValueError("give top_k or threshold; threshold=0 adds every two-hop pair")
        if fill_weight != "score" and (isinstance(fill_weight, str) or not fill_weight >= 0):
            raise ValueError(f"fill_weight must be 'score' or non-negative, not {fill_weight!r}")
        self.metric, self.top_k, self.threshold = metric, top_k, threshold
        self.neighbors, self.weighted = neighbors, weighted
        self.fill_weight, self.mask_name = fill_weight, mask_name

    def forward(self, data: Data) -> Data:
        edge_index, weight, num_nodes = links_of(data, "edge_weight" if self.weighted else None)
        pairs, scores = similar_pairs(
            edge_index,
            weight,
            num_nodes,
            metric=self.metric,
            top_k=self.top_k,
            threshold=self.threshold,
            neighbors=self.neighbors,
        )
        stored, num_edges = attributes(data), edge_index.size(1)
        if self.fill_weight != 1 and "edge_weight" not in stored:
            stored["edge_weight"] = scores.new_ones(num_edges)
        keys = edge_attributes(data, num_nodes, num_edges)
        for key, dim in keys.items():
            stored[key] = self._extended(key, stored[key], dim, scores)
        pairs = pairs.to(edge_index.dtype)
        edge_index = stored["edge_index"] = torch.cat([edge_index, pairs, pairs.flip(0)], 1)
        if self.mask_name is not None:
            stored[self.mask_name] = torch.arange(edge_index.size(1)).to(pairs.device) >= num_edges
            keys[self.mask_name] = 0
        if isinstance(data, Batch):
            select_edges(data, edge_index, keys, data.batch[edge_index[0]].argsort(stable=True))
        return data

    def _extended(self, key: str, value: object, dim: int, scores: Tensor) -> object:
        if isinstance(value, list | tuple):
            return [*value, *[None] * 2 * len(scores)]
        if isinstance(value, np.ndarray):
            shape = list(value.shape)
            shape[dim] = 2 * len(scores)
            return np.concatenate([value, np.zeros(shape, value.dtype)], dim)
        assert isinstance(value, Tensor)
        fill = self.fill_weight if key == "edge_weight" else 0
        shape = list(value.shape)
        shape[dim] = 2 * len(scores)
        if fill == "score" or key == f"edge_{self.metric}":
            new = scores.repeat(2).view(shape).to(value.device)
        else:
            new = torch.full(shape, float(fill), device=value.device, dtype=torch.float64)
        # Integer weights stay integers unless that would change the fill.
        keeps_type = value.is_floating_point() or fill in (0, 1)
        return torch.cat([value, new.to(value.dtype if keeps_type else torch.float32)], dim)
