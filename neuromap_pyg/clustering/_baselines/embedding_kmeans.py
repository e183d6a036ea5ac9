"""k-means on an embedding of the nodes."""

from functools import partial

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive, check_seed
from neuromap_pyg._graph.features import times, to_dense, to_features, transposed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.solvers.subspace import (
    random_block,
    randomized_svd_basis,
    subspace_iteration,
)
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse, inverse_root
from neuromap_pyg.clustering._baselines.ncut import (
    REGULARIZATION,
    cluster_directions,
    spectral_embedding,
)
from neuromap_pyg.clustering.base import Clusterer, check_cluster_count, resolve_device

EMBEDDINGS = ("auto", "spectral", "svd", "ssgc")
_SSGC_ALPHA = 0.05
# Wider features are smoothed only along the directions that power iteration finds.
_MAX_DIRECT_WIDTH, _POWER_STEPS, _OVERSAMPLING = 512, 4, 16


class EmbeddingKMeans(Clusterer):
    """k-means on an embedding whose rows are scaled to length 1.

    - `"spectral"`: the leading eigenvectors of (D + τ)^(−1/2) A (D + τ)^(−1/2), with τ 0.3 of the
      mean degree (`Qin and Rohe, 2013 <https://arxiv.org/abs/1309.4111>`__). A directed graph is
      taken as A + Aᵀ.
    - `"svd"`: the leading left and right singular vectors of that matrix, with out- and in-degrees,
      side by side and times their singular values (after Rohe, Qin, Yu, 2016). It keeps direction.
    - `"ssgc"`: U √Σ from the SVD of αX + (1 − α)/K Σ_{k=1..K} T^k X, where T is A + I
      normalised symmetrically and α is 0.05 (`Zhu and Koniusz, 2021
      <https://openreview.net/forum?id=CYO5T-YjWZV>`__). It takes A + Aᵀ too, and needs features.

    Args:
        num_clusters: The number k of clusters.
        embedding: One of the above; `"auto"` is `"ssgc"` where there are features, and otherwise
            `"spectral"`.
        dim: The number of vectors; by default k, and for `"ssgc"` 2k and at least 16.
        steps: SSGC's K.
        seed: Fixes the solver's start and k-means.
        device: Where the linear algebra runs; `"auto"` is CUDA where there is one.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> EmbeddingKMeans(2, "spectral").fit_predict(KarateClub()[0]).bincount().sort().values
        tensor([16, 18])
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
            links = graph.with_unit_weights().undirected
            points = ssgc_embedding(links, x, dim or max(2 * k, 16), steps, seed)
        return cluster_directions(points, k, seed)


def svd_embedding(graph: Graph, dim: int, seed: int) -> Tensor:
    """[U Σ, V Σ]: [N, 2 dim]."""
    degrees = torch.stack([graph.outgoing.row_sums(), graph.incoming.row_sums()])
    out_scale, in_scale = inverse_root(degrees + REGULARIZATION * degrees.mean()).float()
    forward = Propagator(graph.outgoing, out_scale, in_scale)
    backward = Propagator(graph.incoming, in_scale, out_scale)
    squares, vectors = subspace_iteration(
        lambda block: backward(forward(block)), graph.num_nodes, dim, 0.0, seed, graph.device
    )
    return torch.cat([forward(vectors), vectors * squares.clamp(min=0).sqrt()], 1)


def ssgc_embedding(matrix: Csr, x: Tensor, dim: int, steps: int, seed: int) -> Tensor:
    """U √Σ of the smoothed features: at most [N, dim]."""
    features = to_features(x.to(matrix.device))
    coefficients = [_SSGC_ALPHA] + [(1 - _SSGC_ALPHA) / steps] * steps
    smooth = partial(diffuse, Propagator.symmetric(matrix, loop=1), coefficients=coefficients)
    width = dim + _OVERSAMPLING
    if x.size(1) <= max(_MAX_DIRECT_WIDTH, width):
        smoothed = smooth(to_dense(features))
    else:
        basis = randomized_svd_basis(
            lambda basis: smooth(times(features, basis)),
            lambda rows: times(transposed(features), smooth(rows)),
            random_block(x.size(1), width, seed).to(matrix.device),
            _POWER_STEPS,
        )
        smoothed = smooth(times(features, basis))
    gram = (smoothed.T @ smoothed).double()
    if not gram.isfinite().all():
        raise ValueError("x must be finite, but holds NaN, infinity or overflowing values")
    squares, vectors = torch.linalg.eigh(gram)
    squares = squares.clamp(min=1e-6 * squares[-1] + 1e-60)
    return smoothed @ (vectors * squares**-0.25)[:, -dim:].float()
