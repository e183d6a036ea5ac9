"""The part of the contract that `Neuromap` and `MapEquationSearch` add: guidance."""

from abc import abstractmethod
from typing import Self

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.named import node_names
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._search.edits.sizes import Limits
from neuromap_pyg.clustering._guidance.ids import Changes, kept_ids
from neuromap_pyg.clustering._guidance.inputs import (
    Guidance,
    PartialLabels,
    checked_limits,
    with_types_joined,
)
from neuromap_pyg.clustering.base import Clusterer


class GuidedClusterer(Clusterer):
    """A clusterer that takes known labels, an earlier partition and limits on size."""

    min_cluster_size: int | None
    max_cluster_size: int | None
    changes_: Changes | None

    def fit(
        self,
        data: GraphLike,
        y: None = None,
        *,
        known: PartialLabels | None = None,
        previous: PartialLabels | None = None,
    ) -> Self:
        """Cluster a graph in any form, or points without links.

        Args:
            data: The graph.
            y: Ignored, so that no pipeline hands the classes over by accident.
            known: Ids [N] with -1 at free nodes, or a dictionary from node name to id. These nodes
                keep their ids, and the rest follow. Other clusters may form unless the count is
                given. Of a `HeteroData`, also a dictionary with the ids of some node types.
            previous: The labels of an earlier state of the graph, in the same forms, with -1 at new
                nodes. A dictionary may name nodes that have gone. The fit starts from these labels,
                keeps their ids and their scale, and tells in `changes_` what became of them.
        """
        if known is None and previous is None:
            return super().fit(data)

        def cluster(graph: Graph, x: Tensor | None) -> Tensor:
            known_ids = with_types_joined(data, known, "known")
            previous_ids = with_types_joined(data, previous, "previous")
            guidance = Guidance.of(graph.num_nodes, node_names(data), known_ids, previous_ids)
            return self._guided(graph, x, guidance).to(graph.device)

        return self._fit_by(cluster, data)

    def fit_predict(
        self,
        data: GraphLike,
        y: None = None,
        *,
        known: PartialLabels | None = None,
        previous: PartialLabels | None = None,
    ) -> Tensor:
        """`fit`, and return `labels_` [N]."""
        return self.fit(data, known=known, previous=previous).labels_

    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        return self._guided(graph, x, Guidance.of(graph.total_nodes))

    @abstractmethod
    def _guided(self, graph: Graph, x: Tensor | None, guidance: Guidance) -> Tensor:
        """Labels [N] with the ids that `guidance` has; 0..k-1 if it has none."""

    def _limits(
        self, guidance: Guidance, exact: int | None = None, cap: int | None = None
    ) -> Limits:
        return checked_limits(
            self.min_cluster_size, self.max_cluster_size, exact, cap, guidance.known
        )

    def _kept_ids(self, labels: Tensor, guidance: Guidance) -> Tensor | None:
        """The id [k] of each of the clusters 0..k-1, if `guidance` has any. Sets `changes_`."""
        self.changes_ = None
        if not guidance.has_labels:
            return None
        ids, self.changes_ = kept_ids(array(labels.cpu()), guidance)
        return torch.from_numpy(ids).to(labels.device)
