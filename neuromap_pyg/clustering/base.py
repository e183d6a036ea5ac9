"""The contract that every clustering method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from neuromap_pyg._graph.arrays import as_floats
from neuromap_pyg._graph.convert import GraphLike, links_of_data, to_single_graph
from neuromap_pyg._graph.features import features_of
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.points import are_points
from neuromap_pyg._graph.typed import (
    has_relation_weights,
    joined_features,
    node_types,
    split_by_type,
)
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._estimator import Estimator
from neuromap_pyg.clustering.labels import renumbered
from neuromap_pyg.clustering.point_space import graph_of_points


class Clusterer(Estimator, ABC):
    """A method that gives every node a cluster.

    As in scikit-learn, `__init__` only stores its arguments, and results end in an underscore.
    A subclass implements `_cluster`, which sees the graph and the features but never `data.y`.

    Attributes:
        labels_: int64 [N] with ids 0..k-1, on the input's device. For a `HeteroData` it is a
            dictionary with each node type's labels, whose ids the types share.

    Example:
        >>> import torch
        >>> class ByDegree(Clusterer):
        ...     def _cluster(self, graph, x):
        ...         return graph.undirected.row_sums().long()
        >>> ByDegree().fit_predict(torch.tensor([[0, 1], [1, 2]]))
        tensor([0, 1, 0])
    """

    labels_: Tensor

    def fit(self, data: GraphLike, y: None = None) -> Self:
        """Cluster a graph in any form, or points without links: `Data(x=points)`."""

        def cluster(graph: Graph, x: Tensor | None) -> Tensor:
            return renumbered(torch.as_tensor(self._cluster(graph, x), device=graph.device))

        return self._fit_by(cluster, data)

    def fit_predict(self, data: GraphLike, y: None = None) -> Tensor:
        """Fit, and return `labels_` [N]. `y` is ignored, as in `fit`."""
        return self.fit(data).labels_

    def _fit_by(self, cluster: Callable[[Graph, Tensor | None], Tensor], data: GraphLike) -> Self:
        graph, x = graph_and_features(data)
        if graph.num_nodes == 0:
            raise ValueError("the graph has no nodes to cluster")
        with without_autocast():
            labels = cluster(graph, x)
        self.labels_ = split_by_type(data, labels)
        return self

    @abstractmethod
    def _cluster(self, graph: Graph, x: Tensor | None) -> Any:
        """Integer labels [N], as a tensor or an array. `x` is [N, F], dense or sparse."""


def graph_and_features(data: GraphLike) -> tuple[Graph, Tensor | None]:
    """What a method sees. Points without links get those of their nearest neighbours."""
    if not are_points(data):
        graph = to_single_graph(data)
        if (node_type := node_types(data, graph)) is not None:
            is_weighed = has_relation_weights(data)
            graph = replace(graph, node_type=node_type, has_relation_weights=is_weighed)
        if isinstance(data, HeteroData):
            return graph, joined_features(data, graph.device)
        return graph, features_of(data, graph.num_nodes)
    x = features_of(data, links_of_data(data).num_nodes)
    if x is None:
        raise ValueError("the Data has no edge_index, and its x holds no points")
    if x.layout == torch.strided and not x.is_floating_point():
        x = as_floats(x)
    with without_autocast():
        return graph_of_points(x), x


@contextmanager
def without_autocast() -> Iterator[None]:
    with ExitStack() as stack:
        for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


def resolve_device(device: str | torch.device) -> torch.device:
    """`"auto"` is CUDA where there is one."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    chosen = torch.device(device)
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={device!r} was asked for, but torch finds no CUDA device")
    return chosen


def check_cluster_count(count: Any, num_nodes: int, name: str = "num_clusters") -> int:
    if isinstance(count, bool) or not hasattr(count, "__index__") or not 1 <= count <= num_nodes:
        raise ValueError(
            f"{name} must be an integer from 1 to the number of nodes, {num_nodes}, not {count!r}"
        )
    return int(count)


def linked_adjacency(matrix: Csr) -> Any:
    """`matrix` for SciPy, without the links of weight zero, which libraries count as links."""
    adjacency = matrix.to_scipy()
    adjacency.eliminate_zeros()
    return adjacency
