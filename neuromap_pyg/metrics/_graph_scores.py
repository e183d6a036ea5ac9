"""How well a partition fits its graph."""

import math
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike, to_single_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.functional import _map_equation, _modularity, compute_flow
from neuromap_pyg.metrics._agreement import accuracy, ami, ari, nmi
from neuromap_pyg.metrics._labels import cluster_ids


def modularity(
    adj: GraphLike, labels: Any, edge_weight: Tensor | None = None, *, resolution: float = 1.0
) -> float:
    """Modularity, directed or not (`Leicht and Newman, 2008 <https://arxiv.org/abs/0709.4500>`__).

    Args:
        adj: The graph in any form: a `Data`, an `edge_index` [2, E], a matrix [N, N] or NetworkX.
        labels: The cluster of each node [N].
        edge_weight: Weights [E] for an `edge_index`.
        resolution: Above 1 it favours more, smaller clusters.

    Returns:
        `Σ_m (w_mm / w − resolution · out_m · in_m / w²)` with `w = ΣA`; 0 without edges.

    Example:
        >>> import networkx
        >>> round(modularity(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1]), 3)
        0.357
    """
    weights = _modularity.cluster_weights(*_labelled_graph(adj, labels, edge_weight))
    return float(_modularity.modularity(weights, resolution))


def conductance(adj: GraphLike, labels: Any, edge_weight: Tensor | None = None) -> float:
    """Mean conductance (`Kannan et al., 2004 <https://doi.org/10.1145/990308.990313>`__).

    Args:
        adj: The graph in any form, such as an `edge_index` [2, E]. Direction is ignored.
        labels: The cluster of each node [N].
        edge_weight: Weights [E] for an `edge_index`.

    Returns:
        The mean of `cut_m / min(vol_m, vol − vol_m)` over the clusters with links; lower is
        better, and a single cluster scores 0.

    Example:
        >>> import networkx
        >>> round(conductance(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1]), 3)
        0.143
    """
    weights = _modularity.cluster_weights(*_labelled_graph(adj, labels, edge_weight))
    volume = weights.leaving + weights.entering
    linked = volume > 0
    if linked.sum() < 2:
        return 0.0
    smaller = torch.minimum(volume, volume.sum() - volume)
    return float(((volume - 2 * weights.inside) / smaller)[linked].clamp(0, 1).mean())


def codelength(
    adj: GraphLike, labels: Any, edge_weight: Tensor | None = None, **flow: Any
) -> float:
    """The map equation (`Rosvall and Bergstrom, 2008 <https://arxiv.org/abs/0707.0609>`__).

    Args:
        adj: The graph in any form, such as a `Data` or an `edge_index` [2, E].
        labels: The cluster of each node [N].
        edge_weight: Weights [E] for an `edge_index`.
        **flow: Keywords of `compute_flow`, such as `markov_time`.

    Returns:
        The two-level codelength in bits per step, computed in float64; lower is better.

    Example:
        >>> import networkx
        >>> round(codelength(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1]), 3)
        2.321
    """
    graph, clusters = _labelled_graph(adj, labels, edge_weight)
    return float(_map_equation.codelength(compute_flow(graph, **flow).double(), clusters))


def evaluate(data: GraphLike, labels: Any, **flow: Any) -> dict[str, float]:
    """Every score of a partition.

    Args:
        data: The graph in any form; a `Data` may hold classes `y` [N].
        labels: The cluster of each node [N].
        **flow: Keywords of `compute_flow`, for the codelength.

    Returns:
        `ami`, `nmi`, `ari` and `accuracy`, which are NaN without classes, and `modularity`,
        `conductance`, `codelength` and `num_clusters`.

    Example:
        >>> import networkx
        >>> scores = evaluate(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1])
        >>> scores["num_clusters"], round(scores["codelength"], 3), scores["ami"]
        (2, 2.321, nan)
    """
    graph, clusters = _labelled_graph(data, labels, None)
    y: Any = getattr(data, "y", None)
    has_classes = y is not None and len(y) == y.numel() == len(labels) and cluster_ids(y).max() >= 0
    agreement = {
        score.__name__: score(y, labels) if has_classes else math.nan
        for score in (ami, nmi, ari, accuracy)
    }
    return agreement | {
        "modularity": modularity(graph, clusters),
        "conductance": conductance(graph, clusters),
        "codelength": codelength(graph, clusters, **flow),
        "num_clusters": len(clusters.unique()),
    }


def _labelled_graph(
    adj: GraphLike, labels: Any, edge_weight: Tensor | None
) -> tuple[Graph, Tensor]:
    """The graph among the labelled nodes, and their clusters on its device."""
    ids = cluster_ids(labels)
    graph = to_single_graph(adj, edge_weight, len(ids))
    if graph.num_nodes != len(ids):
        raise ValueError(f"the graph has {graph.num_nodes} nodes, but {len(ids)} labels came")
    clusters = torch.from_numpy(ids).to(graph.device)
    labelled = clusters >= 0
    return (graph, clusters) if labelled.all() else (graph.subgraph(labelled), clusters[labelled])
