"""Centrality, similarity and lifting, from `edge_index` to result.

    python scripts/benchmarks/transforms.py [peers] [spectra] [proteins] [scaling] [--root FOLDER]
    python scripts/benchmarks/transforms.py --device cuda

`peers` and `proteins` need scikit-network, igraph and NetworKit; conversions count for everyone.
"""

import argparse
import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from harness import Table, available, duration, enron, lfr, seconds
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import ArpackNoConvergence, eigs
from torch_geometric.data import Data

from neuromap_pyg import functional as F
from neuromap_pyg import transforms as T
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.neighborhoods.common_neighbors import common_neighbors
from neuromap_pyg._kernels.runtime.backend import use_backend

Job = Callable[[Data], Any]

TRANSFORMS: dict[str, Job] = {
    "PageRank": T.AddPageRank(),
    "HITS": T.AddHITS(),
    "Eigenvector": T.AddCentrality("eigenvector"),
    "Degree": T.AddCentrality("degree"),
    "Jaccard": T.AddEdgeSimilarity(),
    "Filter by Jaccard": T.FilterEdgesBySimilarity("jaccard", 0.1),
    "Add top 5 by Jaccard": T.AddSimilarEdges(top_k=5),
    "Lifting": T.CentralityLifting(),
}


def heavy_tailed(num_nodes: int, num_edges: int, device: str = "cpu") -> Data:
    """Undirected and sorted; degrees follow a power law with exponent 3, and ids are shuffled."""
    generator = torch.Generator(device).manual_seed(0)
    draws = torch.rand(2, num_edges, generator=generator, device=device, dtype=torch.float64)
    ids = torch.randperm(num_nodes, generator=generator, device=device)
    u, v = ids[(draws**2 * num_nodes).long()]
    u[:num_nodes] = ids  # scikit-network's PageRank differs where a node has no link
    keys = torch.cat([u << 32 | v, v << 32 | u])[(u != v).repeat(2)].unique()
    return Data(edge_index=torch.stack([keys >> 32, keys & 0xFFFFFFFF]), num_nodes=num_nodes)


def as_scipy(data: Data) -> csr_matrix:
    row, col = data.edge_index.numpy()
    return csr_matrix((np.ones(len(row)), (row, col)), shape=(data.num_nodes, data.num_nodes))


def as_igraph(data: Data) -> Any:
    import igraph

    return igraph.Graph(data.num_nodes, list(zip(*data.edge_index.tolist(), strict=True)), True)


def sknetwork_pagerank(matrix: csr_matrix, solver: str, tolerance: float) -> np.ndarray:
    from sknetwork.ranking import PageRank

    return PageRank(solver=solver, n_iter=1000, tol=tolerance).fit_predict(matrix)


def best_pagerank(data: Data) -> Callable[[csr_matrix], np.ndarray]:
    """scikit-network's fastest solver, at the loosest tolerance that gives an L1 error of 1e-6."""
    matrix, solvers = as_scipy(data), []
    exact = F.pagerank(data.edge_index, torch.ones(data.num_edges).double(), data.num_nodes).numpy()
    for solver in "piteration", "bicgstab":
        for tolerance in np.logspace(-6, -10, 9):
            if abs(sknetwork_pagerank(matrix, solver, tolerance) - exact).sum() <= 1e-6:
                solvers.append(partial(sknetwork_pagerank, solver=solver, tolerance=tolerance))
                break
    times = seconds(*(partial(solver, matrix) for solver in solvers), budget=0, min_rounds=1)
    return solvers[int(np.argmin(times))]


def sknetwork_hits(data: Data) -> Any:
    from sknetwork.ranking import HITS

    return HITS().fit(as_scipy(data))


def networkit_jaccard(data: Data) -> np.ndarray:
    import networkit

    row, col = data.edge_index.numpy()
    once = row < col
    graph = networkit.Graph(data.num_nodes, edgesIndexed=True)
    graph.addEdges((row[once], col[once]))
    shared = np.array(networkit.sparsification.TriangleEdgeScore(graph).run().scores())
    degree = np.bincount(row)
    return shared / (degree[row[once]] + degree[col[once]] - shared)


def pagerank_and_dijkstra(solve: Callable[[csr_matrix], np.ndarray], data: Data) -> np.ndarray:
    matrix = as_scipy(data)
    centers = np.argsort(-solve(matrix))[: data.num_nodes // 20 + 1]
    return dijkstra(matrix, indices=centers, min_only=True)


def compare_with_peers() -> None:
    large = lfr(170_000)
    shuffled = Data(edge_index=large.edge_index[:, torch.randperm(large.num_edges)])
    shuffled.num_nodes = large.num_nodes
    graphs = [
        ("LFR 3,000", lfr(3000)),
        ("email-Enron", enron()),
        ("LFR 170,000", large),
        ("LFR 170,000, edges shuffled", shuffled),
        ("power law 170,000", heavy_tailed(170_000, 1_250_000)),
    ]
    table = Table("Graph", "Work", "Ours", "Peer", "Peer / ours")
    for name, data in available(graphs):
        solve = best_pagerank(data)
        peers: dict[str, Job] = {
            "PageRank": lambda data, solve=solve: solve(as_scipy(data)),
            "HITS": sknetwork_hits,
            "Jaccard": networkit_jaccard,
            "Lifting": partial(pagerank_and_dijkstra, solve),
        }
        for work, peer in peers.items():
            ours, theirs = seconds(partial(TRANSFORMS[work], data), partial(peer, data), budget=0.2)
            table.row(name, work, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def compare_with_eigs() -> None:
    """Directed graphs, and those with a tiny spectral gap."""
    ring, ids = torch.arange(300), torch.arange(100**2).view(100, 100)
    chord = torch.stack([torch.cat([ring, ring[:1]]), torch.cat([ring.roll(-1), ring[150:151]])])
    grid = torch.cat([torch.stack([part[:-1], part[1:]]).flatten(1) for part in (ids, ids.T)], 1)
    power_law = heavy_tailed(170_000, 1_250_000)
    kept = torch.rand(power_law.num_edges, generator=torch.Generator().manual_seed(0)) < 0.5
    cases = [
        ("ring of 300 with a chord", "Eigenvector", Data(edge_index=chord, num_nodes=300)),
        ("100 × 100 grid", "HITS", Data(edge_index=grid, num_nodes=100**2)),
        ("LFR 3,000", "Eigenvector", lfr(3000, directed=True)),
        ("LFR 170,000", "Eigenvector", lfr(170_000, directed=True)),
        ("power law 170,000", "Eigenvector", power_law.edge_subgraph(kept)),
    ]

    def peer(work: str, data: Data) -> None:
        matrix = as_scipy(data)
        with suppress(ArpackNoConvergence):  # as on the ring, where its time to give up counts
            eigs(matrix.T @ matrix if work == "HITS" else matrix.T.tocsr(), 1, which="LR")

    table = Table("Directed graph", "Work", "Ours", "`eigs`", "`eigs` / ours")
    for name, work, data in cases:
        ours, theirs = seconds(partial(TRANSFORMS[work], data), partial(peer, work, data), budget=0)
        table.row(name, work, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def igraph_jaccard(data: Data) -> list[float]:
    import igraph

    edges = list(zip(*data.edge_index.tolist(), strict=True))
    graph = igraph.Graph(data.num_nodes, edges, True)
    return graph.similarity_jaccard(pairs=edges, mode="out", loops=False)


def igraph_hits(data: Data) -> np.ndarray:
    graph = as_igraph(data)
    scores = np.array([graph.hub_score(), graph.authority_score()]).T
    return scores / scores.sum(0)


def igraph_filter(data: Data) -> np.ndarray:
    return data.edge_index.numpy()[:, np.array(igraph_jaccard(data)) >= 0.1]


def igraph_top_pairs(data: Data) -> np.ndarray:
    scores = np.array(as_igraph(data).similarity_jaccard(mode="out", loops=False))
    edges = data.edge_index.numpy()
    scores[edges[0], edges[1]] = 0
    np.fill_diagonal(scores, 0)
    picked = np.zeros(scores.shape, bool)
    np.put_along_axis(picked, np.argsort(-scores, stable=True)[:, :5], True, 1)
    return np.hstack([edges, np.nonzero((picked | picked.T) & (scores > 0))])


def igraph_lifting(data: Data) -> np.ndarray:
    """Without `cover`, and without a rule for ties."""
    graph = as_igraph(data)
    centers = np.sort(np.argsort(graph.pagerank())[::-1][: (data.num_nodes - 1) // 20 + 1])
    distance = np.array(graph.distances(centers.tolist(), mode="in"))
    member = distance.argsort(0, stable=True).argsort(0) < 2
    member[:, centers] = np.eye(len(centers), dtype=bool)
    member &= np.isfinite(distance)
    data.hyperedge_index = torch.from_numpy(np.array(member.T.nonzero()))
    return member @ data.x.numpy()


def as_transform(job: Job) -> Job:
    def transform(data: Data) -> Data:
        data = copy.copy(data)
        data.result = torch.from_numpy(np.asarray(job(data)))
        return data

    return transform


def compare_on_proteins(root: str) -> None:
    import warnings

    from torch_geometric.datasets import TUDataset

    warnings.simplefilter("ignore", RuntimeWarning)  # igraph's, about undirected graphs
    graphs = list(TUDataset(root, "PROTEINS"))
    peers: dict[str, Job] = {
        "PageRank": lambda data: as_igraph(data).pagerank(),
        "HITS": igraph_hits,
        "Eigenvector": lambda data: as_igraph(data).eigenvector_centrality(),
        "Degree": lambda data: as_igraph(data).degree(),
        "Jaccard": igraph_jaccard,
        "Filter by Jaccard": igraph_filter,
        "Add top 5 by Jaccard": igraph_top_pairs,
        "Lifting": igraph_lifting,
    }
    table = Table("PROTEINS, one call per graph", "Ours", "igraph", "igraph / ours")
    for work, peer in peers.items():
        jobs = TRANSFORMS[work], as_transform(peer)
        ours, theirs = seconds(*(lambda job=job: all(map(job, graphs)) for job in jobs), budget=0.5)
        table.row(work, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def time_sizes(graphs: dict[str, Data], skip: str) -> None:
    table = Table("Work", *graphs)
    for work, job in TRANSFORMS.items():
        cells = [
            "not run"
            if work == skip and data.num_nodes > 10**6
            else duration(seconds(partial(job, data), budget=0.1, min_rounds=1)[0])
            for data in graphs.values()
        ]
        table.row(work, *cells)


def time_growth() -> None:
    sizes = 30_000, 300_000
    families = [[lfr(size) for size in sizes], [heavy_tailed(size, 7 * size) for size in sizes]]
    table = Table(
        "Work", "LFR 30,000", "300,000", "Growth", "Power law 30,000", "300,000", "Growth"
    )
    for work, job in TRANSFORMS.items():
        cells = []
        for graphs in families:
            # One after the other: in turns, the large graph would push the small out of the cache.
            small, large = (seconds(partial(job, data), budget=0.3)[0] for data in graphs)
            cells += [duration(small), duration(large), f"{large / small:.1f}×"]
        table.row(work, *cells)


def on_device(device: str) -> None:
    graphs = {
        "ogbn-arxiv's size": heavy_tailed(169_343, 1_158_000, device),
        "ogbn-products' size": heavy_tailed(2_449_029, 61_859_140, device),
    }
    table = Table("Common neighbours of every edge", "Triton", "torch", "torch / Triton")
    for name, data in graphs.items():
        matrix = to_graph(data.edge_index, None, data.num_nodes).outgoing

        def count(backend: Any, matrix: Any = matrix, pairs: Any = data.edge_index) -> torch.Tensor:
            with use_backend(backend):
                return common_neighbors(matrix, pairs)

        if not torch.equal(count("triton"), count("torch")):
            raise SystemExit("the Triton and torch forms disagree")
        ours, plain = seconds(partial(count, "triton"), partial(count, "torch"), min_rounds=1)
        table.row(name, duration(ours), duration(plain), f"{plain / ours:.1f}×")
    time_sizes(graphs, skip="Add top 5 by Jaccard")  # 2e10 two-hop paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "spectra", "proteins", "scaling"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--root", default="data/tu", help="where TUDataset keeps PROTEINS")
    options = parser.parse_args()
    if options.device != "cpu":
        return on_device(options.device)
    if "peers" in options.parts:
        compare_with_peers()
    if "spectra" in options.parts:
        compare_with_eigs()
    if "proteins" in options.parts:
        compare_on_proteins(options.root)
    if "scaling" in options.parts:
        time_growth()


if __name__ == "__main__":
    main()
