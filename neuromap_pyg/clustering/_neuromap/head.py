"""The row-wise head of Neuromap's default, and the map equation as a function of it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from neuromap_pyg._kernels.runtime.arrays import row_blocks
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg.clustering._neural.randomness import draw_seed, sample_ids
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.link_sample import sample_links
from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.functional._chunked import chunked_sums
from neuromap_pyg.functional._flow import IN, OUT, Flow
from neuromap_pyg.functional._map_equation import bits_of_sums
from neuromap_pyg.functional._modularity import ClusterWeights, modularity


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

    @torch.no_grad()
    def logit_blocks(self, rows: Tensor) -> Iterator[Tensor]:
        weight, bias = self.affine()
        for block in row_blocks(rows, len(self)):
            yield torch.addmm(bias, block, weight)

    def labels(self, rows: Tensor) -> Tensor:
        return torch.cat([block.argmax(1) for block in self.logit_blocks(rows)])

    def sizes(self, rows: Tensor) -> Tensor:
        return torch.bincount(self.labels(rows), minlength=len(self))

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
        rows = self.sample_rows(max(20_000, 20 * count), generator)
        seed = draw_seed(generator)
        centers = kmeans(rows, count, seed=seed, restarts=restarts, tol=1e-2).centers
        self.ranks.agree_on(centers)
        return PrototypeHead(centers)

    def sampled(self, num_links: int, generator: torch.Generator) -> "HeadObjective":
        """An estimate from so many links, where that spares a third of the rows; or itself."""
        has_links = self.ranks.sum(self.flow.out_flow.sum()) > 0
        if 3 * num_links > self.total_nodes or self.flow.recorded or not has_links:
            return self
        return SampledObjective(self, num_links, generator)

    def sample_rows(self, count: int, generator: torch.Generator) -> Tensor:
        """Of `count` random nodes, or of all if there are no more."""
        if self.total_nodes <= count:
            return self.ranks.gather(self.rows)
        return self.rows_of(sample_ids(self.total_nodes, count, generator))

    def rows_of(self, nodes: Tensor) -> Tensor:
        """Whichever rank holds them."""
        ids = nodes - self.ranks.first_node
        held = (ids >= 0) & (ids < len(self.rows))
        return self.ranks.sum(self.rows.index_select(0, ids * held).mul_(held.unsqueeze(1)))

    def sums(self, head: PrototypeHead) -> Tensor:
        """The differentiable `soft_sums` [1, R + 1, K] of the head's logits."""
        weight, bias = head.affine()
        self.ranks.sum_gradients(weight, bias)

        def logits_of(nodes: slice) -> Tensor:
            rows = self.rows[nodes]
            return new_matrix(rows, len(rows), len(head)).copy_(bias).addmm_(rows, weight)

        return chunked_sums(self.flow, logits_of, self.memory_budget)

    def sizes(self, head: PrototypeHead) -> Tensor:
        """[K], in nodes."""
        return self.ranks.sum(head.sizes(self.rows))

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


class SampledObjective(HeadObjective):
    """An estimate of the `whole` from random links, and of the sizes from as many random nodes.

    Every rank holds all of the sample. They act on the first rank's figures, to keep in step.
    """

    def __init__(self, whole: HeadObjective, num_links: int, generator: torch.Generator) -> None:
        ends, flow = sample_links(whole.flow, num_links, generator)
        super().__init__(whole.rows_of(ends), flow, whole.memory_budget)
        self.counted = whole.sample_rows(num_links, generator)
        self.peers = whole.ranks

    def sizes(self, head: PrototypeHead) -> Tensor:
        sizes = head.sizes(self.counted)
        self.peers.agree_on(sizes)
        return sizes

    def cut(self, head: PrototypeHead) -> Cut:
        return self.peers.from_each(super().cut(head))[0]
