"""The classical baselines beside their fastest peers, at one size and at ten times that size.

    python scripts/benchmarks/baselines.py [NUM_NODES [METHOD ...]]

Our times run from `edge_index` to labels; a peer gets its own graph type ready-made.
"""

import random
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import igraph
import networkit
import numpy as np
import scipy.sparse
import torch
from harness import Table, duration
from sklearn.cluster import KMeans, spectral_clustering
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_mutual_info_score as ami
from sknetwork.embedding import GSVD
from torch_geometric.data import Data
from torch_geometric.nn import SSGConv
from torch_geometric.utils import to_torch_csr_tensor

from neuromap_pyg.clustering import NMFR, EmbeddingKMeans, LabelPropagation, Leiden, Louvain, Ncut
from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.datasets import planted_graph

K = 20
Job = Callable[[], Any]


def jobs(data: Data) -> dict[str, tuple[Job, str, Job | None]]:
    size, (row, col) = data.num_nodes, data.edge_index.numpy()
    matrix = scipy.sparse.csr_matrix((np.ones(len(row)), (row, col)), (size, size))
    in_torch = to_torch_csr_tensor(data.edge_index, size=size)
    once = row < col
    in_igraph = igraph.Graph(size, np.column_stack([row[once], col[once]]))
    in_networkit = networkit.GraphFromCoo((row[once], col[once]), n=size)

    def ours(method: Any) -> Job:
        return partial(method.fit_predict, data)

    def by_networkit(method: Any, **options: Any) -> Job:
        return lambda: method(in_networkit, **options).run().getPartition().getVector()

    def by_scikit_learn(points: np.ndarray) -> np.ndarray:
        return KMeans(K, n_init=10, random_state=0).fit_predict(points)

    def ssgc() -> np.ndarray:
        layer = SSGConv(data.num_features, 1, alpha=0.05, K=16)
        layer.lin = torch.nn.Identity()
        smoothed = layer(data.x, in_torch)
        return by_scikit_learn(TruncatedSVD(2 * K, random_state=0).fit_transform(smoothed.numpy()))

    return {
        "Louvain": (ours(Louvain()), "NetworKit PLM", by_networkit(networkit.community.PLM)),
        "Leiden": (
            ours(Leiden()),
            "igraph, 3 iterations",
            lambda: in_igraph.community_leiden("modularity", n_iterations=3).membership,
        ),
        "LabelPropagation": (
            ours(LabelPropagation()),
            "NetworKit PLP",
            by_networkit(networkit.community.PLP),
        ),
        "Ncut": (
            ours(Ncut(K)),
            "scikit-learn, LOBPCG",
            lambda: spectral_clustering(
                matrix, n_clusters=K, eigen_solver="lobpcg", eigen_tol=1e-3, random_state=0
            ),
        ),
        "NMFR": (ours(NMFR(K)), "none", None),
        "SVD": (
            ours(EmbeddingKMeans(K, "svd")),
            "scikit-network, scikit-learn",
            lambda: by_scikit_learn(GSVD(K).fit_transform(matrix)),
        ),
        "SSGC": (ours(EmbeddingKMeans(K, "ssgc")), "PyG, scikit-learn", ssgc),
        "k-means": (
            lambda: kmeans(data.x, K).labels,
            "scikit-learn",
            lambda: by_scikit_learn(data.x.numpy()),
        ),
    }


def measure(job: Job, data: Data) -> tuple[float, str]:
    """The best time of the runs that fit in half a second, and the AMI."""
    times: list[float] = []
    while sum(times) < 0.5:
        start = time.perf_counter()
        labels = job()
        times.append(time.perf_counter() - start)
    return min(times), f"{ami(data.y, np.asarray(labels)):.2f}"


def main() -> None:
    random.seed(0)
    smaller, chosen = int(sys.argv[1]) if sys.argv[1:] else 10_000, sys.argv[2:]
    for job, _, _ in jobs(planted_graph(500, 3500, K, 64)).values():
        job()
    table = Table("Method", "Nodes", "Time", "Peer", "Peer's time", "Faster", "AMI, ours / peer's")
    for size in (smaller, 10 * smaller):
        data = planted_graph(size, 7 * size, K, 64)
        for name, (job, peer_name, peer) in jobs(data).items():
            if chosen and name not in chosen:
                continue
            seconds, score = measure(job, data)
            cells = ["", "", score]
            if peer is not None:
                other, other_score = measure(peer, data)
                cells = [duration(other), f"{other / seconds:.1f}×", f"{score} / {other_score}"]
            table.row(name, f"{size:,}", duration(seconds), peer_name, *cells)


if __name__ == "__main__":
    main()
