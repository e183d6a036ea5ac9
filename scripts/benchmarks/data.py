"""Time the generators, the metrics and `read_graph` beside their peers.

Usage: python scripts/benchmarks/data.py [lfr] [original] [metrics] [read]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from harness import SHARED_DATA, Table, duration, seconds
from torch_geometric.data import Data

from neuromap_pyg import metrics
from neuromap_pyg.datasets import lfr_graph, planted_graph, read_graph


def networkit_lfr(networkit: ModuleType, num_nodes: int) -> None:
    networkit.setNumberOfThreads(torch.get_num_threads())
    networkit.setSeed(0, True)
    generator = networkit.generators.LFRGenerator(num_nodes)
    generator.generatePowerlawDegreeSequence(20, 50, -2)
    generator.generatePowerlawCommunitySizeSequence(20, 100, -1)
    generator.setMu(0.3)
    generator.run()


def lfr() -> None:
    import networkit

    table = Table("Nodes", "`lfr_graph`", "Directed", "NetworKit", "Speed-up")
    for num_nodes in (100_000, 1_000_000):
        ours = partial(lfr_graph, num_nodes, 20, 50, 0.3, min_community=20, max_community=100)
        times = seconds(ours, partial(ours, directed=True), min_rounds=2)
        start = time.perf_counter()
        networkit_lfr(networkit, num_nodes)  # once: it needs no warm-up, and is slow
        times.append(time.perf_counter() - start)
        table.row(f"{num_nodes:,}", *map(duration, times), f"{times[2] / times[0]:.1f}×")


def describe(data: Data) -> list[float]:
    import networkx

    source, target = data.edge_index
    first, second = data.get("memberships", data.y[:, None])[data.edge_index]
    shared = ((first[:, :, None] == second[:, None]) & (first[:, :, None] >= 0)).flatten(1).any(1)
    degree, graph = target.bincount().double(), networkx.Graph(data.edge_index.T.tolist())
    mixing = target.bincount((~shared).double()) / degree
    values = degree.mean(), degree.std(), source.bincount().double().std(), first.max() + 1
    values += (~shared).double().mean(), mixing.std()
    return [*map(float, values), networkx.transitivity(graph)]


def original() -> None:
    """Statistics beside those of the original generator's files, with parameters read off them."""
    table = Table(
        *("Graph", "Generator", "Mean degree", "SD in-degree", "SD out-degree", "Communities"),
        *("Mixing", "SD of nodes' mixing", "Transitivity"),
    )
    for name, mu, options in [
        ("undirected_n1000_mu0.3", 0.3, {}),
        ("undirected_n10000_mu0.3", 0.3, {}),
        ("directed_n1000", 0.1, {"directed": True, "size_exponent": 3}),
        ("overlapping_n150_mu0.1", 0.1, {"num_overlapping": 30}),
        ("overlapping_n150_mu0.3", 0.3, {"num_overlapping": 30}),
    ]:
        folder = SHARED_DATA / "lfr" / name
        data = read_graph(folder / "network.dat", labels=folder / "community.dat")
        members = data.get("memberships", data.y)
        low, high = map(int, members[members >= 0].bincount().aminmax())
        degrees = data.num_edges / data.num_nodes, int(data.edge_index[1].bincount().max())
        generate = partial(lfr_graph, data.num_nodes, *degrees, mu, min_community=low)
        ours = [describe(generate(max_community=high, seed=s, **options)) for s in range(5)]
        for generator, values in [("original", describe(data)), ("ours", np.mean(ours, 0))]:
            table.row(name, generator, *(f"{value:.3g}" for value in values))


def scores() -> None:
    from scipy.optimize import linear_sum_assignment
    from sklearn import metrics as sklearn
    from sknetwork.clustering import get_modularity
    from torch_geometric.utils import to_scipy_sparse_matrix

    def matched(y: np.ndarray, labels: np.ndarray) -> float:
        counts = sklearn.cluster.contingency_matrix(y, labels)
        return counts[linear_sum_assignment(counts, maximize=True)].sum() / len(y)

    table = Table("Nodes", "Clusters", "Score", "Ours", "Peer", "Speed-up")
    for num_nodes, num_clusters in [(100_000, 500), (1_000_000, 5000)]:
        data = planted_graph(num_nodes, 5 * num_nodes, num_clusters)
        y, rng = data.y.numpy(), np.random.default_rng(0)
        labels = np.where(rng.random(num_nodes) < 0.3, rng.permutation(y), y)
        adjacency = to_scipy_sparse_matrix(data.edge_index, num_nodes=num_nodes).tocsr()
        for name, ours, peer, first, peer_first in [
            ("AMI", metrics.ami, sklearn.adjusted_mutual_info_score, y, y),
            ("NMI", metrics.nmi, sklearn.normalized_mutual_info_score, y, y),
            ("ARI", metrics.ari, sklearn.adjusted_rand_score, y, y),
            ("Accuracy", metrics.accuracy, matched, y, y),
            ("Modularity", metrics.modularity, get_modularity, data, adjacency),
        ]:
            jobs = [partial(ours, first, labels), partial(peer, peer_first, labels)]
            too_slow = name == "AMI" and num_nodes > 100_000  # minutes in scikit-learn
            times = seconds(*jobs[: 2 - too_slow], budget=0.3, min_rounds=1)
            rest = (
                ["not run", ""] if too_slow else [duration(times[1]), f"{times[1] / times[0]:.1f}×"]
            )
            table.row(f"{num_nodes:,}", f"{num_clusters:,}", name, duration(times[0]), *rest)


def write_edge_lists(folder: Path, num_rows: int) -> list[tuple[str, Path, dict[str, object]]]:
    import pandas as pd

    num_nodes, rng = num_rows // 10, np.random.default_rng(0)
    arcs = planted_graph(num_nodes, num_rows, 47, directed=True).edge_index.numpy().T
    both_ways = planted_graph(num_nodes, num_rows // 2, 47).edge_index.numpy().T
    once = planted_graph(num_nodes, num_rows, 47).edge_index.numpy().T
    once = rng.permutation(once[once[:, 0] < once[:, 1]])
    names = np.array([f"user{index:x}" for index in range(num_nodes)], object)
    files = []
    for index, (title, ends, weighted, separator, suffix) in enumerate([
        ("Integer ids, directed", arcs, False, "\t", ".txt"),
        ("Each edge both ways", both_ways, False, "\t", ".txt"),
        ("Each edge once, shuffled, weights", once, True, ",", ".csv"),
        ("Gzip", arcs, False, " ", ".txt.gz"),
        ("18-digit ids", rng.integers(10**17, 10**18, num_nodes)[arcs], False, ",", ".csv"),
        ("Text names, weights", names[once], True, ",", ".csv"),
    ]):  # fmt: skip
        frame, path = pd.DataFrame(ends, columns=["source", "target"]), folder / f"{index}{suffix}"
        if weighted:
            frame["weight"] = rng.integers(1, 1000, len(frame)) / 100
        packing = {"method": "gzip", "compresslevel": 1} if suffix.endswith("gz") else None
        frame.to_csv(path, sep=separator, index=False, compression=packing)
        files.append((title, path, {"sep": separator}))
    return files


def read() -> None:
    import pandas as pd

    table = Table("Rows", "File", "`read_graph`", "`pandas.read_csv`", "Ratio")
    for num_rows in (500_000, 5_000_000):
        with tempfile.TemporaryDirectory() as folder:
            for title, path, options in write_edge_lists(Path(folder), num_rows):
                jobs = partial(read_graph, path), partial(pd.read_csv, path, **options)
                ours, peer = seconds(*jobs, min_rounds=2)
                table.row(
                    f"{num_rows:,}", title, duration(ours), duration(peer), f"{ours / peer:.2f}"
                )


if __name__ == "__main__":
    parts = {"lfr": lfr, "original": original, "metrics": scores, "read": read}
    for part in sys.argv[1:] or parts:
        parts[part]()
