"""Which candidate is kept. The map equation makes them; modularity selects among them.

Codelengths cannot: the shortest is always at Markov time 1, and on the links alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import neighbor_links
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead
from neuromap_pyg.functional._modularity import assortativity, cluster_weights, modularity

Option = TypeVar("Option")


class FeatureModel(NamedTuple):
    """The function of the features that gives a candidate's labels."""

    embedding: Embedding
    objective: HeadObjective
    head: PrototypeHead
    columns: Tensor  #: [k]: the head's column of each cluster


@dataclass(frozen=True)
class Candidate:
    labels: Tensor  #: [N], 0..k-1
    markov_time: float
    scales: list[Tensor] = field(default_factory=list)  #: other partitions met on the way
    history: list[float] = field(default_factory=list)
    model: FeatureModel | None = None  #: `None` for the links alone
    caveats: list[str] = field(default_factory=list)
    is_chance: bool = False
    is_at_ceiling: bool = False  #: whether a head could not afford as many clusters as it found

    @property
    def num_clusters(self) -> int:
        return int(self.labels.max()) + 1


def select(
    options: Sequence[Option],
    score: Callable[[Option], float],
    tolerance: float = CONSTANTS.tolerance,
) -> Option:
    """The first of `options` whose score is within this share of the highest."""
    if len(options) == 1:
        return options[0]
    scores = [score(option) for option in options]
    enough = max(scores) - tolerance * abs(max(scores))
    return next(option for option, value in zip(options, scores, strict=True) if value >= enough)


class Judge(NamedTuple):
    """Scores for candidates that weigh the features differently."""

    graph: Graph
    sample: Tensor  #: [S]: node ids
    neighbors: Graph  #: links between those that are near in feature space
    #: How far such neighbours lie, where 1 is as far as any two nodes. It is near 0 for few or tied
    #: features, in which any cut looks like a border.
    richness: float

    @staticmethod
    def of(graph: Graph, sample: Tensor, rows: Tensor) -> "Judge":
        """From the unit `rows` [S, d] of the `sample`."""
        links = neighbor_links(rows)
        near = torch.linalg.vector_norm(rows[links.rows()] - rows[links.col], dim=1).mean()
        typical = (2 * rows.var(0, correction=0).sum()).sqrt()
        return Judge(graph, sample, Graph(links), float((near / typical).nan_to_num()))

    @property
    def is_rich(self) -> bool:
        return self.richness > CONSTANTS.over_chance

    def agreement(self, candidate: Candidate) -> float:
        """With the links, and at half the weight with the features, whatever the count."""
        return self.on_links(candidate) + self.on_features(candidate) / 2

    def against(self, links_alone: Candidate) -> Callable[[Candidate], float]:
        """The features have no say where they cut across the links' clusters.

        Rich features need only agree with those a little, and few or tied ones strongly.
        """
        needed = CONSTANTS.over_chance / 2 if self.is_rich else CONSTANTS.strong
        have_a_say = self.on_features(links_alone) > needed

        def score(candidate: Candidate) -> float:
            if have_a_say:
                value = self.agreement(candidate)
            else:
                value = modularity_on(self.graph, candidate.labels)
            # The search has fitted the very links that score it, chance included.
            return value * (1 - CONSTANTS.feature_weight) if candidate is links_alone else value

        return score

    def on_links(self, candidate: Candidate) -> float:
        return float(assortativity(cluster_weights(self.graph, candidate.labels)))

    def on_features(self, candidate: Candidate) -> float:
        return float(assortativity(cluster_weights(self.neighbors, candidate.labels[self.sample])))


def modularity_on(graph: Graph, labels: Tensor) -> float:
    return float(modularity(cluster_weights(graph, labels)))
