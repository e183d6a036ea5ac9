"""Cluster a graph with a GraphSAGE that only ever sees mini-batches of it.

    python examples/mini_batch_clustering.py

It samples with `NeighborLoader` where pyg-lib or torch-sparse is installed, and else with
`RandomNodeLoader`, which suits small graphs only. The planted clusters serve the final score alone.
"""

import argparse
from collections.abc import Iterable
from itertools import chain, islice, repeat

import torch
from torch import Tensor
from torch_geometric import typing
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader, RandomNodeLoader
from torch_geometric.nn import GraphSAGE

from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.metrics import ami
from neuromap_pyg.nn import AssignmentHead, MapEquationLoss


class Model(torch.nn.Module):
    def __init__(self, in_channels: int, max_clusters: int, channels: int = 64) -> None:
        super().__init__()
        self.gnn = GraphSAGE(in_channels, channels, num_layers=2)
        self.head = AssignmentHead(channels, max_clusters)

    def forward(self, batch: Data) -> tuple[Tensor, Tensor]:
        """The logits of the batch's nodes, and their ids in the whole graph."""
        # A `NeighborLoader` puts its seed nodes first. The others lack some or all neighbours.
        seeds = slice(batch.get("batch_size"))
        return self.head(self.gnn(batch.x, batch.edge_index)[seeds]), batch.n_id[seeds]


def train(model: Model, codelength: MapEquationLoss, loader: Iterable[Data], steps: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    batches = chain.from_iterable(repeat(loader))
    for step, batch in enumerate(islice(batches, steps), start=1):
        logits, n_id = model(batch)
        loss = codelength(logits, n_id=n_id)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: {loss.item():.3f} bits", flush=True)


@torch.no_grad()
def predict(model: Model, batches: Iterable[Data]) -> tuple[Tensor, Tensor]:
    """The clusters of the batches' nodes, and their ids."""
    logits, n_id = zip(*map(model.eval(), batches), strict=True)
    return torch.cat(logits).argmax(1), torch.cat(n_id)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--edges", type=int, default=150_000)
    parser.add_argument("--clusters", type=int, default=16)
    parser.add_argument("--features", type=int, default=32)
    parser.add_argument("--steps", type=int, default=300)
    args = parser.parse_args()

    torch.manual_seed(0)
    data = planted_graph(args.nodes, args.edges, args.clusters, args.features)
    # Sampling adds noise, and at the default Markov time of 1 one cluster codes noise best.
    codelength = MapEquationLoss(data, from_logits=True, markov_time=0.7)

    if typing.WITH_PYG_LIB or typing.WITH_TORCH_SPARSE:
        # Undirected and sorted by source, so flipped it is sorted by target: no copy is sorted.
        data.edge_index = data.edge_index.flip(0)
        loader = NeighborLoader(data, [15, 5], batch_size=1024, shuffle=True, is_sorted=True)
        test_batches = islice(loader, 20)
    else:
        data.n_id = torch.arange(data.num_nodes)
        loader = RandomNodeLoader(data, num_parts=4, shuffle=True)
        test_batches = [data]

    model = Model(data.num_features, max_clusters=2 * args.clusters)
    train(model, codelength, loader, args.steps)
    labels, n_id = predict(model, test_batches)
    print(f"{type(loader).__name__}: {len(labels.unique())} clusters among {len(n_id):,} nodes")
    print(f"AMI: {ami(data.y[n_id], labels):.3f}")


if __name__ == "__main__":
    main()
