"""`method.known=FILE` and `method.previous=FILE`: cluster ids from tables keyed by node name."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.data import Data

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options
from neuromap_pyg.datasets._files.tables.node_tables import NodeTable, number_classes
from neuromap_pyg.datasets._files.text import GraphFileError, read_text

#: Options of a method that go to its `fit_predict`, not to its constructor.
GUIDANCE = ("known", "previous")
_MOST_LISTED = 20  # entries of one kind in a note


def read_guidance(files: Mapping[str, Any], data: Data) -> dict[str, dict[int, int]]:
    """For each option that names a file, the ids by node number.

    Nodes that only `previous` lists have gone, and have numbers beyond the graph's.
    """
    names = list(map(str, data.node_names if "node_names" in data else range(data.num_nodes)))
    guidance = {}
    for option, file in files.items():
        if file is None:
            continue
        if not isinstance(file, str):
            raise ValueError(f"method.{option} must name a file of nodes and ids, not {file!r}")
        path = Path(file).expanduser()
        listed, ids = _read_ids(path, names)
        if option == "known" and len(listed) > len(names):
            raise GraphFileError(f"{path}: {listed[len(names)]!r} is no node of the graph")
        guidance[option] = dict(enumerate(ids.tolist()))
    return guidance


def _read_ids(path: Path, names: list[str]) -> tuple[list[str], np.ndarray]:
    """The graph's `names` followed by those that only the file has, and their ids or -1."""
    nodes, options = Links(names, np.empty((2, 0), np.int64), None, None, "names"), Options()
    table = NodeTable(path, read_text(path, options), nodes, options, "labels")
    classes, numbers = number_classes(table.classes(len(nodes.names)))
    if numbers.shape[1] > 1:
        raise GraphFileError(f"{path}: each node must have one cluster, but some have several")
    if all(name.isdecimal() for name in classes):
        ids = list(map(int, classes))
    else:
        number_of = {name: number for number, name in enumerate(sorted(classes))}
        ids = [number_of[name] for name in classes]
        listed = _listed([f"{name} is {number}" for name, number in number_of.items()])
        warnings.warn(f"the classes in {path.name} go in sorted order: {listed}", stacklevel=1)
    return nodes.names, np.array([*ids, -1])[numbers[:, 0]]


def tell_changes(method: str, changes: Mapping[str, Any] | None) -> None:
    """As a note of the report."""
    if changes is None:
        return
    events = {
        "born": list(map(str, changes["born"])),
        "split": [f"{new} from {old}" for old, ids in changes["split"].items() for new in ids],
        "merged": [f"{old} into {new}" for new, ids in changes["merged"].items() for old in ids],
        "vanished": list(map(str, changes["vanished"])),
    }
    told = "; ".join(f"{kind}: {_listed(entries) or 'none'}" for kind, entries in events.items())
    warnings.warn(f"{method}'s clusters against the previous ones, {told}", stacklevel=1)


def _listed(entries: list[str]) -> str:
    rest = len(entries) - _MOST_LISTED
    return ", ".join(entries[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
