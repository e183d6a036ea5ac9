"""The graph classification task, on TU sets and on OGB's sets with one binary label."""

import dataclasses
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import StratifiedKFold
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import degree

from neuromap_pyg._graph.convert import links_of_data

from ..build import build, transformed
from ..cell import Cell
from ..execution.stopwatch import Stopwatch
from ..store import Record
from .collator import Collator
from .training import Outputs, Training, accuracy

_FOLDS = 10
_MAX_DEGREE = 64


def run(cell: Cell, dataset: Any, stopwatch: Stopwatch, files: Path | None) -> Record:
    if isinstance(dataset, Data) or len(dataset) < _FOLDS:
        raise ValueError("graph classification needs a set of graphs, such as dataset=mutag")
    graphs = [transformed(graph, cell) for graph in _with_features(list(dataset))]
    classes = torch.cat([graph.y for graph in graphs])
    training = build(Training, cell.method.settings.get("training", {}))
    if hasattr(dataset, "get_idx_split"):
        split, metric = dataset.get_idx_split(), dataset.eval_metric
        score: Any = partial(_ogb_score, dataset.name, metric)
        training = dataclasses.replace(training, select_by="score")  # as OGB's rules have it
    else:
        split, metric, score = fold_split(classes, cell.seed), "accuracy", accuracy
    collate = Collator(graphs)

    def batches(indices: Tensor) -> Iterator[Batch]:
        # Of nearly equal size: batch norm cannot train on a last batch of one graph.
        for part in indices.tensor_split(math.ceil(len(indices) / training.batch_size)):
            yield collate(part).to(stopwatch.device)

    def fit() -> dict[str, Any]:
        model = build(
            cell.method.target,
            cell.method.options,
            in_channels=graphs[0].num_node_features,
            edge_channels=graphs[0].num_edge_features,
            num_classes=int(classes.max()) + 1,
            mean_nodes=np.mean([graphs[index].num_nodes for index in split["train"].tolist()]),
        ).to(stopwatch.device)
        held_out = {name: list(batches(split[name])) for name in ("valid", "test")}
        order = torch.Generator().manual_seed(cell.seed)

        def shuffled_batches(indices: Tensor) -> Iterator[Batch]:
            return batches(indices[torch.randperm(len(indices), generator=order)])

        def outputs(name: str) -> Iterator[Outputs]:
            for batch in held_out.get(name) or shuffled_batches(split["train"]):
                logits, extra_loss = model(batch)
                yield logits, batch.y, extra_loss

        return training.fit(model, outputs, score)

    scores, cost = stopwatch.measure(fit)
    name = {"accuracy": "Accuracy", "rocauc": "ROC-AUC"}.get(metric, metric)
    return {
        "rows": [scores | cost | {"metric": name}],
        "description": f"{len(graphs):,} graphs, {int(classes.max()) + 1} classes",
    }


def fold_split(classes: Tensor, seed: int) -> dict[str, Tensor]:
    """Ten fixed stratified folds: seed s tests on fold s and validates on the next."""
    splitter = StratifiedKFold(_FOLDS, shuffle=True, random_state=0)
    folds = [torch.from_numpy(fold) for _, fold in splitter.split(classes, classes)]
    test, valid, *train = folds[seed % _FOLDS :] + folds[: seed % _FOLDS]
    return {"train": torch.cat(train), "valid": valid, "test": test}


def _with_features(graphs: list[Data]) -> list[Data]:
    """Float features of nodes and links, and the degree where the nodes have none."""
    if graphs[0].y is None or graphs[0].y.numel() != 1 or graphs[0].y.is_floating_point():
        raise ValueError("graph classification needs one integer class for each graph")
    if graphs[0].x is None:
        degrees = [degree(graph.edge_index[0], graph.num_nodes, torch.long) for graph in graphs]
        x = torch.cat(degrees).clamp(max=_MAX_DEGREE).unsqueeze(1)
    else:
        x = torch.cat([graph.x for graph in graphs])
    features = _as_floats(x).split([graph.num_nodes for graph in graphs])
    links = [links_of_data(graph) for graph in graphs]
    edge_features: Any = [None] * len(graphs)
    if graphs[0].edge_attr is not None and graphs[0].edge_attr.dim() == 2:  # [E] holds weights
        edge_attr = _as_floats(torch.cat([graph.edge_attr for graph in graphs]))
        edge_features = edge_attr.split([each.edge_index.size(1) for each in links])
    return [
        Data(x, each.edge_index, edge_attr, graph.y.view(1), edge_weight=each.weight)
        for graph, x, each, edge_attr in zip(graphs, features, links, edge_features, strict=True)
    ]


def _as_floats(features: Tensor) -> Tensor:
    """Integer columns are categories, and become one-hot."""
    if features.is_floating_point():
        return features.float()
    columns = [column.unique(return_inverse=True) for column in features.T]
    return torch.cat([torch.eye(len(values))[codes] for values, codes in columns], 1)


def _ogb_score(name: str, metric: str, logits: Tensor, classes: Tensor) -> float:
    from ogb.graphproppred import Evaluator  # by now `load_ogb` has imported ogb, offline

    predicted = logits.argmax(1) if metric == "acc" else logits[:, 1] - logits[:, 0]
    pair = {"y_true": classes.view(-1, 1), "y_pred": predicted.view(-1, 1)}
    return float(Evaluator(name).eval(pair)[metric])
