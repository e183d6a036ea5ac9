"""How well a partition fits its graph."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike, to_single_graph
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.named import node_names
from neuromap_pyg._graph.typed import joined_by_type
from neuromap_pyg.functional import _map_equation, _modularity, compute_flow
from neuromap_pyg.metrics._agreement import accuracy, ami, ari, nmi
from neuromap_pyg.metrics._labels import are_sets, cluster_ids, labels_in_node_order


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
        `Σ_m (w_mm / w − resolution · out_m · in_m / w²)` with `w = ΣA`; 0 without edges. In an
        undirected graph a self-loop counts twice, as in NetworkX and igraph.

    Example:
        >>> import networkx
        >>> round(modularity(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1]), 3)
        0.357
    """
    weights = _cluster_weights(adj, labels, edge_weight)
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
    weights = _cluster_weights(adj, labels, edge_weight)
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
    if unused := {"batch", "num_nodes"} & set(flow):
        raise TypeError(
            f"a score takes no {unused.pop()}: it is of one graph, with a label per node"
        )
    graph, clusters = _labelled_part(*_graph_and_clusters(adj, labels, edge_weight))
    return float(_map_equation.codelength(compute_flow(graph, **flow).double(), clusters))


def evaluate(
    data: GraphLike, labels: Any, edge_weight: Tensor | None = None, **flow: Any
) -> dict[str, float]:
    """Every score of a partition.

    Args:
        data: The graph in any form; a `Data` may hold classes `y` [N].
        labels: The cluster of each node [N].
        edge_weight: Weights [E] for an `edge_index`.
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
    graph, clusters = _graph_and_clusters(data, labels, edge_weight)
    y: Any = getattr(data, "y", None)
    is_per_node = np.shape(y) in [(graph.num_nodes,), (graph.num_nodes, 1)]
    has_classes = is_per_node and cluster_ids(y, "the classes data.y").max() >= 0
    agreement = {
        score.__name__: score(y, clusters) if has_classes else math.nan
        for score in (ami, nmi, ari, accuracy)
    }
    return agreement | {
        "modularity": modularity(graph, clusters),
        "conductance": conductance(graph, clusters),
        "codelength": codelength(graph, clusters, **flow),
        "num_clusters": int(clusters.max()) + 1,
    }


def _graph_and_clusters(
    adj: GraphLike, labels: Any, edge_weight: Tensor | None
) -> tuple[Graph, Tensor]:
    labels, num_nodes = joined_by_type(adj, labels, "labels"), None
    if are_sets(labels):  # they need not hold every node
        linked = to_single_graph(adj, edge_weight).num_nodes
        num_nodes = max(linked, sum(map(len, labels)))
    ids = cluster_ids(labels_in_node_order(labels, node_names(adj), "labels", num_nodes))
    graph = to_single_graph(adj, edge_weight, len(ids))
    if graph.num_nodes != len(ids):
        raise ValueError(f"the graph has {graph.num_nodes} nodes, but {len(ids)} labels came")
    if not (ids >= 0).any():
        raise ValueError("no node is labelled")
    return graph, torch.from_numpy(ids).to(graph.device)


def _labelled_part(graph: Graph, clusters: Tensor) -> tuple[Graph, Tensor]:
    labelled = clusters >= 0
    return (graph, clusters) if labelled.all() else (graph.subgraph(labelled), clusters[labelled])


def _cluster_weights(
    adj: GraphLike, labels: Any, edge_weight: Tensor | None
) -> _modularity.ClusterWeights:
    graph, clusters = _graph_and_clusters(adj, labels, edge_weight)
    graph, clusters = _labelled_part(_modularity.with_loops_doubled(graph), clusters)
    return _modularity.cluster_weights(graph, clusters)
