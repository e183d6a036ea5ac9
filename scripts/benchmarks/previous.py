"""A warm start after 2% of the links have changed: the ids that stay, the time and the quality.

python scripts/benchmarks/previous.py [NAME ...] [--folder FOLDER of .npz graphs] [--days 1]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import torch
from harness import SHARED_DATA, Table, lfr, seconds
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from neuromap_pyg.clustering import MapEquationSearch, Neuromap, StructureWarning
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.metrics import ami

CHANGED = 0.02
NAMES = ["lfr", "com_dblp_clare", "dblp_prone", "reuters_knn10", "cora", "pubmed", "photo"]


def next_day(data: Data, seed: int) -> Data:
    """With some of the edges replaced by as many between random nodes."""
    generator = torch.Generator().manual_seed(seed)
    edges = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    count = round(CHANGED * edges.size(1))
    kept = edges[:, torch.randperm(edges.size(1), generator=generator)[count:]]
    added = torch.randint(data.num_nodes, (2, count), generator=generator)
    edge_index = to_undirected(torch.cat([kept, added], 1))
    return Data(x=data.x, edge_index=edge_index, num_nodes=data.num_nodes)


def compare(model: Neuromap | MapEquationSearch, data: Data, y: torch.Tensor, days: int) -> list:
    labels, stayed = model.fit_predict(data), []
    for day in range(days):
        data, previous = next_day(data, day), labels
        labels = model.fit_predict(data, previous=previous)
        stayed.append(float((labels == previous).float().mean()))
    bits = model.codelength_
    fresh = model.fit_predict(data)
    return [
        f"{min(stayed):.1%}",
        " / ".join(f"{ami(y[y >= 0], found[y >= 0]):.3f}" for found in (labels, fresh)),
        f"{bits / model.codelength_ - 1:+.1%}",
        partial(model.fit, data, previous=previous),
        partial(model.fit, data),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--folder", type=Path, default=SHARED_DATA / "wide")
    parser.add_argument("--days", type=int, default=1, help="ids are those of the worst day")
    options = parser.parse_args()
    warnings.simplefilter("ignore", StructureWarning)
    table = Table("Graph", "Method", "Ids that stay", "AMI, warm / fresh", "Bits", "Time")
    for name in options.names:
        given = lfr(100_000) if name == "lfr" else read_graph(options.folder / f"{name}.npz")
        data = Data(x=given.x, edge_index=to_undirected(given.edge_index), num_nodes=len(given.y))
        for model in [Neuromap()] + [MapEquationSearch()] * (data.x is None):
            *scores, warm, fresh = compare(model, data, given.y, options.days)
            warm_time, fresh_time = seconds(warm, fresh, min_rounds=2, budget=0.5)
            table.row(name, type(model).__name__, *scores, f"{warm_time / fresh_time:.2f}")


if __name__ == "__main__":
    main()
