"""k-means on an embedding of the nodes."""

from functools import partial

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.solvers.subspace import subspace_iteration
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.clustering._baselines.ncut import (
    REGULARIZATION,
    cluster_directions,
    spectral_embedding,
)
from neuromap_pyg.clustering.base import (
    Clusterer,
    check_cluster_count,
    check_positive,
    check_seed,
    resolve_device,
)

EMBEDDINGS = ("auto", "spectral", "svd", "ssgc")
_SSGC_ALPHA = 0.05
# Wider features are smoothed only along the directions that power iteration finds.
_MAX_DIRECT_WIDTH, _POWER_STEPS, _OVERSAMPLING = 512, 4, 16


class EmbeddingKMeans(Clusterer):
    """k-means on an embedding whose rows are scaled to length 1.

    - `"spectral"`: the leading eigenvectors of (D + τ)^(−1/2) A (D + τ)^(−1/2), with τ 0.3 of the
      mean degree (Qin, Rohe, 2013). A directed graph is taken as A + Aᵀ.
    - `"svd"`: the leading left and right singular vectors of that matrix, with out- and in-degrees,
      side by side and times their singular values (after Rohe, Qin, Yu, 2016). It keeps direction.
    - `"ssgc"`: U √Σ from the SVD of αX + (1 − α)/K Σ_{k=1..K} T^k X, where T is A + I
      normalised symmetrically and α is 0.05 (Zhu, Koniusz, 2021). A directed graph is taken as
      A + Aᵀ. It needs features.

    Args:
        num_clusters: k.
        embedding: One of the above; `"auto"` is `"ssgc"` where there are features, and otherwise
            `"spectral"`.
        dim: The number of vectors; by default k, and for `"ssgc"` 2k and at least 16.
        steps: SSGC's K.
        seed: Fixes the solver's start and k-means.
        device: Where the linear algebra runs; `"auto"` is CUDA where there is one.
    """

    def __init__(
        self,
        num_clusters: int,
        embedding: str = "auto",
        *,
        dim: int | None = None,
        steps: int = 16,
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.num_clusters = num_clusters
        self.embedding = embedding
        self.dim = dim
        self.steps = steps
        self.seed = seed
        self.device = device

    @torch.no_grad()
    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        k, seed = check_cluster_count(self.num_clusters, graph.num_nodes), check_seed(self.seed)
        if self.embedding not in EMBEDDINGS:
            raise ValueError(f"embedding must be one of {EMBEDDINGS}, not {self.embedding!r}")
        dim = None if self.dim is None else check_positive(self.dim, "dim")
        graph = graph.to(resolve_device(self.device))
        if self.embedding == "svd":
            points = svd_embedding(graph, dim or k, seed)
        elif self.embedding == "spectral" or (self.embedding == "auto" and x is None):
            points = spectral_embedding(graph.undirected, dim or k, REGULARIZATION, seed)
        elif x is None:
            raise ValueError('the "ssgc" embedding needs node features; use "spectral" or "svd"')
        else:
            steps = check_positive(self.steps, "steps")
            points = ssgc_embedding(graph.undirected, x, dim or max(2 * k, 16), steps, seed)
        return cluster_directions(points, k, seed)


def svd_embedding(graph: Graph, dim: int, seed: int) -> Tensor:
    """[U Σ, V Σ]: [N, 2 dim]."""
    outgoing, incoming = graph.outgoing, graph.incoming
    degrees = torch.stack([outgoing.row_sums(), incoming.row_sums()]).unsqueeze(2)
    degrees = degrees + REGULARIZATION * degrees.mean()
    left, right = torch.where(degrees > 0, degrees.rsqrt(), 0).float()

    def forward(block: Tensor) -> Tensor:
        return spmm(outgoing, block * right).mul_(left)

    def backward(block: Tensor) -> Tensor:
        return spmm(incoming, block * left).mul_(right)

    squares, vectors = subspace_iteration(
        lambda block: backward(forward(block)), graph.num_nodes, dim, 0.0, seed, graph.device
    )
    return torch.cat([forward(vectors), vectors * squares.clamp(min=0).sqrt()], 1)


def ssgc_embedding(matrix: Csr, x: Tensor, dim: int, steps: int, seed: int) -> Tensor:
    """U √Σ of the smoothed features: at most [N, dim]."""
    x = x.detach().to(matrix.device, torch.float32)
    scale = (matrix.row_sums() + 1).rsqrt().float().unsqueeze(1)

    def smooth(block: Tensor) -> Tensor:
        total = block * _SSGC_ALPHA
        for _ in range(steps):
            block = block * scale
            block = spmm(matrix, block).add_(block).mul_(scale)
            total.add_(block, alpha=(1 - _SSGC_ALPHA) / steps)
        return total

    width = dim + _OVERSAMPLING
    if x.size(1) <= max(_MAX_DIRECT_WIDTH, width):
        smoothed = smooth(x.to_dense())
    else:
        # Word counts are mostly zeros, and the products below then cost next to nothing.
        if x.layout != torch.strided or x.count_nonzero() < x.numel() // 20:
            entries = x.to_sparse_coo().coalesce()
            row, col = entries.indices()
            rows = Csr.from_entries(row, col, entries.values(), (x.size(0), x.size(1)))
            project, gather = partial(spmm, rows), partial(spmm, rows.transposed)
        else:
            project, gather = partial(torch.mm, x), partial(torch.mm, x.T)
        basis = torch.randn(x.size(1), width, generator=torch.Generator().manual_seed(seed))
        smoothed = smooth(project(basis.to(x.device)))
        for _ in range(_POWER_STEPS):
            basis = torch.linalg.qr(gather(smooth(smoothed))).Q
            smoothed = smooth(project(basis))
    gram = (smoothed.T @ smoothed).double()
    if not gram.isfinite().all():
        raise ValueError("x must be finite, but holds NaN, infinity or overflowing values")
    squares, vectors = torch.linalg.eigh(gram)
    squares = squares.clamp(min=1e-6 * squares[-1] + 1e-60)
    return smoothed @ (vectors * squares**-0.25)[:, -dim:].float()
