"""Classify nodes with a U-Net: down through two levels of modules, and up again with skips.

python examples/graph_unet.py                  # a generated graph with weak features
python examples/graph_unet.py --dataset cora
"""

import argparse

import torch
import torch.nn.functional as F
from torch_geometric.nn import GCNConv
from torch_geometric.transforms import RandomNodeSplit

from neuromap_pyg.datasets import load_graph, planted_graph
from neuromap_pyg.nn import HierarchyPooling
from neuromap_pyg.transforms import AddCommunityHierarchy


class UNet(torch.nn.Module):
    def __init__(self, in_channels, num_classes, num_levels, channels=32):
        super().__init__()
        self.first, self.last = GCNConv(in_channels, channels), GCNConv(channels, num_classes)
        self.down = torch.nn.ModuleList(GCNConv(channels, channels) for _ in range(num_levels))
        self.up = torch.nn.ModuleList(torch.nn.Linear(channels, channels) for _ in self.down)
        self.pool = HierarchyPooling("mean")

    def forward(self, data):
        x = self.first(data.x, data.edge_index).relu()
        way_down = []
        for level, conv in enumerate(self.down):
            coarse = self.pool(x, data, level)
            way_down.append((x, coarse))
            x = conv(coarse.x, coarse.edge_index, coarse.edge_weight).relu()
        for linear, (skip, coarse) in zip(self.up, reversed(way_down), strict=True):
            x = skip + coarse.unpool(linear(x))
        return self.last(F.dropout(x, 0.5, self.training), data.edge_index)


def accuracy(logits, data, mask):
    return float((logits[mask].argmax(1) == data.y[mask]).float().mean())


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help="such as cora; by default a generated graph")
    parser.add_argument("--root", default="data", help="where it is, or is downloaded to")
    parser.add_argument("--levels", type=int, default=2, help="with 0, the model is a plain GCN")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(arguments)
    torch.manual_seed(0)

    if options.dataset:
        data = load_graph(options.dataset, options.root, undirected=True)
    else:
        data = planted_graph(2000, 8000, 8, 16, mixing=0.1, signal=0.5)
    if "train_mask" not in data:
        data = RandomNodeSplit("test_rest", num_train_per_class=10, num_val=200)(data)
    data = AddCommunityHierarchy(max(options.levels, 1))(data).to(options.device)

    model = UNet(data.num_features, int(data.y.max()) + 1, options.levels).to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best_valid, test = -1.0, None
    for _ in range(options.epochs):
        loss = F.cross_entropy(model.train()(data)[data.train_mask], data.y[data.train_mask])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        with torch.no_grad():
            logits = model.eval()(data)
        valid = accuracy(logits, data, data.val_mask)
        if valid > best_valid:
            best_valid, test = valid, accuracy(logits, data, data.test_mask)
    print(f"accuracy: {best_valid:.3f} on validation nodes, {test:.3f} on test nodes")
    return test


if __name__ == "__main__":
    main()
