"""The node classification task, on a data set's own split."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from torch_geometric.data import Data

from ..build import build, single_graph, transformed
from ..cell import Cell
from ..execution.stopwatch import Stopwatch
from ..store import Record
from .training import Outputs, Training, accuracy

_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def run(cell: Cell, dataset: Any, stopwatch: Stopwatch, files: Path | None) -> Record:
    data = single_graph(dataset)
    if data.x is None or data.y is None or any(mask not in data for mask in _MASKS.values()):
        raise ValueError(
            "node classification needs features, labels and train, validation and test masks, "
            "as dataset=cora has"
        )
    split = {}
    for name, key in _MASKS.items():
        # Wiki-CS has a column for each of several splits.
        masks = data[key].view(data.num_nodes, -1)
        split[name] = masks[:, cell.seed % masks.size(1)].nonzero()[:, 0].to(stopwatch.device)
    classes = data.y.to(stopwatch.device)
    # Word counts become shares. Embeddings, such as OGB's, would only shrink.
    x = data.x if (data.x < 0).any() else F.normalize(data.x, p=1)
    inputs = Data(x, data.edge_index, edge_weight=data.edge_weight)
    inputs = transformed(inputs, cell).to(stopwatch.device)
    training = build(Training, cell.method.settings.get("training", {}))

    def fit() -> dict[str, Any]:
        offered = {"data": inputs, "num_classes": int(classes.max()) + 1}
        model = build(cell.method.target, cell.method.options, **offered).to(stopwatch.device)

        def outputs(name: str) -> Iterator[Outputs]:
            logits, extra_loss = model()
            yield logits[split[name]], classes[split[name]], extra_loss

        return training.fit(model, outputs, accuracy)

    scores, cost = stopwatch.measure(fit)
    counts = "/".join(f"{len(nodes):,}" for nodes in split.values())
    return {
        "rows": [scores | cost | {"metric": "Accuracy"}],
        "description": f"{data.num_nodes:,} nodes; {counts} for training, validation and test",
    }
