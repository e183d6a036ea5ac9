"""Non-negative matrix factorisation of a random-walk similarity."""

import math

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive, check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.clustering._baselines.ncut import cluster_directions, spectral_embedding
from neuromap_pyg.clustering.base import Clusterer, check_cluster_count, resolve_device
from neuromap_pyg.clustering.labels import labels_of_scores

_FLOOR = 1e-10  # its cube is still a normal float32
# The first updates wash out the added 0.2 and relabel little.
_MIN_UPDATES, _CHECK_EVERY = 50, 10
# How far a solve shrinks the error: from nothing, and from the last update's solution.
_COLD, _WARM = 1e-6, 0.05


class NMFR(Clusterer):
    """NMF with graph random walk (`Yang et al., 2012
    <https://papers.neurips.cc/paper/4845-clustering-by-nonnegative-matrix-factorization-using-graph-random-walk>`__).

    With Q = D^(−1/2) A D^(−1/2), the similarity B = (I − αQ)⁻¹ / c, whose entries sum to 1, is
    applied by iteration and never built. From Ncut's indicator plus 0.2, W [N, k] is updated by
    W ← W ⊙ (P + W Wᵀ R) ⊘ (R + W Wᵀ P) with P = k B W and R = diag(Σ_j W_ij²) W, and scaled to
    spectral norm 1. The labels are its row argmax. A directed graph is taken as A + Aᵀ, and the
    links of components too small to show in Ncut's eigenvectors are left out.

    Args:
        num_clusters: The number k of clusters.
        alpha: α in (0, 1); larger values let longer walks count.
        max_iter: The most updates. It stops once ten of them relabel under 0.1% of the nodes.
        seed: Fixes the Ncut start.
        device: Where the linear algebra runs; `"auto"` is CUDA where there is one.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> NMFR(2).fit_predict(KarateClub()[0]).bincount().sort().values
        tensor([15, 19])
    """

    def __init__(
        self,
        num_clusters: int,
        *,
        alpha: float = 0.8,
        max_iter: int = 300,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.num_clusters = num_clusters
        self.alpha = alpha
        self.max_iter = max_iter
        self.seed = seed
        self.device = device

    @torch.no_grad()
    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        k, seed = check_cluster_count(self.num_clusters, graph.num_nodes), check_seed(self.seed)
        if not 0 < self.alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, not {self.alpha!r}")
        max_iter = check_positive(self.max_iter, "max_iter")
        matrix = graph.undirected.to(resolve_device(self.device))
        embedding = spectral_embedding(matrix, k, "auto", seed)
        start, placed = cluster_directions(embedding, k, seed), embedding.any(1)
        # A walk never leaves a small component, which would draw a whole column to itself.
        q = Propagator.symmetric(matrix).matrix()
        q = q.with_weight(q.values(torch.float32) * placed.index_select(0, q.col))
        factor = factorize(q, start, k, self.alpha, max_iter)
        return labels_of_scores(factor / factor.amax(1, keepdim=True), fill=True)[0]


def factorize(q: Csr, start: Tensor, k: int, alpha: float, max_iter: int) -> Tensor:
    """W [N, k] from the labels `start`."""
    factor = torch.full((len(start), k), 0.2, dtype=torch.float32, device=start.device)
    factor = _unit_norm(factor.scatter_(1, start.unsqueeze(1), 1.2))
    ones = torch.ones_like(factor[:, :1])
    scale = k / solve_walk(q, alpha, ones, ones, _COLD).sum()
    walked, labels = factor, start
    for step in range(1, max_iter + 1):
        walked = solve_walk(q, alpha, factor, walked, _WARM if step > 1 else _COLD)
        pull = (walked * scale).clamp_(min=0)
        push = factor * factor.square().sum(1, keepdim=True)
        above = torch.addmm(pull, factor, factor.T @ push)
        below = torch.addmm(push, factor, factor.T @ pull)
        factor = _unit_norm(above.div_(below).mul_(factor).clamp_(min=_FLOOR))
        if step % _CHECK_EVERY == 0:
            before, labels = labels, factor.argmax(1)
            if step >= _MIN_UPDATES and (labels != before).sum() < 1e-3 * len(labels):
                break
    return factor


def solve_walk(q: Csr, alpha: float, right: Tensor, guess: Tensor, shrink: float) -> Tensor:
    """(I − αQ)⁻¹ `right` by Chebyshev's semi-iteration, for Q's spectrum in [−1, 1]."""
    steps = math.ceil(math.acosh(1 / shrink) / math.acosh(1 / alpha))
    previous, current, weight = guess, torch.add(right, spmm(q, guess), alpha=alpha), 2.0
    for _ in range(steps - 1):
        weight = 1 / (1 - alpha**2 * weight / 4)
        plain = spmm(q, current).mul_(alpha).add_(right)
        previous, current = current, plain.lerp_(previous, 1 - weight)
    return current


def _unit_norm(factor: Tensor) -> Tensor:
    return factor.mul_(torch.linalg.eigvalsh((factor.T @ factor).double())[-1].rsqrt())
