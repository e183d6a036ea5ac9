"""MapEquationSearch beside Infomap: one trial and one thread each.

    python scripts/benchmarks/search.py [real] [lfr] [million] [hierarchy] [seeds]

Both start from the links in memory and build their own graph and flow. The second ratio leaves
out the building of Infomap's network, but not of ours. Times are CPU time, and Infomap scores
both two-level partitions.
"""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import infomap
import numpy as np
import torch
from harness import SHARED_DATA, Table, duration, lfr
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_single_graph
from neuromap_pyg.clustering import Infomap, MapEquationSearch
from neuromap_pyg.clustering._baselines.infomap import link_table
from neuromap_pyg.datasets import load_graph, read_graph

DATA_SETS = {
    "cora": "planetoid",
    "citeseer": "planetoid",
    "cora_ml": "citation-full",
    "photo": "amazon",
    "cs": "coauthor",
    "ogbl-ddi": "ogb",
}
FILES = [
    "email-eu-core/email-Eu-core.txt.gz",
    "polblogs/polblogs.gml",
    "polblogs/polblogs.net",
    "konect/opsahl-usairport/out.opsahl-usairport",
    "facebook-ego/facebook_combined.txt",
    "power-grid/power.mtx",
    "ca-grqc/ca-GrQc.txt",
    "wiki-vote/Wiki-Vote.txt",
    "lfr/undirected_n10000_mu0.3/network.dat",
    "pubmed-graph/edges.csv",
    "ca-condmat/CA-CondMat.txt",
    "email-enron/email-Enron.txt.gz",
]


def real_graphs() -> Iterator[tuple[str, Data]]:
    if not SHARED_DATA.is_dir():
        return
    with tempfile.TemporaryDirectory() as root:
        for name, folder in DATA_SETS.items():
            copy = Path(root, folder)
            if not copy.exists():
                shutil.copytree(SHARED_DATA / folder, copy)
                for path in [copy, *copy.rglob("*")]:
                    path.chmod(0o755)
            yield name, load_graph(name, root, download=False)
    for file in FILES:
        yield file.split("/")[-2], read_graph(SHARED_DATA / file)


def run_infomap(
    data: Data, labels: torch.Tensor | None = None, **options: Any
) -> tuple[float, float, float]:
    """Its codelength, and its seconds to build and to run; given `labels`, it only scores them."""
    graph = to_single_graph(data)
    links, network = link_table(graph), infomap.Network()
    start = time.process_time()
    network.add_links(links)
    building = time.process_time() - start
    linked = np.unique(links[:, :2]).astype(int)
    partition = None
    if labels is not None:
        partition = dict(zip(linked.tolist(), (labels[linked] + 1).tolist(), strict=True))
    model = "undirected" if graph.is_symmetric else "directed"
    settings = infomap.Options(flow_model=model, no_infomap=labels is not None, **options)
    start = time.process_time()
    result = infomap.run(network, options=settings, initial_partition=partition)
    return result.codelength, building, time.process_time() - start


def compare(graphs: Iterator[tuple[str, Data]], seeds: int, hierarchy: bool = False) -> None:
    table = Table(
        "Graph",
        "Nodes",
        "Infomap",
        "Search",
        "Faster",
        "Than its `run`",
        "Codelength",
        "Worst seed",
    )
    for name, data in graphs:
        MapEquationSearch().fit(data if data.num_nodes < 50_000 else lfr(2000))
        ours, theirs, runs, excess = [], [], [], []
        for seed in range(seeds):
            start = time.process_time()
            method = MapEquationSearch(hierarchy=hierarchy, seed=seed).fit(data)
            ours.append(time.process_time() - start)
            bits, building, seconds = run_infomap(data, two_level=not hierarchy, seed=seed + 1)
            theirs.append(building + seconds)
            runs.append(seconds)
            found = method.codelength_
            if not hierarchy:
                found = run_infomap(data, method.labels_, two_level=True)[0]
            excess.append(found / bits - 1)
        slow, fast = statistics.median(theirs), statistics.median(ours)
        directed = "" if to_single_graph(data).is_symmetric else ", directed"
        table.row(
            name + directed,
            f"{data.num_nodes:,}",
            duration(slow),
            duration(fast),
            f"{slow / fast:.1f}×",
            f"{statistics.median(runs) / fast:.1f}×",
            f"{statistics.mean(excess):+.2%}",
            f"{max(excess):+.2%}",
        )


def worst_seeds() -> None:
    """The search's longest codelength over 100 seeds, beside Infomap's shortest of ten trials."""
    graphs = {name: data for name, data in real_graphs() if name in ("photo", "email-eu-core")}
    for seed in range(4):
        nearest = kneighbors_graph(make_blobs(1500, 20, centers=5, random_state=seed)[0], 15)
        graphs[f"blobs {seed}"] = (nearest + nearest.T).sign()
        graphs[f"blobs {seed}, directed"] = nearest
    table = Table("Graph", "Worst of 100 seeds")
    for name, data in graphs.items():
        worst = max(MapEquationSearch(seed=seed).fit(data).codelength_ for seed in range(100))
        table.row(name, f"{worst / Infomap(trials=10).fit(data).codelength_ - 1:+.2%}")


def main() -> None:
    torch.set_num_threads(1)
    parts = sys.argv[1:] or ["real", "lfr"]
    if "real" in parts:
        compare(real_graphs(), seeds=5)
    if "lfr" in parts:
        cases = [(size, directed) for size in (10_000, 100_000) for directed in (False, True)]
        compare((("LFR", lfr(size, directed=directed)) for size, directed in cases), seeds=1)
    if "million" in parts:
        compare(iter([("LFR", lfr(1_000_000))]), seeds=1)
    if "hierarchy" in parts:
        compare(real_graphs(), seeds=1, hierarchy=True)
    if "seeds" in parts:
        worst_seeds()


if __name__ == "__main__":
    main()
