"""The row-wise head of Neuromap's default, and the map equation as a function of it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from neuromap_pyg._kernels.sparse.row_share import (
    agree_on,
    at_columns,
    over_ranks,
    own_rows,
    sum_gradient_over_ranks,
)
from neuromap_pyg.clustering._neural.training import draw_seed
from neuromap_pyg.clustering._neuromap.feature_map import sample_ids
from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.functional._chunked import chunked_sums
from neuromap_pyg.functional._flow import IN, OUT, Flow
from neuromap_pyg.functional._map_equation import bits_of_sums, codelength

_BASE_SHARPNESS = 3.0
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
        self.sharpness = _BASE_SHARPNESS + math.log(len(bias))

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
        self.links = flow.link_counts
        self.is_link_sum = flow.masses.new_zeros(flow.masses.size(1) + 1, 1, dtype=torch.bool)
        self.is_link_sum[[OUT, IN, -1]] = True

    def start(self, count: int) -> PrototypeHead:
        """The head whose prototypes are k-means centres."""
        rows = self._sample(max(20_000, 20 * count))
        centers = kmeans(rows, count, seed=draw_seed(), restarts=1, tol=1e-2).centers
        agree_on(self.links, centers)
        return PrototypeHead(centers)

    def _sample(self, count: int) -> Tensor:
        size, own = self.links.num_cols, own_rows(self.links)
        if size <= count:
            return at_columns(self.links, self.rows)
        ids = sample_ids(size, count, self.rows.device) - own.start
        held = (ids >= 0) & (ids < len(self.rows))
        return over_ranks(self.links, self.rows[ids * held] * held.unsqueeze(1))

    def sums(self, head: PrototypeHead) -> Tensor:
        """The differentiable `cluster_sums` [1, R + 1, K] of the head's logits."""
        weight, bias = head.affine()
        sum_gradient_over_ranks(self.links, weight, bias)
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
        return over_ranks(self.links, torch.bincount(self.labels(head), minlength=len(head)))

    def bits(self, sums: Tensor, markov_time: float = 1.0) -> Tensor:
        """The soft codelength [T] of `sums` [T, R + 1, K], with the link flow scaled."""
        scaled = torch.where(self.is_link_sum, sums * markov_time, sums)
        to_words = self.flow.to_words.expand(len(sums), -1, -1)
        return bits_of_sums(scaled, to_words, self.flow.node_entropy)

    def hard_bits(self, head: PrototypeHead) -> float:
        return float(codelength(self.flow.double(), self.labels(head)))

    @torch.no_grad()
    def cut(self, head: PrototypeHead) -> Cut:
        sums = self.sums(head)[0]
        total = sums[OUT].sum().clamp_min(1e-300)
        within = sums[-1].sum() * self.flow.link_unit[0] / 2 / total
        by_chance = (sums[OUT] / total) @ (sums[IN] / total)
        return Cut(*torch.stack([1 - within, within - by_chance]).tolist())
