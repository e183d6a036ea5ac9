"""The search as a clusterer."""

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._search.api import search_levels
from neuromap_pyg.clustering.base import Clusterer
from neuromap_pyg.functional._flow import compute_flow


class MapEquationSearch(Clusterer):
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
        trials: Independent searches, on `torch.get_num_threads()` threads; the best is kept.
        tolerance: Stop once a cycle saves less than this share of the codelength. By default that
            is 0.001, and from 25,000 nodes on 0.005, where one cycle often is enough.
        seed: Fixes the result, whatever the number of threads.

    Attributes:
        levels_: The assignments, finest first, as `codelength` takes them: the nodes' modules [N],
            then each module's parent. `labels_` is the first, and without `hierarchy` the only one.
        codelength_: Of `levels_`, in bits.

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
        trials: int = 1,
        tolerance: float | None = None,
        seed: int = 0,
    ) -> None:
        self.markov_time = markov_time
        self.teleportation = teleportation
        self.teleport_to = teleport_to
        self.recorded = recorded
        self.hierarchy = hierarchy
        self.trials = trials
        self.tolerance = tolerance
        self.seed = seed

    @torch.no_grad()
    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        flow = compute_flow(
            graph if graph.device.type == "cpu" else graph.to("cpu"),
            teleportation=self.teleportation,
            teleport_to=self.teleport_to,
            recorded=self.recorded,
            markov_time=self.markov_time,
        )
        levels, self.codelength_ = search_levels(
            flow, None, self.trials, self.tolerance, self.seed, hierarchy=self.hierarchy
        )
        self.levels_ = [level.to(graph.device) for level in levels]
        return self.levels_[0]
