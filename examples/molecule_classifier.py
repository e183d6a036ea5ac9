"""Classify molecules with GINE layers, bond features included, on both sides of a pooler.

python examples/molecule_classifier.py --dataset ogbg-molhiv --pooling stored

`--pooling stored` pools along modules that are found once, `learned` finds them in each step with
the help of the features, and `messages` keeps the atoms and adds messages between the modules.
"""

import argparse

import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINEConv, global_add_pool

from neuromap_pyg.datasets import load_dataset
from neuromap_pyg.nn import CommunityPooling, HierarchyConv, HierarchyPooling
from neuromap_pyg.transforms import AddCommunityHierarchy


class CategoryEncoder(torch.nn.Module):
    """The sum of an embedding for each column of categories."""

    def __init__(self, categories, channels):
        super().__init__()
        sizes = categories.amax(0) + 1
        self.register_buffer("offsets", sizes.cumsum(0) - sizes)
        self.embedding = torch.nn.EmbeddingBag(int(sizes.sum()), channels, mode="sum")
        torch.nn.init.xavier_uniform_(self.embedding.weight)

    def forward(self, categories):
        return self.embedding(categories + self.offsets)


class Classifier(torch.nn.Module):
    def __init__(self, dataset, pooling, channels=64):
        super().__init__()

        def gine():
            return GINEConv(MLP([channels] * 3, plain_last=False))

        self.pooling = pooling
        self.atoms = CategoryEncoder(dataset.x, channels)
        self.bonds = CategoryEncoder(dataset.edge_attr, channels)
        self.before = torch.nn.ModuleList([gine(), gine()])
        self.after = torch.nn.ModuleList([gine(), gine()])
        self.head = MLP([channels, channels, 1], dropout=0.5, norm=None)
        if pooling == "stored":
            self.pool = HierarchyPooling("sum")
        elif pooling == "learned":
            self.pool = CommunityPooling(channels, max_clusters=16)
        else:
            self.between = HierarchyConv(gine(), "sum")

    def forward(self, graphs):
        """The logits, and the pooler's own loss."""
        # Bonds are embedded first: pooling sums them, and a sum of category ids means nothing.
        x, bonds = self.atoms(graphs.x), self.bonds(graphs.edge_attr)
        edge_index, batch, pooling_loss = graphs.edge_index, graphs.batch, 0.0
        for conv in self.before:
            x = conv(x, edge_index, bonds)

        if self.pooling == "messages":
            x = x + self.between(x, graphs, bonds)
        else:
            if self.pooling == "stored":
                out = self.pool(x, graphs, edge_attr=bonds)
            else:
                out = self.pool(x, edge_index, batch=batch, edge_attr=bonds)
                pooling_loss = out.loss
            x, edge_index, bonds, batch = out.x, out.edge_index, out.edge_attr, out.batch

        for conv in self.after:
            x = conv(x, edge_index, bonds)
        return self.head(global_add_pool(x, batch, graphs.num_graphs))[:, 0], pooling_loss


def train_epoch(model, loader, optimizer, device):
    model.train()
    for graphs in loader:
        logits, pooling_loss = model(graphs.to(device))
        loss = F.binary_cross_entropy_with_logits(logits, graphs.y[:, 0].float()) + pooling_loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


@torch.no_grad()
def roc_auc(model, loader, device):
    model.eval()
    labels, logits = [], []
    for graphs in loader:
        labels.append(graphs.y[:, 0])
        logits.append(model(graphs.to(device))[0].cpu())
    return roc_auc_score(torch.cat(labels), torch.cat(logits))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="ogbg-molbace", help="an OGB set with a binary label")
    parser.add_argument("--root", default="data", help="where it is, or is downloaded to")
    parser.add_argument("--pooling", default="stored", choices=["stored", "learned", "messages"])
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(arguments)
    torch.manual_seed(0)

    dataset = load_dataset(options.dataset, options.root)
    transform = AddCommunityHierarchy()  # in a data set class of your own, its pre_transform
    loaders = {}
    for name, ids in dataset.get_idx_split().items():
        graphs = list(dataset[ids])
        if options.pooling != "learned":
            graphs = [transform(graph) for graph in graphs]
        trains = name == "train"
        loaders[name] = DataLoader(graphs, options.batch_size, shuffle=trains, drop_last=trains)

    model = Classifier(dataset, options.pooling).to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002)
    best_valid, test = -1.0, None
    for epoch in range(1, options.epochs + 1):
        train_epoch(model, loaders["train"], optimizer, options.device)
        valid = roc_auc(model, loaders["valid"], options.device)
        if valid > best_valid:
            best_valid, test = valid, roc_auc(model, loaders["test"], options.device)
        print(f"epoch {epoch}: validation ROC-AUC {valid:.3f}")
    print(f"test ROC-AUC at the best epoch: {test:.3f}")
    return test


if __name__ == "__main__":
    main()
