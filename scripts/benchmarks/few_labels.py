"""What the codelength adds to a GCN that has five labels a class, on each graph of a folder.

python scripts/benchmarks/few_labels.py [FOLDER of .npz graphs]
"""

import argparse
import copy
from pathlib import Path

import torch
from harness import SHARED_DATA, Table
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, dropout, normalize
from torch_geometric.data import Data
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_undirected

from neuromap_pyg._graph.features import times, to_features
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.nn import MapEquationLoss

LABELS_PER_CLASS, CHANNELS, HALF_OF_EPOCHS, WEIGHT = 5, 32, 100, 0.3
FIRST_SEED = 100  # the recipe was chosen with lower ones


class Task:
    """A graph as the GCN of examples/few_labels.py reads it, but with sparse products for speed."""

    def __init__(self, data: Data) -> None:
        self.y, size = data.y, data.num_nodes
        x = data.x.to_dense().float()
        self.num_features = x.size(1)
        self.x = to_features(x if (x < 0).any() else normalize(x, p=1).to_sparse_csr())
        edge_index = to_undirected(data.edge_index)
        (source, target), weight = gcn_norm(edge_index, num_nodes=size)
        self.operator = Csr.from_entries(target, source, weight, (size, size))
        self.loss = MapEquationLoss(edge_index, None, size, from_logits=True, markov_time=0.5)
        ends = self.y[edge_index]
        is_within = (ends[0] == ends[1])[(ends >= 0).all(0)]
        self.homophily = f"{is_within.float().mean():.0%}" if len(is_within) else "–"

    def codelength(self, logits: Tensor) -> Tensor:
        mean = logits.mean(0)
        return self.loss(logits - mean + mean.detach())


class Run:
    """A GCN and its optimizer, on one draw of labelled nodes."""

    def __init__(self, task: Task) -> None:
        y = task.y
        order = torch.randperm(len(y))
        classes = y[y >= 0].unique()
        self.labelled = torch.cat([order[y[order] == c][:LABELS_PER_CLASS] for c in classes])
        shapes = (task.num_features, CHANNELS), (CHANNELS, int(y.max()) + 1)
        self.weights = [nn.Parameter(nn.init.xavier_uniform_(torch.empty(s))) for s in shapes]
        self.biases = [nn.Parameter(torch.zeros(width)) for _, width in shapes]
        parameters = self.weights + self.biases
        self.optimizer = torch.optim.Adam(parameters, 0.01, weight_decay=5e-4, fused=True)

    def logits(self, task: Task, training: bool) -> Tensor:
        x = spmm(task.operator, times(task.x, self.weights[0]), symmetric=True) + self.biases[0]
        x = dropout(x.relu(), 0.5, training)
        return spmm(task.operator, x @ self.weights[1], symmetric=True) + self.biases[1]

    def trained(self, task: Task, with_codelength: bool) -> "Run":
        """A copy, half of the epochs later."""
        run = copy.deepcopy(self)
        for _ in range(HALF_OF_EPOCHS):
            logits = run.logits(task, training=True)
            loss = cross_entropy(logits[run.labelled], task.y[run.labelled])
            if with_codelength:
                loss = loss + WEIGHT * task.codelength(logits)
            run.optimizer.zero_grad()
            loss.backward()
            run.optimizer.step()
        return run

    def accuracy(self, task: Task) -> float:
        is_test = (task.y >= 0).index_fill(0, self.labelled, False)
        is_right = self.logits(task, training=False).argmax(1) == task.y
        return 100 * float(is_right[is_test].float().mean())


def accuracies(task: Task, seed: int) -> list[float]:
    """Of the labels alone, and with the codelength in the second half of training."""
    torch.manual_seed(seed)
    halfway = Run(task).trained(task, with_codelength=False)
    return [halfway.trained(task, choice).accuracy(task) for choice in (False, True)]


def mean_and_error(gains: Tensor) -> str:
    return f"{gains.mean():+.1f} ± {gains.std() / len(gains) ** 0.5:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=SHARED_DATA / "wide")
    table = Table("Graph", "Links within classes", "GCN", "Gain")
    torch.set_flush_denormal(True)  # weight decay leaves many, and they are slow
    for path in sorted(parser.parse_args().folder.glob("*.npz")):
        data = read_graph(path)
        if data.x is None or data.num_edges == 0:
            continue
        task, draws = Task(data), 10 if data.num_nodes < 2000 else 4
        alone, both = torch.tensor([accuracies(task, FIRST_SEED + draw) for draw in range(draws)]).T
        gain = mean_and_error(both - alone)
        table.row(path.stem, task.homophily, f"{alone.mean():.1f}", gain)


if __name__ == "__main__":
    main()
