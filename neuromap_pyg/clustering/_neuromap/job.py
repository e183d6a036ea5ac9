"""What a fit was asked for, and what it may use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from tqdm.auto import tqdm

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.checkpoint import Checkpoint
from neuromap_pyg.clustering._neural.training import Training
from neuromap_pyg.functional._flow import Flow, compute_flow

_MAX_SMALL_LINKS = 1 << 20


@dataclass(frozen=True)
class Job:
    graph: Graph
    flow_settings: dict[str, Any]  #: the keywords of `compute_flow`
    chooses_time: bool  #: whether the Markov time is the default's to choose
    follows_direction: bool  #: otherwise the default takes links both ways
    may_search: bool
    num_clusters: int | None
    max_clusters: int | None
    training: Training
    generator: torch.Generator
    bar: tqdm
    memory_budget: float
    checkpoint: Checkpoint | None

    @cached_property
    def is_small(self) -> bool:
        """Whether the graph affords candidates that seldom win."""
        return self.graph.total_links <= _MAX_SMALL_LINKS

    @property
    def markov_time(self) -> float:
        return self.flow_settings["markov_time"]

    @cached_property
    def flow(self) -> Flow:
        return compute_flow(self.graph, **self.flow_settings)

    def flow_on(self, walk: Graph) -> Flow:
        return self.flow if walk is self.graph else compute_flow(walk, **self.flow_settings)
