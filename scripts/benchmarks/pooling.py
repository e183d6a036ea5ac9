"""The pooling layers beside PyG's dense MinCut, and training epochs with and without pooling."""

import argparse
import time
from functools import partial

import networkx
import torch
import torch.nn.functional as F
from harness import Table, duration, seconds
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MLP, GINConv, GINEConv, dense_mincut_pool, global_add_pool
from torch_geometric.transforms import Constant
from torch_geometric.utils import to_dense_adj, to_dense_batch

from neuromap_pyg.clustering import search_modules
from neuromap_pyg.datasets import load_dataset
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.nn import CommunityPooling, HierarchyPooling, MapEquationPooling
from neuromap_pyg.transforms import AddCommunityHierarchy

CHANNELS, CLUSTERS, BATCH_SIZE = 64, 16, 128
LARGE_SETS = ["tu/DD", "tu/REDDIT-BINARY", "ogbg-molhiv"]


def time_layers(dataset, device):
    torch.manual_seed(0)
    loader = DataLoader(dataset, BATCH_SIZE, shuffle=True, drop_last=True)
    batches = [AddCommunityHierarchy()(batch).to(device) for batch in loader]
    for batch in batches:
        batch.h = torch.randn(batch.num_nodes, CHANNELS, device=device, requires_grad=True)
        batch.logits = torch.randn(batch.num_nodes, CLUSTERS, device=device, requires_grad=True)
    pool, along = MapEquationPooling(from_logits=True), HierarchyPooling()
    learner = CommunityPooling(CHANNELS, CLUSTERS).to(device)

    def mincut(b):
        (x, mask), (s, _) = to_dense_batch(b.h, b.batch), to_dense_batch(b.logits, b.batch)
        return dense_mincut_pool(x, to_dense_adj(b.edge_index, b.batch), s, mask)

    def given(b):
        return pool(b.h, b.logits, b.edge_index, batch=b.batch)

    def learned(b):
        out = learner(b.h, b.edge_index, batch=b.batch)
        return out.x, out.edge_weight, out.loss

    def stored(b):
        return [along(b.h, b).x]

    def epoch(layer):
        for batch in batches:
            total = sum(part.sum() for part in layer(batch))
            inputs = [batch.h, batch.logits, *learner.parameters()]
            torch.autograd.grad(total, inputs, allow_unused=True)

    times = seconds(*(partial(epoch, layer) for layer in (mincut, given, learned, stored)))
    return [each / len(batches) for each in times]


def layers(root, device):
    table = Table(
        "Data set", "Dense MinCut", "MapEquationPooling", "CommunityPooling", "HierarchyPooling"
    )
    for name in "tu/MUTAG", "ogbg-molbace", "tu/NCI1", "tu/IMDB-BINARY", "tu/PROTEINS":
        peer, *ours = time_layers(load_dataset(name, root)[:1536], device)
        cells = (f"{duration(each)}, {peer / each:.1f}×" for each in ours)
        table.row(name.split("/")[-1], duration(peer), *cells)


class Classifier(torch.nn.Module):
    """Four of PyG's GIN or GINE layers, with or without pooling after the second."""

    def __init__(self, graph, pools):
        super().__init__()
        self.has_bonds = graph.edge_attr is not None
        conv = partial(GINEConv, edge_dim=graph.num_edge_features) if self.has_bonds else GINConv
        self.encoder = torch.nn.Linear(graph.num_node_features, CHANNELS)
        self.convs = torch.nn.ModuleList(
            conv(MLP([CHANNELS] * 3, plain_last=False)) for _ in range(4)
        )
        self.pool, self.head = HierarchyPooling() if pools else None, torch.nn.Linear(CHANNELS, 2)

    def forward(self, graphs):
        x, edge_index, batch = self.encoder(graphs.x.float()), graphs.edge_index, graphs.batch
        bonds = graphs.edge_attr.float() if self.has_bonds else None
        for depth, conv in enumerate(self.convs):
            if depth == 2 and self.pool:
                x, edge_index, _, bonds, batch, _ = self.pool(x, graphs, edge_attr=bonds)
            x = conv(x, edge_index, bonds)
        return self.head(global_add_pool(x, batch))


def training_epoch(graphs, batch_size, device):
    """With its batching, which takes longer with a hierarchy."""
    model = Classifier(graphs[0], pools="community_id_0" in graphs[0]).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    def epoch():
        for batch in DataLoader(graphs, batch_size, shuffle=True):
            optimizer.zero_grad()
            F.cross_entropy(model(batch.to(device)), batch.y.view(-1)).backward()
            optimizer.step()

    return epoch


def epochs(root, device, names, rounds):
    """An epoch takes four fifths of a set, and the transform all of it."""
    table = Table("Data set", "Epoch", "With pooling", "Speed-up", "Transform", "In epochs")
    for name in names:
        batch_size = BATCH_SIZE if name.startswith("ogb") else 32
        torch.manual_seed(0)
        dataset = load_dataset(name, root).shuffle()
        graphs = [Constant()(graph) if graph.x is None else graph for graph in dataset]
        transform = AddCommunityHierarchy()
        transform(max(graphs, key=lambda graph: graph.num_edges))  # loads the kernels
        start = time.perf_counter()
        transformed = [transform(graph) for graph in graphs]
        once = time.perf_counter() - start
        count = len(graphs) * 4 // 5
        jobs = (training_epoch(each[:count], batch_size, device) for each in (graphs, transformed))
        plain, pooled = seconds(*jobs, budget=0, min_rounds=rounds)
        cells = duration(plain), duration(pooled), f"{plain / pooled:.1f}×", duration(once)
        table.row(name.split("/")[-1], *cells, f"{once / plain:.1f}")


def codelengths(root):
    """Of the hard clusters on ogbg-molbace, with `CommunityPooling` trained on its own loss."""
    torch.manual_seed(0)
    dataset = load_dataset("ogbg-molbace", root)
    graphs = Batch.from_data_list(list(dataset))
    flow = compute_flow(graphs.edge_index, batch=graphs.batch)
    pool = CommunityPooling(dataset.num_node_features, CLUSTERS)
    found = {
        "search_modules": search_modules(flow),
        "AddCommunityHierarchy": AddCommunityHierarchy()(graphs).community_id_0,
        "CommunityPooling, untrained": pool(graphs.x.float(), flow).cluster,
    }
    optimizer = torch.optim.Adam(pool.parameters(), 0.01)
    for _ in range(20):
        for batch in DataLoader(dataset, BATCH_SIZE, shuffle=True):
            optimizer.zero_grad()
            pool(batch.x.float(), batch.edge_index, batch=batch.batch).loss.backward()
            optimizer.step()
    found["CommunityPooling, 20 epochs"] = pool(graphs.x.float(), flow).cluster
    bits = {name: codelength(flow, labels).mean() for name, labels in found.items()}
    table = Table("Clusters", "Bits", "Above the search")
    for name, mean in bits.items():
        table.row(name, f"{mean:.3f}", f"{mean / bits['search_modules'] - 1:.1%}")


def cliques():
    """What `CommunityPooling` makes of a ring of ten cliques of five, with constant features."""
    flow, x = compute_flow(networkx.ring_of_cliques(10, 5)), torch.ones(50, 1)
    wanted = torch.arange(10).repeat_interleave(5)
    seeds, before, after = range(10), 0, 0
    for seed in seeds:
        torch.manual_seed(seed)
        pool = CommunityPooling(1, CLUSTERS)
        optimizer = torch.optim.Adam(pool.parameters(), 0.01)
        before += torch.equal(pool(x, flow).cluster, wanted)
        for _ in range(100):
            optimizer.zero_grad()
            pool(x, flow).loss.backward()
            optimizer.step()
        after += torch.equal(pool(x, flow).cluster, wanted)
    table = Table("Seeds", "Find the cliques untrained", "After 100 steps")
    table.row(len(seeds), before, after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="of layers, epochs, codelengths and cliques")
    parser.add_argument("--root", default="data", help="holds tu/ and ogb/")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sets", nargs="+", default=LARGE_SETS, help="for the epochs")
    parser.add_argument("--rounds", type=int, default=3, help="timed epochs, after a warm-up")
    options = parser.parse_args()
    parts = {
        "layers": partial(layers, options.root, options.device),
        "epochs": partial(epochs, options.root, options.device, options.sets, options.rounds),
        "codelengths": partial(codelengths, options.root),
        "cliques": cliques,
    }
    for name in options.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
