"""Neuromap's speed: an epoch against stock PyG, the default against the paper and a peer.

python scripts/benchmarks/neuromap.py epoch|recipe|scaling|peer [--root DATA_ROOT] [--device cuda]
"""

import argparse
import time
from functools import partial

import numpy as np
import torch
import torch_geometric.nn as pyg
from harness import Table, duration, seconds
from scipy.sparse import csr_array, eye_array
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import Data

from neuromap_pyg import Neuromap
from neuromap_pyg.datasets import load_graph, planted_graph
from neuromap_pyg.metrics import ami

EPOCHS = 10
ARXIV = {
    "num_nodes": 169_343,
    "num_edges": 1_166_243,
    "num_clusters": 40,
    "num_features": 128,
    "directed": True,
}
PEER_GRAPHS = {
    "ogbn-arxiv's size": {},
    "Undirected, half the signal": {"directed": False, "signal": 1},
    "Four times the signal": {"signal": 8},
    "30,000 nodes": {"num_nodes": 30_000, "num_edges": 206_000},
}


def stock_fit(name: str, data: Data) -> None:
    """The paper's protocol on PyG's layers, dense features and the SᵀFS loss on CSR."""
    size, device = data.num_nodes, data.x.device
    hidden, out = round(4 * size**0.5), round(size**0.5)
    if name == "linear":
        model = torch.nn.Sequential(torch.nn.Linear(data.num_features, out), torch.nn.Dropout())
    else:
        kinds = {
            "mlp": pyg.MLP,
            "gcn": pyg.GCN,
            "gin": pyg.GIN,
            "gat": pyg.GAT,
            "sage": pyg.GraphSAGE,
        }
        model = kinds[name](
            in_channels=data.num_features,
            hidden_channels=hidden,
            out_channels=out,
            num_layers=2,
            act="selu",
            norm="batch_norm",
            dropout=0.5,
            **({"cached": True} if name == "gcn" else {}),
        )
    inputs = (data.x,) if name in ("linear", "mlp") else (data.x, data.edge_index)
    share = torch.full((data.num_edges,), 1 / data.num_edges, device=device)
    flow = torch.sparse_coo_tensor(data.edge_index, share, (size, size)).to_sparse_csr()
    t = torch.zeros((), device=device, requires_grad=True)
    optimizer = torch.optim.Adam([*model.to(device).parameters(), t])

    def f(x: Tensor) -> Tensor:
        return (x * x.clamp_min(1e-30).log2()).sum()

    def loss() -> Tensor:
        s = (model(*inputs) / t.sigmoid()).softmax(1)
        pooled = s.T @ (flow @ s)
        leave, enter = pooled.sum(1) - pooled.diag(), pooled.sum(0) - pooled.diag()
        return f(enter.sum()) - f(enter) - f(leave) + f(leave + pooled.sum(0))

    for _ in range(EPOCHS):
        model.train()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            loss().item()


def epoch(root: str, device: str) -> None:
    """Ten epochs with their set-up, divided by ten."""
    dense = planted_graph(3000, 21_000, 10, 128)
    table = Table("Graph", "Encoder", "Stock PyG", "Neuromap", "Ratio")
    for label, data in (("Cora", load_graph("cora", root)), ("3,000 nodes, 128 dense", dense)):
        data = data.to(device)
        for name in ("linear", "mlp", "gcn", "gin", "gat", "sage"):
            ours = Neuromap(encoder=name, device=device, training={"epochs": EPOCHS})
            times = seconds(
                lambda name=name, data=data: stock_fit(name, data),
                lambda ours=ours, data=data: ours.fit(data),
                budget=0.5,
                min_rounds=2,
            )
            cells = [duration(value / EPOCHS) for value in times]
            table.row(label, name, *cells, f"{times[0] / times[1]:.1f}×")


def recipe(root: str, device: str) -> None:
    data = load_graph("cora", root).to(device)
    defaults = {"Neuromap()": Neuromap(device=device), "Neuromap(7)": Neuromap(7, device=device)}
    times = seconds(*(lambda model=model: model.fit(data) for model in defaults.values()))
    start = time.perf_counter()
    paper = Neuromap(encoder="gcn", device=device, progress=False).fit(data)
    slow = time.perf_counter() - start
    table = Table("Fit of Cora", "Epochs", "Time", "AMI × 100", "Ratio")
    fits = [('Neuromap(encoder="gcn")', paper), *defaults.items()]
    for (name, model), value in zip(fits, [slow, *times], strict=True):
        score = f"{100 * ami(data.y, model.labels_):.1f}"
        table.row(f"`{name}`", len(model.history_), duration(value), score, f"{slow / value:.0f}×")


def scaling(root: str, device: str) -> None:
    """The links alone of planted graphs of ogbn-arxiv's size and a tenth of it."""
    Neuromap(device=device).fit(planted_graph(500, 2000, 4))
    table = Table("Nodes", "Links", "Time", "Clusters", "AMI × 100")
    for size, links in ((16_934, 116_624), (169_343, 1_166_243)):
        data = planted_graph(size, links, 40, directed=True, device=device)
        start = time.perf_counter()
        labels = Neuromap(device=device, progress=False).fit_predict(data)
        elapsed, score = duration(time.perf_counter() - start), 100 * ami(data.y, labels)
        table.row(f"{size:,}", f"{links:,}", elapsed, labels.max().item() + 1, f"{score:.1f}")


def smoothed_kmeans(data: Data, count: int, unit_rows: bool) -> Tensor:
    """Ten products with GCN's normalised matrix in torch's CSR form, and scikit-learn's k-means."""
    size = data.num_nodes
    links = csr_array((np.ones(data.num_edges, "f4"), data.edge_index.int().numpy()), (size, size))
    links = links.maximum(links.T) + eye_array(size, dtype="f4")
    scale = links.sum(1) ** -0.5
    weight = scale.repeat(np.diff(links.indptr)) * scale[links.indices]
    parts = map(torch.from_numpy, (links.indptr, links.indices, weight))
    matrix, x = torch.sparse_csr_tensor(*parts, links.shape, check_invariants=False), data.x
    for _ in range(10):
        x = matrix @ x
    x = normalize(x, out=x) if unit_rows else x
    return torch.from_numpy(KMeans(count, random_state=0).fit_predict(x.numpy())).long()


def peer(root: str, device: str) -> None:
    """The default beside `smoothed_kmeans`, from `edge_index`: a time and an AMI × 100 each."""
    methods = {
        "Peer": partial(smoothed_kmeans, count=40, unit_rows=False),
        "Peer on unit rows": partial(smoothed_kmeans, count=40, unit_rows=True),
        "`Neuromap(40)`": Neuromap(40, device=device, progress=False).fit_predict,
        "`Neuromap()`": Neuromap(device=device, progress=False).fit_predict,
    }
    table = Table("Graph", *methods)
    for name, changes in PEER_GRAPHS.items():
        data, found = planted_graph(**ARXIV | changes), {}

        def run(method: str, data: Data = data, found: dict[str, Tensor] = found) -> None:
            found[method] = methods[method](data)

        times = seconds(*(partial(run, method) for method in methods), min_rounds=2)
        scores = (100 * ami(data.y, labels) for labels in found.values())
        table.row(name, *(f"{duration(t)}, {s:.1f}" for t, s in zip(times, scores, strict=True)))


if __name__ == "__main__":
    subjects = {"epoch": epoch, "recipe": recipe, "scaling": scaling, "peer": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+", choices=subjects)
    parser.add_argument("--root", default="data", help="the folder that holds planetoid/")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for subject in arguments.subjects:
        subjects[subject](arguments.root, arguments.device)
