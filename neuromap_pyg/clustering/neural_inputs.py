"""The checks that Neuromap and the neural baselines share."""

from typing import Any

import torch
from torch import Tensor

from neuromap_pyg.clustering.base import check_cluster_count, check_positive
from neuromap_pyg.functional.graph import Graph
from neuromap_pyg.nn.node_features import Features, to_features


def checked_counts(exact: Any, cap: Any, num_nodes: int) -> tuple[int | None, int | None]:
    """`num_clusters` and `max_clusters`."""
    exact = None if exact is None else check_cluster_count(exact, num_nodes)
    cap = None if cap is None else check_positive(cap, "max_clusters")
    if exact and cap and exact > cap:
        raise ValueError(f"num_clusters={exact} exceeds max_clusters={cap}")
    return exact, cap


def constant_inputs(
    graph: Graph, x: Tensor | None, device: torch.device
) -> tuple[Graph, Features | None]:
    """The graph and finite float32 features on `device`, cut off from the caller's gradients."""
    weight = graph.outgoing.weight
    if weight is not None and weight.requires_grad:
        graph = Graph(graph.outgoing.with_weight(weight.detach()))
    if graph.outgoing.to(device) is not graph.outgoing:
        graph = graph.to(device)
    if x is None:
        return graph, None
    features = to_features(x.detach().to(device))
    values = features if isinstance(features, Tensor) else features.values(torch.float32)
    if values.numel() and not torch.stack(torch.aminmax(values)).isfinite().all():
        raise ValueError("x must be finite in float32, but holds NaN or infinity")
    return graph, features
