"""Normalised cut by spectral clustering."""

import math

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from neuromap_pyg._graph.checks import check_seed
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.solvers.subspace import leading_eigenpairs
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator
from neuromap_pyg.clustering.base import (
    Clusterer,
    check_cluster_count,
    linked_adjacency,
    resolve_device,
)
from neuromap_pyg.clustering.kmeans import kmeans

REGULARIZATION = 0.3


class Ncut(Clusterer):
    """Normalised cut (`Shi and Malik, 2000 <https://doi.org/10.1109/34.868688>`__).

    As in Ng, Jordan and Weiss (2001): k-means on the first k eigenvectors of
    I − (D + τ)^(−1/2) A (D + τ)^(−1/2), with rows of length 1. A directed graph is taken as A + Aᵀ.

    Args:
        num_clusters: The number k of clusters.
        regularization: τ as a multiple of the mean degree (Qin, Rohe, 2013). With τ = 0 every
            small component takes an eigenvector, so `"auto"` is 0.3 on a graph that has small
            components or more than k, and otherwise 0, the plain normalised cut.
        seed: Fixes the eigensolver's start and k-means.
        device: Where the linear algebra runs; `"auto"` is CUDA where there is one.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> Ncut(2).fit_predict(KarateClub()[0]).bincount().sort().values
        tensor([15, 19])
    """

    def __init__(
        self,
        num_clusters: int,
        *,
        regularization: float | str = "auto",
        seed: int = 0,
        device: str | torch.device = "auto",
    ) -> None:
        self.num_clusters = num_clusters
        self.regularization = regularization
        self.seed = seed
        self.device = device

    def _cluster(self, graph: Graph, x: Tensor | None) -> Tensor:
        k, seed = check_cluster_count(self.num_clusters, graph.num_nodes), check_seed(self.seed)
        matrix = graph.undirected.to(resolve_device(self.device))
        return cluster_directions(spectral_embedding(matrix, k, self.regularization, seed), k, seed)


@torch.no_grad()
def spectral_embedding(matrix: Csr, count: int, regularization: float | str, seed: int) -> Tensor:
    """Eigenvectors [N, count], exactly zero on the components that none of them lives on."""
    _, found = connected_components(linked_adjacency(matrix), connection="strong")
    degree = matrix.row_sums().cpu().numpy()
    if regularization == "auto":
        volumes = np.bincount(found, degree)
        volumes = volumes[volumes > 0]
        sizeable = len(volumes) <= count and (volumes >= volumes.sum() / (10 * count)).all()
        regularization = 0.0 if sizeable else REGULARIZATION
    if isinstance(regularization, str) or not 0 <= regularization < math.inf:
        raise ValueError(
            f'regularization must be "auto" or a non-negative number, not {regularization!r}'
        )
    normalized = Propagator.symmetric(matrix, added_degree=regularization * float(degree.mean()))
    _, vectors = leading_eigenpairs(normalized.matrix(), count, seed)
    # What the solver leaves on the other components is noise, which scaling would blow up.
    mass = np.bincount(found, vectors.square().sum(1).cpu().numpy())
    return vectors * torch.from_numpy(mass[found] > 1e-3).to(vectors.device).unsqueeze(1)


def cluster_directions(embedding: Tensor, k: int, seed: int) -> Tensor:
    """k-means on the rows scaled to length 1. Zero rows say nothing, so they shape no centre."""
    length = embedding.norm(dim=1, keepdim=True)
    placed = length.flatten() > 0
    directions = embedding / torch.where(length > 0, length, 1)
    if not k <= int(placed.sum()) < len(placed):
        return kmeans(directions, k, seed=seed).labels
    found = kmeans(directions[placed], k, seed=seed)
    labels = found.centers.norm(dim=1).argmin().repeat(len(placed))
    labels[placed] = found.labels
    return labels
