"""Classify nodes from five labels a class, with and without the codelength in the loss.

    python examples/few_labels.py                 # a generated graph
    python examples/few_labels.py --dataset cora  # downloads it

No validation labels are used: both models train for a fixed number of epochs.
"""

import argparse

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from neuromap_pyg.datasets import load_graph, planted_graph
from neuromap_pyg.nn import MapEquationLoss


def train(data: Data, labelled: Tensor, epochs: int, codelength_weight: float) -> Tensor:
    """Each node's predicted class, from the classes of the nodes `labelled` alone."""
    torch.manual_seed(0)
    classes = data.y[labelled]
    model = GCN(data.num_features, 32, 2, int(classes.max()) + 1, dropout=0.5, cached=True)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    # A short Markov time keeps the codelength from merging classes.
    codelength = MapEquationLoss(data, from_logits=True, markov_time=0.5)

    for epoch in range(epochs):
        logits = model(data.x, data.edge_index)
        loss = cross_entropy(logits[labelled], classes)
        if codelength_weight and epoch >= epochs // 2:  # the labels go first
            # The same logits, with a gradient that cannot favour a class on all nodes at once.
            mean = logits.mean(0)
            loss = loss + codelength_weight * codelength(logits - mean + mean.detach())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return model.eval()(data.x, data.edge_index).argmax(1)


def draw_labelled(y: Tensor, per_class: int) -> Tensor:
    order = torch.randperm(len(y), generator=torch.Generator().manual_seed(0))
    return torch.cat([order[y[order] == label][:per_class] for label in y.unique()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dataset", help="a public graph with word counts, such as cora")
    parser.add_argument("--epochs", type=int, default=200)
    args = parser.parse_args()

    if args.dataset:
        data = load_graph(args.dataset, undirected=True)
        data.x = normalize(data.x, p=1)
    else:
        data = planted_graph(2000, 6000, num_clusters=6, num_features=64, mixing=0.2, signal=1)
    labelled = draw_labelled(data.y, per_class=5)
    is_test = torch.ones(data.num_nodes, dtype=torch.bool).index_fill(0, labelled, False)

    for name, weight in [("GCN", 0.0), ("GCN and codelength", 0.3)]:
        is_right = train(data, labelled, args.epochs, weight) == data.y
        print(f"{name}: {is_right[is_test].float().mean():.1%}")


if __name__ == "__main__":
    main()
