"""Modularity, from the weight that each cluster holds: of hard or of soft assignments."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.map_equation.within_labels import weight_within


class ClusterWeights(NamedTuple):
    """For each cluster, the weight of the links that start, end and stay in it: [K] each."""

    leaving: Tensor
    entering: Tensor
    inside: Tensor  #: only its sum counts for modularity


def with_loops_doubled(graph: Graph) -> Graph:
    """An undirected edge stands twice in A, but a self-loop once, though it has two ends too."""
    links = graph.outgoing
    if links.without_diagonal().num_entries == links.num_entries or not graph.is_symmetric:
        return graph
    weight = links.values(graph.dtype) * (1 + (links.rows() == links.col))
    return replace(graph, outgoing=links.with_weight(weight))


def cluster_weights(graph: Graph, labels: Tensor) -> ClusterWeights:
    """In float64, for the int64 `labels` [N] of all nodes, from 0."""
    count, own = int(labels.max()) + 1 if len(labels) else 0, graph.ranks.own(labels)

    def by_cluster(values: Tensor) -> Tensor:
        # Not `bincount`, which torch's deterministic mode refuses on CUDA.
        return graph.ranks.sum(values.new_zeros(count).index_add_(0, own, values))

    return ClusterWeights(
        leaving=by_cluster(graph.outgoing.row_sums()),
        entering=by_cluster(graph.incoming.row_sums()),
        inside=by_cluster(weight_within(graph.outgoing, own, labels)),
    )


def modularity(weights: ClusterWeights, resolution: float = 1.0) -> Tensor:
    """`Σ inside / w − resolution · Σ leaving · entering / w²` with `w = ΣA`; 0 without links."""
    total = weights.leaving.sum()
    total = torch.where(total > 0, total, 1)
    by_chance = (weights.leaving / total) @ (weights.entering / total)
    return weights.inside.sum() / total - resolution * by_chance


def assortativity(weights: ClusterWeights) -> Tensor:
    """Modularity as a share of the most that clusters of these sizes allow; 0 for one cluster."""
    most = modularity(weights._replace(inside=weights.leaving))
    return torch.where(most > 1e-9, modularity(weights) / most, 0)
