"""The row-wise head of Neuromap's default, and the map equation as a function of it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from neuromap_pyg.clustering._neural.randomness import draw_seed, sample_ids
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.functional._chunked import chunked_sums
from neuromap_pyg.functional._flow import IN, OUT, Flow
from neuromap_pyg.functional._map_equation import bits_of_sums
from neuromap_pyg.functional._modularity import ClusterWeights, modularity

_BLOCK_LOGITS = 1 << 22


class PrototypeHead(nn.Module):
    """Logits `β (cos(row, prototype) + bias)` [N, K] of unit rows, with `β = 3 + ln K`.

    The sharpness β is fixed on purpose. Two clusters that lie close in the embedding then share
    their nodes, which the map equation charges as flow between them, so it merges them. With a
    free temperature it keeps every small module of the graph instead. The term `ln K` gives a row
    that sits on its prototype the same confidence whatever K is.

    Args:
        prototypes: [K, d].
        bias: [K]; zero by default. A cluster dies as its bias falls.
        max_bias: A bound on it, which keeps every cluster alive.
    """

    def __init__(
        self, prototypes: Tensor, bias: Tensor | None = None, max_bias: float = math.inf
    ) -> None:
        super().__init__()
        bias = prototypes.new_zeros(len(prototypes)) if bias is None else bias.detach().clone()
        self.prototypes = nn.Parameter(normalize(prototypes.detach()))
        self.bias, self.max_bias = nn.Parameter(bias), max_bias
        self.sharpness = CONSTANTS.sharpness + math.log(len(bias))

    def __len__(self) -> int:
        return len(self.bias)

    def affine(self) -> tuple[Tensor, Tensor]:
        """The weight [d, K] and the bias [K] of the logits."""
        bias = self.bias.clamp(-self.max_bias, self.max_bias)
        return normalize(self.prototypes).T * self.sharpness, bias * self.sharpness

    def forward(self, rows: Tensor) -> Tensor:
        weight, bias = self.affine()
        return torch.addmm(bias, rows, weight)

    def only(self, columns: Tensor) -> "PrototypeHead":
        return PrototypeHead(self.prototypes[columns], self.bias[columns], self.max_bias)


class Cut(NamedTuple):
    """How soft assignments divide the link flow."""

    exit_rate: float  #: the share that passes between clusters
    modularity: float


class HeadObjective:
    """The map equation of a head on fixed `rows` [N, d].

    Under a shared flow, `rows` are this rank's.
    """

    def __init__(self, rows: Tensor, flow: Flow, memory_budget: float = math.inf) -> None:
        self.rows, self.flow, self.memory_budget = rows, flow, memory_budget
        self.ranks = flow.ranks
        self.total_nodes = flow.adjacency.num_cols
        self.is_link_sum = flow.masses.new_zeros(flow.masses.size(1) + 1, 1, dtype=torch.bool)
        self.is_link_sum[[OUT, IN, -1]] = True

    def start(self, count: int, generator: torch.Generator, restarts: int = 1) -> PrototypeHead:
        """The head whose prototypes are k-means centres."""
        rows = self._sample(max(20_000, 20 * count), generator)
        seed = draw_seed(generator)
        centers = kmeans(rows, count, seed=seed, restarts=restarts, tol=1e-2).centers
        self.ranks.agree_on(centers)
        return PrototypeHead(centers)

    def _sample(self, count: int, generator: torch.Generator) -> Tensor:
        if self.total_nodes <= count:
            return self.ranks.gather(self.rows)
        ids = sample_ids(self.total_nodes, count, generator) - self.ranks.first_node
        held = (ids >= 0) & (ids < len(self.rows))
        return self.ranks.sum(self.rows[ids * held] * held.unsqueeze(1))

    def sums(self, head: PrototypeHead) -> Tensor:
        """The differentiable `soft_sums` [1, R + 1, K] of the head's logits."""
        weight, bias = head.affine()
        self.ranks.sum_gradients(weight, bias)
        return chunked_sums(
            self.flow, lambda nodes: torch.addmm(bias, self.rows[nodes], weight), self.memory_budget
        )

    @torch.no_grad()
    def logits(self, head: PrototypeHead) -> Iterator[Tensor]:
        """Of the rows held here, a block at a time."""
        yield from map(head, self.rows.split(max(_BLOCK_LOGITS // len(head), 1)))

    def labels(self, head: PrototypeHead) -> Tensor:
        return torch.cat([block.argmax(1) for block in self.logits(head)])

    def sizes(self, head: PrototypeHead) -> Tensor:
        return self.ranks.sum(torch.bincount(self.labels(head), minlength=len(head)))

    def bits(self, sums: Tensor, markov_time: float = 1.0) -> Tensor:
        """The soft codelength [T] of `sums` [T, R + 1, K], with the link flow scaled."""
        scaled = torch.where(self.is_link_sum, sums * markov_time, sums)
        to_words = self.flow.to_words.expand(len(sums), -1, -1)
        return bits_of_sums(scaled, to_words, self.flow.node_entropy)

    @torch.no_grad()
    def cut(self, head: PrototypeHead) -> Cut:
        sums = self.sums(head)[0]
        weights = ClusterWeights(sums[OUT], sums[IN], sums[-1] * self.flow.link_unit[0] / 2)
        exit_rate = 1 - weights.inside.sum() / weights.leaving.sum().clamp_min(1e-300)
        return Cut(float(exit_rate), float(modularity(weights)))
