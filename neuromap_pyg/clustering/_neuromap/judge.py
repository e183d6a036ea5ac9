"""Scores for candidates that weigh the features differently."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import neighbor_links
from neuromap_pyg.clustering._neuromap.select import Candidate, assortativity_on, modularity_on
from neuromap_pyg.functional._modularity import cluster_weights, modularity

MIN_RICH_CHANNELS = 16
CLEAN = 0.7  # an agreement with the features that leaves no doubt
_TIED = 0.07  # neighbours nearer than this share of the typical distance are ties
_NOISY_SHARE = 0.15  # how much the neighbours in noisy features count beside the links


class Judge(NamedTuple):
    graph: Graph
    sample: Tensor  #: [S]: node ids
    rows: Tensor  #: [S, d]: their features
    neighbors: Graph  #: links between those that are near in feature space
    is_rich: bool  #: in features that are few or tied, any cut looks like a border

    @staticmethod
    def of(graph: Graph, sample: Tensor, rows: Tensor, num_features: int) -> "Judge":
        """From the unit `rows` [S, d] of the `sample`."""
        links = neighbor_links(rows)
        near = torch.linalg.vector_norm(rows[links.rows()] - rows[links.col], dim=1).mean()
        typical = (2 * rows.var(0, correction=0).sum()).sqrt()
        is_rich = num_features >= MIN_RICH_CHANNELS and bool(near > _TIED * typical)
        return Judge(graph, sample, rows, Graph(links), is_rich)

    def on_links(self, candidate: Candidate) -> float:
        return assortativity_on(self.graph, candidate.labels)

    def on_features(self, candidate: Candidate) -> float:
        return assortativity_on(self.neighbors, candidate.labels[self.sample])

    def agreement(self, candidate: Candidate) -> float:
        return self.on_links(candidate) + self.on_features(candidate) / 2

    def information(self, candidate: Candidate) -> float:
        """Like `agreement`, but a cluster counts for more the less chance would keep inside it.

        It is for noisy features, and gives them little say: a head that was trained on their
        neighbours keeps those together, even in a single Gaussian.
        """
        on_features = _surprise(self.neighbors, candidate.labels[self.sample])
        return _surprise(self.graph, candidate.labels) + _NOISY_SHARE * on_features

    def doubts(self, together: Candidate) -> bool:
        """Whether the links alone may do better, and so are worth a search on a large graph."""
        is_mixed = self.on_links(together) < CONSTANTS.strong
        return is_mixed or together.is_at_ceiling or not self.is_rich

    def is_clearer(self, links_alone: Candidate, together: Candidate) -> bool:
        """The features have no say in this where they cut across the links' clusters.

        Rich features need only follow those a little, and few or tied ones strongly.
        """
        needed = CONSTANTS.over_chance / 2 if self.is_rich else CONSTANTS.strong
        if self.on_features(links_alone) > needed:
            alone, both = self.agreement(links_alone), self.agreement(together)
        else:
            alone, both = (modularity_on(self.graph, c.labels) for c in (links_alone, together))
        return alone * (1 - CONSTANTS.overfit) > both

    def sees_more(self, links_alone: Candidate, together: Candidate) -> bool:
        """Whether the links split what the features join, and the features bear that out."""
        if _concentration(together) < CONSTANTS.margin * _concentration(links_alone):
            return False
        if together.is_at_ceiling:
            return True
        return self._explained(links_alone) > max(self._explained(together), CLEAN)

    def _explained(self, candidate: Candidate) -> float:
        """The share of the features' variance that lies between the clusters (adjusted R²)."""
        _, member, sizes = candidate.labels[self.sample].unique(
            return_inverse=True, return_counts=True
        )
        sums = self.rows.new_zeros(len(sizes), self.rows.size(1)).index_add_(0, member, self.rows)
        residual = self.rows - (sums / sizes.unsqueeze(1))[member]
        within = residual.square().sum() / (len(self.rows) - len(sizes))
        return float(1 - within / self.rows.var(0).sum())


def _surprise(graph: Graph, labels: Tensor) -> float:
    """Nats per link: the divergence from chance of the share that stays inside the clusters."""
    weights = cluster_weights(graph, labels)
    inside, excess = modularity(weights, resolution=0), modularity(weights)
    if excess <= 1e-9:  # clusters that links avoid diverge from chance too
        return 0.0
    by_chance = inside - excess
    seen, expected = (torch.stack([p, 1 - p]).clamp_min(1e-12) for p in (inside, by_chance))
    return float(seen @ (seen / expected).log())


def _concentration(candidate: Candidate) -> float:
    """The chance that two nodes share a cluster."""
    sizes = candidate.labels.unique(return_counts=True)[1]
    return float((sizes / len(candidate.labels)).square().sum())
