"""Link nodes that have similar neighbourhoods."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.convert import links_of_data
from neuromap_pyg.functional._similarity import check_metric
from neuromap_pyg.functional._two_hop import check_selection, select_pairs
from neuromap_pyg.transforms.base import GraphTransform, edge_attributes, select_edges


@dataclass(eq=False)
class AddSimilarEdges(GraphTransform):
    """Link the `functional.similar_pairs` of a graph in both directions, after its own edges.

    New edges get their score in `edge_<metric>` if the graph has that attribute, `fill_weight` in
    `edge_weight`, and 0 in every other edge attribute.

    Args:
        metric: "jaccard", "overlap" or another of `functional.similarity`.
        top_k: Link each node to its `top_k` most similar two-hop nodes that it has no link with.
        threshold: Add only pairs that score at least this. Give either or both.
        neighbors: Follow links "out", "in" or "all" ways.
        weighted: Compare the graph's weights [E], where it has any, and not sets.
        fill_weight: A number, or "score".
        mask_name: The name of a bool attribute [E] that is to mark the new edges.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> AddSimilarEdges(top_k=1)(KarateClub()[0]).num_edges
        210
    """

    metric: str = "jaccard"
    top_k: int | None = None
    threshold: float | None = None
    _: KW_ONLY
    neighbors: str = "all"
    weighted: bool = False
    fill_weight: float | str = 1.0
    mask_name: str | None = None

    def __post_init__(self) -> None:
        check_metric(self.metric, self.neighbors, self.weighted)
        check_selection(self.top_k, self.threshold)
        if self.top_k is None and self.threshold is None:
            raise ValueError("give top_k or threshold; threshold=0 adds every two-hop pair")
        fill = self.fill_weight
        if fill != "score" and (isinstance(fill, str) or not fill >= 0):
            raise ValueError(f"fill_weight must be 'score' or non-negative, not {fill!r}")

    def forward(self, data: Data) -> Data:
        links = links_of_data(data, "edge_weight" if self.weighted else None)
        pairs, scores = select_pairs(
            links, self.metric, self.neighbors, self.top_k, self.threshold, linked=False
        )
        given = links.edge_index if data.edge_index is None else data.edge_index
        if self.fill_weight != 1 and data.edge_weight is None:
            data.edge_weight = scores.new_ones(given.size(1))
        keys = edge_attributes(data, links)
        for key, dim in keys.items():
            data[key] = self._extended(key, data[key], dim, scores)
        pairs = pairs.to(given.dtype)
        data.edge_index = torch.cat([given, pairs, pairs.flip(0)], 1)
        if self.mask_name is not None:
            edges = torch.arange(data.num_edges, device=pairs.device)
            data[self.mask_name] = edges >= given.size(1)
            keys[self.mask_name] = 0
        if isinstance(data, Batch):
            select_edges(data, keys, data.batch[data.edge_index[0]].argsort(stable=True))
        return data

    def _extended(self, key: str, value: Any, dim: int, scores: Tensor) -> object:
        if isinstance(value, list | tuple):
            return [*value, *[None] * 2 * len(scores)]
        shape = list(value.shape)
        shape[dim] = 2 * len(scores)
        if isinstance(value, np.ndarray):
            return np.concatenate([value, np.zeros(shape, value.dtype)], dim)
        fill = self.fill_weight if key == "edge_weight" else 0
        if fill == "score" or key == f"edge_{self.metric}":
            new = scores.repeat(2).view(shape).to(value.device)
        else:
            new = torch.full(shape, float(fill), device=value.device, dtype=torch.float64)
        # Integer weights stay integers unless that would change the fill.
        keeps_type = value.is_floating_point() or fill in (0, 1)
        return torch.cat([value, new.to(value.dtype if keeps_type else torch.float32)], dim)
