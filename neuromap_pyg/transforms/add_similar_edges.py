"""Link nodes that have similar neighbourhoods."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from neuromap_pyg._graph.convert import links_of_data, weight_key
from neuromap_pyg._kernels.sparse.layouts import padded
from neuromap_pyg.functional._similarity import check_metric
from neuromap_pyg.functional._two_hop import check_selection, select_pairs
from neuromap_pyg.transforms.base import (
    GraphTransform,
    check_no_matrix,
    edge_attributes,
    select_edges,
)


@dataclass(eq=False)
class AddSimilarEdges(GraphTransform):
    """Link the `functional.similar_pairs` of a graph in both directions, after its own edges.

    New edges get their score in `edge_<metric>` if the graph has that attribute, `fill_weight` as
    their weight, and 0 in every other edge attribute.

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
        check_no_matrix(data)
        links = links_of_data(data, "edge_weight" if self.weighted else None)
        pairs, scores = select_pairs(
            links, self.metric, self.neighbors, self.top_k, self.threshold, linked=False
        )
        given = links.edge_index if data.edge_index is None else data.edge_index
        if self.fill_weight != 1 and weight_key(data, given.size(1)) is None:
            data.edge_weight = scores.new_ones(given.size(1))
        keys, weights = edge_attributes(data, links), weight_key(data, given.size(1))
        for key, dim in keys.items():
            fill = self.fill_weight if key == weights else 0
            fill = "score" if key == f"edge_{self.metric}" else fill
            data[key] = _extended(data[key], dim, fill, scores)
        if data.x is None:  # an EdgeIndex knows the count, but the joined tensor does not
            data.num_nodes = links.num_nodes
        pairs = pairs.to(given.dtype)
        data.edge_index = torch.cat([given, pairs, pairs.flip(0)], 1)
        if self.mask_name is not None:
            edges = torch.arange(data.num_edges, device=pairs.device)
            data[self.mask_name] = edges >= given.size(1)
            keys[self.mask_name] = 0
        if isinstance(data, Batch):
            select_edges(data, keys, data.batch[data.edge_index[0]].argsort(stable=True))
        return data


def _extended(value: Any, dim: int, fill: float | str, scores: Tensor) -> object:
    """An edge attribute with two more items for each score."""
    if isinstance(value, list | tuple):
        return [*value, *[None] * 2 * len(scores)]
    shape = list(value.shape)
    shape[dim] = 2 * len(scores)
    if isinstance(value, np.ndarray):
        return np.concatenate([value, np.zeros(shape, value.dtype)], dim)
    if fill == 0:
        return padded(value, shape, dim)
    if fill == "score":
        new = scores.repeat(2).view(shape)
    else:
        new = torch.full(shape, float(fill), dtype=torch.float64)
    # Integer weights stay integers unless that would change the fill.
    dtype = value.dtype if value.is_floating_point() or fill == 1 else torch.float32
    return torch.cat([value, new.to(value.device, dtype)], dim)
