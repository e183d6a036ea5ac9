"""The pictures that a cell leaves for the report."""

from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg import plot

_MAX_PIE_NODES = 300
_FIGURE: dict[str, Any] = {"figsize": (5.5, 5.5), "dpi": 120, "layout": "constrained"}


def draw_result(path: Path, data: Data, labels: Tensor, method: Any) -> None:
    figure = Figure(**_FIGURE)
    axes = figure.add_subplot()
    if data.num_nodes <= _MAX_PIE_NODES and getattr(method, "assignments_", None) is not None:
        plot.plot_memberships(data, method.assignments_, ax=axes)
    else:
        has_classes = data.y is not None and data.y.shape == labels.shape
        plot.plot_communities(data, labels, classes=data.y if has_classes else None, ax=axes)
    figure.savefig(path)


def draw_transform(path: Path, before: Data, after: Data) -> None:
    """Whatever the transform added: hyperedges, edge weights, edges, modules or a feature."""
    figure = Figure(**_FIGURE)
    axes = figure.add_subplot()
    if "hyperedge_index" in after:
        plot.plot_hyperedges(after, ax=axes)
    elif after.edge_weight is not None and after.edge_weight is not before.edge_weight:
        plot.plot_edge_scores(after, after.edge_weight, label="edge weight", ax=axes)
    elif after.edge_index is not before.edge_index:
        larger, smaller = sorted((before, after), key=lambda graph: -graph.num_edges)
        changed = ~torch.isin(_edge_ids(larger), _edge_ids(smaller))
        label = "1: added" if larger is after else "1: removed"
        plot.plot_edge_scores(larger, changed.float(), label=label, ax=axes)
    elif "community_id_0" in after:
        plot.plot_communities(after, after.community_id_0, ax=axes)
    elif "node_flow" in after:
        plot.plot_node_scores(after, after.node_flow, label="flow", ax=axes)
    elif after.num_node_features > before.num_node_features:
        plot.plot_node_scores(after, after.x[:, -1], label="last added feature", ax=axes)
    else:
        return
    figure.savefig(path)


def _edge_ids(data: Data) -> Tensor:
    return data.edge_index[0] * data.num_nodes + data.edge_index[1]
