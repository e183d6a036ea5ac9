"""Which candidate is kept: modularity selects.

Codelengths cannot: the shortest is always at Markov time 1, and on the links alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead
from neuromap_pyg.functional._modularity import assortativity, cluster_weights, modularity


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
    is_chance: bool = False  #: whether the links hold no more than a random graph
    is_at_ceiling: bool = False  #: whether a head could not afford as many clusters as it found

    @property
    def num_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def without_features(self, reason: str) -> "Candidate":
        return replace(self, caveats=[f"the features were set aside: {reason}", *self.caveats])


def select[Option](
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


def modularity_on(graph: Graph, labels: Tensor) -> float:
    return float(modularity(cluster_weights(graph, labels)))


def assortativity_on(graph: Graph, labels: Tensor) -> float:
    """Unlike modularity, it does not favour a certain number of clusters."""
    return float(assortativity(cluster_weights(graph, labels)))
