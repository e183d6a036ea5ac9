"""The quality of Neuromap's default: its ablation, and overlapping communities.

python scripts/benchmarks/neuromap_quality.py ablation|overlap [--root DATA_ROOT]
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import torch
from harness import SHARED_DATA, Table
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._graph.features import to_features
from neuromap_pyg.clustering import Infomap, Neuromap
from neuromap_pyg.clustering._neuromap import candidates
from neuromap_pyg.clustering._neuromap.embedding.rows import recentered, smooth
from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.datasets import lfr_graph, load_graph, read_graph
from neuromap_pyg.metrics import ami, nmi, overlapping_nmi

DATA_SETS = {
    "cora": "Cora",
    "citeseer": "CiteSeer",
    "cora_ml": "Cora-ML",
    "photo": "Photo",
    "cs": "CS",
}


def variants(data: Data, seed: int) -> Iterator[tuple[str, str, Tensor]]:
    """Whether the count is known, the variant, and its labels."""
    count, graph = int(data.y.max()) + 1, to_graph(data)
    model = Neuromap(count, seed=seed, device="cpu", progress=False).fit(data)
    embedding, x = model.predictor_.embedding, to_features(data.x)
    reduced, rows = embedding.reduction(x), embedding(graph, x)
    unsmoothed = embedding.projection(reduced)
    unweighted = smooth(graph, normalize(reduced - reduced.mean(0)))
    unweighted = recentered(unweighted, unweighted.mean(0))

    def fit(fixed_rows: Tensor, count: int | None = None, **options: object) -> Tensor:
        with (
            patch.object(candidates, "fit_embedding", return_value=(embedding, fixed_rows)),
            patch.object(candidates, "_MAX_COMPARED_LINKS", 0),  # no falling back on the links
        ):
            return Neuromap(count, seed=seed, device="cpu", **options).fit_predict(data)

    yield "known", "**Default**", model.labels_
    yield "known", "k-means alone, best of ten", kmeans(rows, count, seed=seed).labels
    yield "known", "No weighting by link correlation", fit(unweighted, count)
    yield "known", "No smoothing", fit(unsmoothed, count)
    default = Neuromap(seed=seed, device="cpu", progress=False)
    yield "unknown", "**Default**", default.fit_predict(data)
    yield "unknown", "The starting k-means alone", kmeans(rows, 64, seed=seed, restarts=1).labels
    yield "unknown", "`markov_time=1`", fit(rows, markov_time=1)
    with patch("neuromap_pyg.clustering._neuromap.head._BASE_SHARPNESS", 20.0):
        yield "unknown", "A sharp head, β = 20 + ln K", fit(rows)
    yield "unknown", "`refine=True`", fit(rows, refine=True)


def ablation(root: str, seeds: int) -> None:
    """Mean AMI × 100, with the mean number of clusters where it is not given."""
    scores: dict[tuple[str, str], dict[str, list[tuple[float, ...]]]] = defaultdict(dict)
    for name in DATA_SETS:
        data = load_graph(name, root)
        data.x = data.x.to_sparse() if data.x.count_nonzero() < data.x.numel() / 10 else data.x
        for seed in range(seeds):
            for known, variant, labels in variants(data, seed):
                score = 100 * ami(data.y, labels), 100 * nmi(data.y, labels), int(labels.max()) + 1
                scores[known, variant].setdefault(name, []).append(score)
    table = Table("Classes", "Variant", *DATA_SETS.values())
    for (known, variant), by_name in scores.items():
        means = [np.mean(values, 0) for values in by_name.values()]
        spreads = [np.std(values, 0)[0] for values in by_name.values()]
        cells = [
            f"{mean[0]:.1f}"
            + (f" ± {spread:.1f}" if "Default" in variant else "")
            + (f" ({mean[2]:.0f})" if known == "unknown" else "")
            for mean, spread in zip(means, spreads, strict=True)
        ]
        table.row(known, variant, *cells)
        if (known, variant) == ("known", "**Default**"):
            table.row(known, "Default, as NMI", *(f"{mean[1]:.1f}" for mean in means))


def overlap(root: str, seeds: int) -> None:
    """Mean overlapping NMI."""
    graphs = {}
    for folder in sorted((SHARED_DATA / "lfr").glob("overlapping_*")):
        data = read_graph(folder / "network.dat")
        lines = map(str.split, (folder / "community.dat").read_text().splitlines())
        members = {node: [*map(int, ids), -1][:2] for node, *ids in lines}
        data.memberships = torch.tensor([members[node] for node in data.node_names])
        graphs[f"Original generator, 150 nodes, μ = {folder.name[-3:]}"] = data
    for mixing in (0.1, 0.3):
        graphs[f"`lfr_graph`, 1,000 nodes, μ = {mixing}"] = lfr_graph(
            1000, 14, 63, mixing, num_overlapping=200
        )
    table = Table(
        "A fifth of the nodes in two communities", "Infomap", "`labels_`", "`memberships()`"
    )
    for name, data in graphs.items():
        scores = np.zeros(3)
        for seed in range(seeds):
            model = Neuromap(seed=seed, device="cpu").fit(data)
            covers = Infomap(seed=seed).fit_predict(data), model.labels_, model.memberships()
            scores += [overlapping_nmi(data.memberships, cover) / seeds for cover in covers]
        table.row(name, *(f"{score:.3f}" for score in scores))


if __name__ == "__main__":
    subjects = {"ablation": ablation, "overlap": overlap}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", choices=subjects)
    parser.add_argument("--root", default="data", help="the folder that holds planetoid/")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for subject in arguments.subjects:
        subjects[subject](arguments.root, arguments.seeds)
