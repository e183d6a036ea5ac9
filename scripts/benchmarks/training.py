"""The clusters that users' own models find: with `AssignmentHead`, and on mini-batches.

python scripts/benchmarks/training.py head|samplers|step

`samplers` needs pymetis, and pyg-lib or torch-sparse.
"""

import argparse
import statistics
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat

import torch
from harness import SHARED_DATA, Table, duration, seconds
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader, RandomNodeLoader
from torch_geometric.nn import GCN, GraphSAGE

from neuromap_pyg.datasets import lfr_graph, planted_graph, read_graph
from neuromap_pyg.metrics import ami
from neuromap_pyg.nn import AssignmentHead, MapEquationLoss

CHANNELS = 32
SAMPLERS = [
    "Full",
    "Random nodes",
    "Random subgraphs",
    "Neighbours",
    "Neighbours, all",
    "Parts",
    "Parts, own flow",
]


def optimise(parameters: Iterable[Tensor], losses: Iterator[Tensor], steps: int, lr: float) -> None:
    optimizer = torch.optim.Adam(parameters, lr)
    for loss in islice(losses, steps):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def num_found(y: Tensor, labels: Tensor) -> int:
    """The planted clusters that have a Jaccard index above 1/2 with some cluster."""
    shared = torch.zeros(int(y.max()) + 1, int(labels.max()) + 1)
    shared.index_put_((y, labels), torch.ones(len(y)), accumulate=True)
    united = shared.sum(1, keepdim=True) + shared.sum(0) - shared
    return int((2 * shared > united).any(1).sum())


def with_random_features(data: Data) -> Data:
    data.x = torch.randn(data.num_nodes, 128)
    return data


def full_batch_labels(data: Data, last_layer: str, width: int, steps: int = 100) -> Tensor:
    gcn = partial(GCN, data.num_features, CHANNELS, 2, cached=True)
    if last_layer == "head":
        gnn, head = gcn(), AssignmentHead(CHANNELS, width)
    elif last_layer == "batch norm":
        gnn, head = gcn(width, norm="batch_norm", act="selu"), torch.nn.Identity()
    else:
        gnn, head = gcn(width), torch.nn.Identity()
    loss = MapEquationLoss(data, from_logits=True)
    losses = (loss(head(gnn(data.x, data.edge_index))) for _ in range(steps))
    optimise([*gnn.parameters(), *head.parameters()], losses, steps, lr=0.01)
    return head.eval()(gnn.eval()(data.x, data.edge_index)).argmax(1)


def head() -> None:
    planted = partial(planted_graph, 2000, 16_000, 16, 32)
    graphs: dict[str, Callable[..., Data]] = {
        "The defaults": planted,
        "`signal=1`": partial(planted, signal=1),
        "`mixing=0.45`": partial(planted, mixing=0.45),
        "Random features": lambda seed: with_random_features(planted(seed=seed)),
    }
    models = {
        "Plain GCN": ("linear", 32),
        "Batch norm, SELU": ("batch norm", 32),
        "Head, untrained": ("head", 32, 0),
        "Head": ("head", 32),
        "Head, K = 16": ("head", 16),
    }
    table = Table("Graph", *models)
    for name, graph in graphs.items():
        cells = []
        for model in models.values():
            found, scores = [], []
            for seed in range(10, 15):
                torch.manual_seed(seed)
                data = graph(seed=seed)
                labels = full_batch_labels(data, *model)
                found.append(num_found(data.y, labels))
                scores.append(ami(data.y, labels))
            cells.append(f"{min(found)}–{max(found)} ({statistics.mean(scores):.2f})")
        table.row(name, *cells)


def metis_parts(data: Data, count: int) -> DataLoader:
    import pymetis

    ptr = torch.searchsorted(data.edge_index[0].contiguous(), torch.arange(data.num_nodes + 1))
    adjacency = pymetis.CSRAdjacency(ptr.numpy(), data.edge_index[1].numpy())
    part = torch.tensor(pymetis.part_graph(count, adjacency)[1])
    parts = [data.subgraph(part == index) for index in range(count)]
    return DataLoader(parts, batch_size=None, shuffle=True, collate_fn=lambda part: part)


def mini_batch_ami(data: Data, model: type, sampler: str) -> float:
    gnn = model(data.num_features, CHANNELS, 2)
    is_parts = sampler.startswith("Parts")
    head = AssignmentHead(CHANNELS, 2 * len(data.y.unique()), recenter=not is_parts)
    loss = MapEquationLoss(data, from_logits=True, markov_time=0.7)
    own_loss = MapEquationLoss(from_logits=True, markov_time=0.7)
    steps, lr = 200, 0.01
    if is_parts:
        head.start(gnn(data.x, data.edge_index))
        loader, steps, lr = metis_parts(data, 32), 800, 0.001
    elif sampler == "Random nodes":
        loader = DataLoader(range(data.num_nodes), 512, shuffle=True, collate_fn=torch.tensor)
    elif sampler == "Random subgraphs":
        loader = RandomNodeLoader(data, num_parts=4, shuffle=True)
    elif sampler.startswith("Neighbours"):
        loader = NeighborLoader(data, [15, 5], batch_size=256, shuffle=True)
    else:
        loader = [data]

    def loss_of(batch: Data | Tensor) -> Tensor:
        if sampler == "Random nodes":
            return loss(head(gnn(data.x, data.edge_index)[batch]), n_id=batch)
        rows = slice(batch.batch_size if sampler == "Neighbours" else None)
        logits = head(gnn(batch.x, batch.edge_index)[rows])
        if sampler == "Parts, own flow":
            return own_loss(logits, batch.edge_index)
        return loss(logits) if batch is data else loss(logits, n_id=batch.n_id[rows])

    losses = map(loss_of, chain.from_iterable(repeat(loader)))
    optimise([*gnn.parameters(), *head.parameters()], losses, steps, lr)
    return ami(data.y, head.eval()(gnn(data.x, data.edge_index)).argmax(1))


def sampled_graphs(seed: int) -> Iterator[tuple[str, Data]]:
    yield "Planted", planted_graph(4000, 32_000, 16, 32, signal=3, seed=seed)
    data = lfr_graph(2000, 14, 100, 0.2, seed=seed)
    centers = torch.randn(int(data.y.max()) + 1, 32)
    data.x = centers[data.y] / 2 + torch.randn(data.num_nodes, 32)
    yield "LFR", data
    if (path := SHARED_DATA / "wide" / "cora.npz").exists():
        data = read_graph(path)
        x = data.x.to_dense()
        yield "Cora", Data(x @ torch.pca_lowrank(x, 64)[2], data.edge_index, y=data.y)


def samplers() -> None:
    table = Table("Graph", "Model", *SAMPLERS)
    scores: dict[tuple[str, str], list[list[float]]] = {}
    for seed in range(10, 12):
        torch.manual_seed(seed)
        for graph, data in sampled_graphs(seed):
            data = Data(data.x, data.edge_index, y=data.y, n_id=torch.arange(data.num_nodes)).sort()
            for model in (GCN, GraphSAGE):
                row = []
                for sampler in SAMPLERS:
                    torch.manual_seed(seed)
                    row.append(mini_batch_ami(data, model, sampler))
                scores.setdefault((graph, model.__name__), []).append(row)
    for key, rows in scores.items():
        table.row(*key, *(f"{score:.3f}" for score in torch.tensor(rows).mean(0)))


def step_times(num_nodes: int, num_clusters: int = 64, batch_size: int = 1024) -> list[float]:
    loss = MapEquationLoss(planted_graph(num_nodes, 10 * num_nodes, 32), from_logits=True)
    logits = torch.randn(num_nodes, num_clusters, requires_grad=True)
    rows = torch.randn(batch_size, num_clusters, requires_grad=True)
    batches = chain.from_iterable(repeat(torch.randperm(num_nodes).view(-1, batch_size)))
    (batch_time,) = seconds(lambda: loss(rows, n_id=next(batches)).backward())
    (full_time,) = seconds(lambda: torch.autograd.grad(loss(logits), logits))
    return [batch_time, full_time]


def step() -> None:
    table = Table("Nodes", "1,024 nodes", "All nodes")
    for num_nodes in (2**14, 2**17, 2**20):
        table.row(f"{num_nodes:,}", *map(duration, step_times(num_nodes)))


if __name__ == "__main__":
    benchmarks = {"head": head, "samplers": samplers, "step": step}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmarks[parser.parse_args().benchmark]()
