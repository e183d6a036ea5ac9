"""Accuracy with five labels a class: Neuromap, a GCN and label propagation on the same draws.

python scripts/benchmarks/known.py [NAME ...] [--folder FOLDER of .npz graphs] [--draws 3]
"""

import argparse
import warnings
from pathlib import Path

import torch
from few_labels import LABELS_PER_CLASS, Run, Task
from harness import SHARED_DATA, Table
from torch import Tensor
from torch.nn.functional import normalize, one_hot
from torch_geometric.data import Data
from torch_geometric.nn.models import LabelPropagation
from torch_geometric.utils import to_undirected

from neuromap_pyg import Neuromap
from neuromap_pyg._graph.features import to_features
from neuromap_pyg.clustering import StructureWarning
from neuromap_pyg.datasets import read_graph

FIRST_SEED = 100  # the design was chosen with lower ones
WITH_FEATURES = (
    "cora citeseer acm dblp uai texas starmap_bz5 "
    "cora_ml citeseer_full pubmed photo cs blogcatalog facebook_pages wisconsin dlpfc_151510"
)
LINKS_ALONE = "email_eu news_5cl1 usps_knn10 football eurosis news_3cl1 reuters_knn10 patent"


def drawn(y: Tensor, seed: int) -> Tensor:
    """`y` at five random nodes of each class, and -1 elsewhere."""
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(seed))
    nodes = torch.cat([order[y[order] == c][:LABELS_PER_CLASS] for c in y[y >= 0].unique()])
    return torch.full_like(y, -1).index_put_((nodes,), y[nodes])


def accuracy(y: Tensor, known: Tensor, labels: Tensor) -> float:
    """On the other nodes. One in a new cluster counts as wrong."""
    return 100 * float((labels == y)[(y >= 0) & (known < 0)].float().mean())


def gcn(data: Data, draws: list[Tensor]) -> float:
    """At the better scaling of the features. Without any, each node has a learned embedding."""
    x = torch.eye(data.num_nodes).to_sparse_csr() if data.x is None else data.x
    task = Task(Data(x=x, edge_index=data.edge_index, y=data.y, num_nodes=data.num_nodes))
    scalings = [task.x]
    if data.x is not None:
        x = x.to_dense().float()
        is_signed = bool((x < 0).any())
        scalings.append(to_features(normalize(x) if is_signed else normalize(x).to_sparse_csr()))

    def score(known: Tensor) -> float:
        run = Run(task)
        run.labelled = (known >= 0).nonzero().flatten()
        return run.trained(task, False).trained(task, False).accuracy(task)

    means = []
    for task.x in scalings:
        torch.manual_seed(0)
        means.append(sum(map(score, draws)) / len(draws))
    return max(means)


def label_propagation(data: Data, draws: list[Tensor]) -> float:
    """PyG's, with 50 steps, at the better of two rates."""
    edge_index = to_undirected(data.edge_index)

    def score(known: Tensor, alpha: float) -> float:
        seeds = one_hot(known + 1)[:, 1:].float()
        labels = LabelPropagation(50, alpha)(seeds, edge_index).argmax(1)
        return accuracy(data.y, known, labels)

    return max(sum(score(known, alpha) for known in draws) for alpha in (0.9, 0.99)) / len(draws)


def neuromap(data: Data, draws: list[Tensor], count: int | None) -> float:
    inputs = data.clone()
    del inputs.y
    found = [Neuromap(count).fit_predict(inputs, known=known) for known in draws]
    return sum(accuracy(data.y, *pair) for pair in zip(draws, found, strict=True)) / len(draws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=f"{WITH_FEATURES} {LINKS_ALONE}".split())
    parser.add_argument("--folder", type=Path, default=SHARED_DATA / "wide")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore", StructureWarning)
    torch.set_flush_denormal(True)  # weight decay leaves many, and they are slow
    table = Table("Graph", "GCN", "Label propagation", "Neuromap, count given", "Neuromap")
    for name in options.names:
        data = read_graph(options.folder / f"{name}.npz")
        draws = [drawn(data.y, FIRST_SEED + draw) for draw in range(options.draws)]
        count = len(data.y[data.y >= 0].unique())
        scores = [gcn(data, draws), label_propagation(data, draws)]
        scores += [neuromap(data, draws, count), neuromap(data, draws, None)]
        table.row(name, *(f"{score:.1f}" for score in scores))


if __name__ == "__main__":
    main()
