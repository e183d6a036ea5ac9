"""A graph's links as the search walks them, and what makes and scores their partitions."""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._search.api import best_trial
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.chance import Evidence, chance_modularity, link_evidence
from neuromap_pyg.clustering._neuromap.cluster_count import head_candidate
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.select import Candidate, modularity_on
from neuromap_pyg.clustering.eigen import structural_features


@dataclass(frozen=True)
class LinkWalk:
    job: Job
    graph: Graph  #: the job's, or that with its links taken both ways
    rng: random.Random

    @staticmethod
    def of(job: Job) -> "LinkWalk":
        graph = job.graph
        graph = graph if job.follows_direction else graph.with_symmetric_links(graph.undirected)
        return LinkWalk(job, graph, random.Random(draw_seed(job.generator)))

    @cached_property
    def leaves(self) -> Level:
        return Level.of_flow(self.job.flow_on(self.graph))

    @cached_property
    def evidence(self) -> Evidence:
        return link_evidence(self.job.graph, self.job.generator)

    @cached_property
    def by_chance(self) -> float:
        """An estimate of `evidence.by_chance` that takes no search."""
        return chance_modularity(self.leaves, np.arange(len(self.leaves)))

    def searched(self, leaves: Level, trials: int = 1) -> Candidate:
        _, (labels,) = best_trial(leaves, trials, self.rng.getrandbits(32))
        return Candidate(self.tensor(labels), self.job.markov_time)

    def spectral(self, job: Job) -> Candidate:
        """A head's clusters of the leading eigenvectors, with the count that `job` asks for."""
        rows = structural_features(self.graph.undirected, CONSTANTS.width, draw_seed(job.generator))
        return head_candidate(job, self.graph, rows)

    def modularity(self, candidate: Candidate) -> float:
        return modularity_on(self.job.graph, candidate.labels)

    def tensor(self, labels: np.ndarray) -> Tensor:
        return torch.from_numpy(labels).to(self.graph.device)
