"""The checks that Neuromap and the neural baselines share."""

from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._graph.features import Features, check_finite, is_sparse, to_features
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering.base import check_cluster_count


def checked_counts(exact: Any, cap: Any, num_nodes: int) -> tuple[int | None, int | None]:
    """`num_clusters` and `max_clusters`."""
    exact = None if exact is None else check_cluster_count(exact, num_nodes)
    cap = None if cap is None else check_positive(cap, "max_clusters")
    if exact and cap and exact > cap:
        raise ValueError(f"num_clusters={exact} exceeds max_clusters={cap}")
    return exact, cap


def constant_inputs(
    graph: Graph, x: Tensor | None, device: torch.device, streamed: bool = False
) -> tuple[Graph, Features | None]:
    """The graph and finite float32 features on `device`.

    With `streamed`, dense features stay where and as they are, to be read a block at a time.
    """
    graph = graph.to(device)
    if x is None:
        return graph, None
    streamed = streamed and x.is_floating_point() and not is_sparse(x)
    features = x if streamed else to_features(x.to(device))
    check_finite(features)
    return graph, features
