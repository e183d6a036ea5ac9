"""Classes and features from tables keyed by node name."""

from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg.datasets._files.links import Links, as_whole_number, match_key, number_names
from neuromap_pyg.datasets._files.options import (
    MISSING,
    TOTALS,
    Options,
    find_name,
    is_number,
    plain,
)
from neuromap_pyg.datasets._files.tables.layout import find_table
from neuromap_pyg.datasets._files.tables.table import Table
from neuromap_pyg.datasets._files.text import GraphFileError

KEY_NAMES = ["(node|vertex)(id|name)?", "id", "name"]
#: Names of a column or attribute of classes, the likeliest first.
CLASS_NAMES = ["(modularity)?class|gt|groundtruth|community|cluster|module|group|category|club"]
_LABEL_NAMES = [*CLASS_NAMES, "labels?|y"]


class NodeTable:
    """A file with a row per node. Nodes that the graph lacks join it, without links."""

    def __init__(self, path: Path, text: bytes, links: Links, options: Options, what: str) -> None:
        self.what = what
        self.table = table = find_table(path, text, options, _is_header)
        spell = as_whole_number if options.numeric_ids else str
        lookups = [
            {match_key(name): index for index, name in enumerate(names)}
            for names in (links.names, links.ids or [])
        ]
        self.key = _key_column(table, lookups)
        texts = range(table.width) if what == "labels" else [self.key]
        self.frame = frame = table.read(texts, ragged=what == "labels" and not table.header)
        names = [spell(cell.strip()) for cell in frame[self.key].tolist()]
        keys = list(map(match_key, names))
        lookup = max(lookups, key=lambda lookup: sum(key in lookup for key in keys[:1000]))
        # communities.csv guards some names against spreadsheets with an apostrophe.
        nodes = [lookup.get(key, lookup.get(key.removeprefix("'"), -1)) for key in keys]
        self.nodes = np.array(nodes, np.int64)
        if self.nodes.max() < 0:
            raise table.error(
                0, f"no row names a node of the graph, whose nodes are {links.names[:3]} and so on"
            )
        if "" in keys:
            raise table.error(keys.index(""), "the node's name is missing")
        if len(set(keys)) < len(keys):
            seen: dict[str, int] = {}
            row = next(row for row, key in enumerate(keys) if seen.setdefault(key, row) != row)
            raise table.error(row, f"{keys[row]!r} has a row already")

        self.columns = [c for c in frame if c != self.key and (frame[c] != "").any()]
        if table.header and not table.header[0] and 0 in self.columns:  # pandas' row numbers
            self.columns.remove(0)
        if not self.columns:
            raise table.error(0, f"there are node names, but no {what}")
        if self._starts_with_unknown_header():
            self.frame, self.nodes = frame.iloc[1:], self.nodes[1:]
            links.notes.append(f"took the first row of {path.name} for a header")

        new = self.nodes < 0
        if new[-1] and keys[-1].casefold() in TOTALS:
            raise table.error(len(keys) - 1, "this looks like a row of totals; remove it")
        if new.any():
            self.nodes[new] = np.arange(new.sum()) + len(links.names)
            links.names = links.names + list(compress(names[-len(new) :], new))
            links.ids = links.ids and links.ids + links.names[len(links.ids) :]
            links.notes.append(
                f"added the names that only {path.name} lists as nodes without links "
                f"({new.sum():,}, such as {links.names[-1]!r})"
            )
            if options.numeric_ids is None:
                links.merge_spellings(path, None)

    def class_columns(self) -> list[int]:
        """The column of classes; several only in LFR's lists of communities."""
        if self.table.header:
            named = find_name([self.table.header[c] for c in self.columns], _LABEL_NAMES)
            if named is not None:
                return [self.columns[named]]
        elif (self.frame[self.columns[-1]] == "").any():
            return self.columns
        texts = [column for column in self.columns if is_text(self.frame[column])]
        if len(self.columns) == 1 or (len(texts) == 1 and not self.table.header):
            return texts or self.columns
        raise GraphFileError(
            f"{self.table.path}: cannot tell which of the columns "
            f"{self.table.header or self.columns} holds the classes; name it class in a header"
        )

    def classes(self, num_nodes: int) -> np.ndarray:
        """Class names [N, M], "" for none."""
        columns = self.class_columns()
        cells = np.full((num_nodes, len(columns)), "", object)
        cells[self.nodes] = self.frame[columns].astype(str).to_numpy()
        return cells

    def y_repeats(self, classes: np.ndarray) -> bool:
        """Whether a column `y`, which may also be a coordinate, divides the nodes as `classes`."""
        column = find_name(self.table.header or [], ["y"])
        if column is None:
            return False
        known = classes[self.nodes] >= 0
        pairs = set(zip(self.frame[column][known], classes[self.nodes][known], strict=True))
        is_one_to_one = len(pairs) == len(dict(pairs)) == len({label for _, label in pairs})
        return is_one_to_one and len(pairs) < int(known.sum())  # distinct values match by chance

    def features(self, names: list[str], notes: list[str], classes: list[str | int]) -> np.ndarray:
        """float32 [N, F], without the columns whose names or positions are in `classes`."""
        listed = np.zeros(len(names), bool)
        listed[self.nodes] = True
        if not listed.all():
            raise GraphFileError(
                f"{self.table.path}: there is no row for {names[listed.argmin()]!r} "
                f"(nodes without features: {(~listed).sum():,})"
            )
        # A table that serves for both must not hand the classes to an unsupervised method.
        header = (self.table.header or []) + [""] * self.frame.shape[1]
        class_names = [*CLASS_NAMES, "labels?", *(plain(c) for c in classes if isinstance(c, str))]
        left_out = [
            column
            for column in self.columns
            if column in classes
            or (header[column] and find_name([header[column]], class_names) == 0)
            or (header[column] and is_text(self.frame[column]))
        ]
        columns = sorted(set(self.columns) - set(left_out))
        if left_out:
            notes.append(f"left {', '.join(map(self.table.title, left_out))} out of the features")
        if not columns:
            raise self.table.error(0, "no column holds features, which are numbers")
        return feature_values(self.table, self.frame, columns)[np.argsort(self.nodes)]

    def _starts_with_unknown_header(self) -> bool:
        """Such as "character,house", which only the graph's names tell from data."""
        if self.table.header or self.what != "labels" or self.nodes[0] >= 0:
            return False
        first, values = self.frame.iloc[0], self.frame[self.columns[0]]
        return not any(map(is_number, map(str, first))) and (values == values.iloc[0]).sum() == 1


def feature_values(table: Table, frame: Any, columns: list[int]) -> np.ndarray:
    """float32 [rows, F]."""
    header = (table.header or []) + [""] * frame.shape[1]
    x = np.empty((len(columns), len(frame)), np.float32)
    for values, column in zip(x, columns, strict=True):
        numbers = table.numbers(frame, column, f"feature {header[column]}".strip())
        if (huge := np.abs(numbers) > np.finfo(np.float32).max).any():
            raise table.error(huge.argmax(), "a feature is too large for float32")
        values[:] = numbers
    return x.T


def number_classes(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The names of the classes, and `cells` as their numbers; −1 where missing or -1."""
    written, codes = number_names(cells.ravel())
    spelled = np.array(list(map(as_whole_number, written)), object)
    known = ~np.isin(spelled, [*MISSING, "-1"])
    ids = np.full(len(written), -1)
    names, ids[known] = number_names(spelled[known])
    return names, ids[codes].reshape(cells.shape)


def is_text(column: Any) -> bool:
    return column.dtype.kind == "O" and not any(is_number(str(cell).strip()) for cell in column)


def _is_header(cells: list[str]) -> bool:
    keyed = find_name(cells, KEY_NAMES) is not None
    if len(cells) < 2 or (keyed and len(cells) == 2 and is_number(cells[1])):
        return False
    return keyed or (not cells[0] and len(cells) > 2)


def _key_column(table: Table, lookups: list[dict[str, int]]) -> int:
    """The column that names the nodes: by its header, or else the first whose cells do."""
    rows, header = table.head, table.header or []
    named = [find_name(header, [pattern]) for pattern in KEY_NAMES]
    candidates = [*(column for column in named if column is not None), 0, *range(len(header))]
    for column in candidates:
        keys = {match_key(cells[column]) for cells in rows if column < len(cells)}
        if any(key in lookup for key in keys for lookup in lookups) and (
            column in (0, *named) or len(keys) == len(rows)
        ):
            return column
    return candidates[0]
