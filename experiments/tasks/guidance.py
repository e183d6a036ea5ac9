"""`method.known=FILE` and `method.previous=FILE`: cluster ids from tables keyed by node name."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch_geometric.data import Data

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options
from neuromap_pyg.datasets._files.tables.node_tables import NodeTable, number_classes
from neuromap_pyg.datasets._files.text import GraphFileError, read_text

#: Options of a method that go to its `fit_predict`, not to its constructor.
GUIDANCE = ("known", "previous")
_MOST_LISTED = 20  # entries of one kind in a note


class _ClassTable(NamedTuple):
    path: Path
    classes: list[str]
    class_of: np.ndarray  #: or -1: for the graph's nodes, then for those that only the file has

    @property
    def has_words(self) -> bool:
        return not all(name.isdecimal() for name in self.classes)


def read_guidance(files: Mapping[str, Any], data: Data) -> dict[str, dict[int, int]]:
    """For each option that names a file, the ids by node number.

    Nodes that only `previous` lists have gone, and have numbers beyond the graph's.
    """
    names = list(map(str, data.node_names if "node_names" in data else range(data.num_nodes)))
    tables = {
        option: _read(option, file, names) for option, file in files.items() if file is not None
    }
    number_of = _numbers_of_words([table for table in tables.values() if table.has_words])
    guidance = {}
    for option, table in tables.items():
        ids = [number_of[name] if table.has_words else int(name) for name in table.classes]
        guidance[option] = dict(enumerate(np.array([*ids, -1])[table.class_of].tolist()))
    return guidance


def _read(option: str, file: Any, names: list[str]) -> _ClassTable:
    if not isinstance(file, str):
        raise ValueError(f"method.{option} must name a file of nodes and ids, not {file!r}")
    path = Path(file).expanduser()
    nodes, options = Links(names, np.empty((2, 0), np.int64), None, None, "names"), Options()
    table = NodeTable(path, read_text(path, options), nodes, options, "labels")
    if option == "known" and len(nodes.names) > len(names):
        raise GraphFileError(f"{path}: {nodes.names[len(names)]!r} is no node of the graph")
    classes, numbers = number_classes(table.classes(len(nodes.names)))
    if numbers.shape[1] > 1:
        raise GraphFileError(f"{path}: each node must have one cluster, but some have several")
    return _ClassTable(path, classes, numbers[:, 0])


def _numbers_of_words(tables: list[_ClassTable]) -> dict[str, int]:
    """Of all the files together, so that a word has one id in both."""
    words = sorted({name for table in tables for name in table.classes})
    if words:
        files = " and ".join(table.path.name for table in tables)
        listed = _listed([f"{word} is {number}" for number, word in enumerate(words)])
        warnings.warn(f"the classes in {files} go in sorted order: {listed}", stacklevel=1)
    return {word: number for number, word in enumerate(words)}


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
