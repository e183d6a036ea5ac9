"""What limits on the clusters' size cost in bits, against meeting them without looking at bits.

python scripts/benchmarks/sizes.py [NAME ...] [--folder FOLDER of .npz graphs]
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import SHARED_DATA, Table, seconds
from scipy.sparse.csgraph import reverse_cuthill_mckee
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import to_scipy_sparse_matrix, to_undirected

from neuromap_pyg.clustering import MapEquationSearch
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.functional import codelength, compute_flow

NAMES = ["cora", "email_eu", "usps_knn10", "com_dblp_clare"]
LIMITS = [(20, None), (None, 20), (20, 50), (48, 52)]


def in_runs(data: Data, labels: Tensor, least: int, most: int) -> Tensor:
    """The nodes in a row, cluster by cluster and neighbours close, cut at borders that fit."""
    matrix = to_scipy_sparse_matrix(data.edge_index, num_nodes=data.num_nodes).tocsr()
    place = reverse_cuthill_mckee(matrix, symmetric_mode=True).argsort()
    mean_place = np.bincount(labels, place) / np.bincount(labels)
    order = np.lexsort([place, labels, mean_place[labels]])
    is_border = np.diff(labels.numpy()[order], prepend=-1) != 0
    runs, run, size = torch.empty_like(labels), 0, 0
    for node, starts_cluster in zip(order.tolist(), is_border.tolist(), strict=True):
        if size == most or (starts_cluster and size >= least):
            run, size = run + 1, 0
        runs[node], size = run, size + 1
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--folder", type=Path, default=SHARED_DATA / "wide")
    options = parser.parse_args()
    table = Table("Graph", "Limits", "Sizes", "Bits", "Bits, cut in runs", "Time")
    for name in options.names:
        given = read_graph(options.folder / f"{name}.npz")
        data = Data(edge_index=to_undirected(given.edge_index), num_nodes=given.num_nodes)
        free, flow = MapEquationSearch().fit(data), compute_flow(data).double()
        for least, most in LIMITS:
            model = MapEquationSearch(min_cluster_size=least, max_cluster_size=most)
            times = seconds(partial(model.fit, data), partial(free.fit, data), budget=0)
            sizes = model.labels_.bincount()
            runs = in_runs(data, free.labels_, least or 1, most or data.num_nodes)
            bits = model.codelength_, float(codelength(flow, runs))
            table.row(
                name,
                f"{least or ''}–{most or ''}",
                f"{sizes.min()}–{sizes.max()}",
                *(f"{value / free.codelength_ - 1:+.1%}" for value in bits),
                f"{times[0] / times[1]:.1f}",
            )


if __name__ == "__main__":
    main()
