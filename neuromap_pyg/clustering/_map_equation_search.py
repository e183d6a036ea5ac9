"""The search as a clusterer."""

import random

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._search.api import checked_effort, levels_above, search_levels
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.edits.sizes import Limits, Resizer
from neuromap_pyg.clustering._guidance.classes import link_view, with_classes
from neuromap_pyg.clustering._guidance.clusterer import GuidedClusterer
from neuromap_pyg.clustering._guidance.ids import renamed_levels
from neuromap_pyg.clustering._guidance.inputs import Guidance
from neuromap_pyg.clustering._guidance.snapshots import Snapshot
from neuromap_pyg.functional._flow import Flow, compute_flow


class MapEquationSearch(GuidedClusterer):
    """The hard partition with the shortest `codelength`, by node moves, merges and splits.

    It minimises the `map equation <https://arxiv.org/abs/0707.0609>`__ as Infomap does, with cycles
    after the `Leiden method <https://arxiv.org/abs/1810.08473>`__. It follows weights and
    direction, ignores features, and runs on the CPU in O(N + E) memory.

    Args:
        markov_time: Above 1 it favours fewer, larger clusters.
        teleportation: As in `compute_flow`.
        teleport_to: As in `compute_flow`.
        recorded: As in `compute_flow`.
        hierarchy: Whether to search for `modules within modules <https://arxiv.org/abs/1010.0431>`__.
        min_cluster_size: The fewest nodes in a module of `labels_`. It is met by the cheapest
            merges, or refused as impossible.
        max_cluster_size: The most, which is met by the cheapest splits.
        trials: Independent searches, on `torch.get_num_threads()` threads; the best is kept.
        tolerance: Stop once a cycle saves less than this share of the codelength. By default that
            is 0.001, and from 25,000 nodes on 0.005, where one cycle often is enough.
        seed: Fixes the result, whatever the number of threads.

    Attributes:
        levels_: The assignments, finest first, as `codelength` takes them: the nodes' modules [N],
            then each module's parent. `labels_` is the first, and without `hierarchy` the only one.
        codelength_: Of `levels_`, in bits.
        changes_: Against `previous`: which modules were born, split, merged or have vanished.

    Example:
        >>> import networkx as nx
        >>> round(MapEquationSearch().fit(nx.ring_of_cliques(4, 5)).codelength_, 3)
        2.946
    """

    levels_: list[Tensor]
    codelength_: float

    def __init__(
        self,
        *,
        markov_time: float = 1.0,
        teleportation: float = 0.15,
        teleport_to: str = "links",
        recorded: bool = False,
        hierarchy: bool = False,
        min_cluster_size: int | None = None,
        max_cluster_size: int | None = None,
        trials: int = 1,
        tolerance: float | None = None,
        seed: int = 0,
    ) -> None:
        self.markov_time = markov_time
        self.teleportation = teleportation
        self.teleport_to = teleport_to
        self.recorded = recorded
        self.hierarchy = hierarchy
        self.min_cluster_size = min_cluster_size
        self.max_cluster_size = max_cluster_size
        self.trials = trials
        self.tolerance = tolerance
        self.seed = seed

    @torch.no_grad()
    def _guided(self, graph: Graph, x: Tensor | None, guidance: Guidance) -> Tensor:
        limits = self._limits(guidance)
        on_cpu = graph if graph.device.type == "cpu" else graph.to("cpu")
        flow = compute_flow(
            on_cpu,
            teleportation=self.teleportation,
            teleport_to=self.teleport_to,
            recorded=self.recorded,
            markov_time=self.markov_time,
        )
        effort = checked_effort(self.trials, self.tolerance, self.seed)
        if guidance.has_labels:
            levels, self.codelength_ = self._edited(on_cpu, flow, None, guidance, limits)
        else:
            levels, self.codelength_ = search_levels(flow, None, *effort, hierarchy=self.hierarchy)
            if not limits.admit(found := array(levels[0])):
                levels, self.codelength_ = self._edited(on_cpu, flow, found, guidance, limits)
        self.levels_ = [level.to(graph.device) for level in levels]
        if (ids := self._kept_ids(self.levels_[0], guidance)) is not None:
            self.levels_ = renamed_levels(self.levels_, ids)
        return self.levels_[0]

    def _edited(
        self,
        graph: Graph,
        flow: Flow,
        labels: np.ndarray | None,
        guidance: Guidance,
        limits: Limits,
    ) -> tuple[list[Tensor], float]:
        """The levels on `labels`, or else on those that `guidance` leads to, within the limits."""
        effort = checked_effort(self.trials, self.tolerance, self.seed)
        leaves, rng = Level.of_flow(flow), random.Random(effort.seed)
        if labels is None and (snapshot := Snapshot.of(guidance, limits)):
            labels = snapshot.on_links(leaves, rng, has_own_scale=False)
        if labels is None:
            (modules,), _ = search_levels(flow, None, *effort, hierarchy=False)
            if guidance.has_known:
                view = link_view(graph, effort.seed)
                modules = with_classes(view, modules, torch.from_numpy(guidance.known))
            labels = array(modules)
        if not limits.admit(labels):
            labels = Resizer(leaves, limits, guidance.known, False, rng).resized(labels)
        return levels_above(flow, leaves, labels, effort, hierarchy=self.hierarchy)
