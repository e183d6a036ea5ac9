"""The clustering task: fit a method without the labels, score it, draw it and write its answer."""

import copy
import inspect
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg import datasets, metrics
from neuromap_pyg.clustering import Neuromap
from neuromap_pyg.clustering.base import graph_and_features
from neuromap_pyg.functional import codelength, compute_flow

from ..build import NotApplicable, build, single_graph, transformed
from ..cell import FILE_NAMES, Cell
from ..execution.stopwatch import Stopwatch
from ..store import Record
from .guidance import GUIDANCE, read_guidance, tell_changes

# All that a transform or a method sees, so that no label can reach them.
_INPUTS = ("x", "edge_index", "edge_weight", "edge_attr", "pos", "node_type")
# What a method may choose for itself, and tell in an attribute with a trailing underscore.
_FITTED_SETTINGS = ("markov_time", "feature_weight")


def run(cell: Cell, dataset: Any, stopwatch: Stopwatch, files: Path | None) -> Record:
    data = single_graph(dataset)
    num_classes = _num_classes(data)
    sizes = {"num_nodes": data.num_nodes, "sqrt_n": max(math.isqrt(data.num_nodes), 1)}
    options = _with_sizes(cell.method.options, sizes | {"num_classes": num_classes})
    guide_files = {name: options.pop(name, None) for name in GUIDANCE}
    guidance = read_guidance(guide_files, data)
    inputs = Data(**{key: data[key] for key in _INPUTS if key in data}, num_nodes=data.num_nodes)
    if data.x is not None and data.num_edges == 0:
        inputs.edge_index = None  # points, which a method links itself
        data = _with_neighbor_links(data, inputs)
    inputs = transformed(inputs, cell)
    offered = {"seed": cell.seed, "random_state": cell.seed, "device": str(stopwatch.device)}
    if torch.distributed.is_initialized() and cell.method.target.endswith(".Neuromap"):
        options["scale"] = {"distributed": True} | (options.get("scale") or {})
    if (options.get("scale") or {}).get("checkpoint"):
        stopwatch.may_repeat = False  # a short fit may be the end of a long one

    def fit() -> tuple[Any, Any]:
        method = build(cell.method.target, options, **offered)
        for name in guidance.keys() - inspect.signature(method.fit_predict).parameters.keys():
            raise NotApplicable(f"it takes no {name} labels")
        # A shallow copy: what a method assigns to its input must not reach the next fit.
        return method, method.fit_predict(copy.copy(inputs), **guidance)

    (method, predicted), cost = stopwatch.measure(fit)
    labels = _checked_labels(predicted, data.num_nodes, keep_ids=bool(guidance))
    tell_changes(cell.method.alias, getattr(method, "changes_", None))
    given_k = _is_given_k(cell.method.options, num_classes)
    shared = {"given_k": given_k, "num_classes": num_classes, "num_nodes": data.num_nodes, **cost}
    for name in _FITTED_SETTINGS:
        if (value := getattr(method, f"{name}_", None)) is not None:
            shared[name] = float(value)
    rows = [_scores(data, labels, method) | shared]
    levels = [level.cpu() for level in getattr(method, "levels_", [])]
    # Neuromap's levels are other scales, not a tree that was searched for its codelength.
    is_tree = (
        len(levels) > 1 and torch.equal(levels[0], labels) and not isinstance(method, Neuromap)
    )
    if is_tree:
        bits = float(codelength(compute_flow(data).double(), levels))
        rows[0] |= {"codelength": bits, "num_levels": len(levels)}
    if (unrefined := getattr(method, "unrefined_labels_", None)) is not None:
        rows[0]["stage"] = "refined"
        before = {"stage": "gradient", "seconds": max(cost["seconds"] - method.refine_seconds_, 0)}
        rows.append(_scores(data, unrefined.cpu(), None) | shared | before)

    outcome = {"rows": rows, "description": _describe(data, num_classes)}
    if files is None:
        return outcome
    files.mkdir(parents=True, exist_ok=True)
    for name in FILE_NAMES:  # what an earlier attempt at this cell left
        (files / name).unlink(missing_ok=True)
    np.save(files / "labels.npy", labels.numpy())
    if {"answer", "table"} & set(cell.outputs):
        extras: dict[str, Any] = {"assignments": getattr(method, "assignments_", None)}
        if is_tree:
            extras["levels"] = levels
        if "answer" not in cell.outputs:
            extras["formats"] = ["csv"]
        datasets.write_communities(files, data, labels, **extras)
    if "picture" in cell.outputs:
        from .pictures import draw_result, draw_transform  # Matplotlib takes time and memory

        try:
            draw_result(files / "picture.png", data, labels, method)
            if cell.transform is not None:
                draw_transform(files / "transform.png", data, inputs)
        except Exception as error:  # a result is worth more than its picture
            warnings.warn(f"a picture could not be drawn: {error!r}", stacklevel=1)
    return outcome


def _with_neighbor_links(data: Data, points: Data) -> Data:
    """The graph on which the clusters of points are scored and drawn."""
    data, links = copy.copy(data), graph_and_features(points)[0].links()
    data.edge_index, data.edge_weight = links.edge_index, links.weight
    return data


def _with_sizes(value: Any, sizes: dict[str, int | None]) -> Any:
    """Options with the words `num_classes`, `num_nodes` and `sqrt_n` replaced by numbers."""
    if isinstance(value, dict):
        return {key: _with_sizes(item, sizes) for key, item in value.items()}
    if not isinstance(value, str) or value not in sizes:
        return value
    if sizes[value] is None:
        raise NotApplicable(
            "it needs a number of clusters, and the data set has no labels to count; "
            "run it alone with method=NAME method.num_clusters=K"
        )
    return sizes[value]


def _is_given_k(options: dict[str, Any], num_classes: int | None) -> bool:
    """Whether a method is told the true number of clusters, by that word or by its value."""
    counts = [options.get(name) for name in ("num_clusters", "max_clusters", "n_clusters")]
    return "num_classes" in options.values() or (num_classes is not None and num_classes in counts)


def _num_classes(data: Data) -> int | None:
    if data.y is None or data.y.shape not in [(data.num_nodes,), (data.num_nodes, 1)]:
        return None
    return data.y[data.y >= 0].unique().numel() or None


def _checked_labels(predicted: Any, num_nodes: int, keep_ids: bool) -> Tensor:
    labels = torch.as_tensor(predicted).cpu()
    if labels.shape != (num_nodes,) or labels.is_floating_point():
        raise ValueError(
            f"fit_predict must return {num_nodes} integer labels, "
            f"but returned {labels.dtype} of shape {tuple(labels.shape)}"
        )
    return labels if keep_ids else labels.unique(return_inverse=True)[1]


def _scores(data: Data, labels: Tensor, method: Any) -> dict[str, Any]:
    scores = metrics.evaluate(data, labels)
    if "memberships" in data:
        is_soft = hasattr(method, "memberships")
        cover = method.memberships() if is_soft else labels
        scores["overlapping_nmi"] = metrics.overlapping_nmi(data.memberships, cover)
    return {name: None if math.isnan(value) else value for name, value in scores.items()}


def _describe(data: Data, num_classes: int | None) -> str:
    if "summary" in data:
        return data.summary
    directed = data.is_directed()
    loops = int((data.edge_index[0] == data.edge_index[1]).sum())
    facts = [
        f"{data.num_nodes:,} nodes",
        f"{data.num_edges:,} arcs" if directed else f"{(data.num_edges + loops) // 2:,} edges",
        "directed" if directed else "undirected",
        "unweighted" if data.edge_weight is None else "weighted",
        "no features" if data.x is None else f"{data.num_node_features:,} features",
        "no labels" if num_classes is None else f"{num_classes:,} classes",
    ]
    return ", ".join(facts)
