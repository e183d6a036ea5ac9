"""Pooling batches of 128 small graphs, forward and backward, beside PyG's dense MinCut."""

import argparse

import torch
from harness import Table, duration, seconds
from torch_geometric.loader import DataLoader
from torch_geometric.nn import dense_mincut_pool
from torch_geometric.utils import to_dense_adj, to_dense_batch

from neuromap_pyg.datasets import load_dataset
from neuromap_pyg.nn import CommunityPooling, MapEquationPooling

CHANNELS, CLUSTERS, BATCH_SIZE = 64, 16, 128


def time_dataset(dataset, device):
    torch.manual_seed(0)
    loader = DataLoader(dataset, BATCH_SIZE, shuffle=True, drop_last=True)
    batches = [batch.to(device) for batch in loader]
    for batch in batches:
        batch.h = torch.randn(batch.num_nodes, CHANNELS, device=device, requires_grad=True)
        batch.logits = torch.randn(batch.num_nodes, CLUSTERS, device=device, requires_grad=True)
    pool = MapEquationPooling(from_logits=True)
    learner = CommunityPooling(CHANNELS, CLUSTERS).to(device)

    def ours(b):
        return pool(b.h, b.logits, b.edge_index, batch=b.batch)

    def mincut(b):
        (x, mask), (s, _) = to_dense_batch(b.h, b.batch), to_dense_batch(b.logits, b.batch)
        return dense_mincut_pool(x, to_dense_adj(b.edge_index, b.batch), s, mask)

    def learned(b):
        out = learner(b.h, b.edge_index, batch=b.batch)
        return out.x, out.edge_weight, out.loss

    def epoch(layer):
        for batch in batches:
            total = sum(part.sum() for part in layer(batch))
            torch.autograd.grad(total, [batch.h, batch.logits], allow_unused=True)

    times = seconds(lambda: epoch(ours), lambda: epoch(mincut), lambda: epoch(learned))
    return [time / len(batches) for time in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", default="data", help="holds tu/ and ogb/")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    table = Table("Data set", "MapEquationPooling", "Dense MinCut", "Speed-up", "CommunityPooling")
    for name in "tu/PROTEINS", "tu/IMDB-BINARY", "tu/MUTAG", "ogbg-molbace":
        ours, peer, learned = time_dataset(load_dataset(name, options.root), options.device)
        ratio = f"{peer / ours:.1f}×"
        table.row(name.split("/")[-1], duration(ours), duration(peer), ratio, duration(learned))


if __name__ == "__main__":
    main()
