"""How well Neuromap's memberships find overlapping communities.

python scripts/benchmarks/overlap.py [--seeds 5]
"""

import argparse

import numpy as np
import torch
from harness import SHARED_DATA, Table

from neuromap_pyg.clustering import Infomap, Neuromap
from neuromap_pyg.datasets import lfr_graph, read_graph
from neuromap_pyg.metrics import overlapping_nmi


def overlap(seeds: int) -> None:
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    overlap(parser.parse_args().seeds)
