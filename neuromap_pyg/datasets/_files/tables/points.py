"""A table of points: a row of features for each, and no links."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options, find_name, is_number
from neuromap_pyg.datasets._files.tables.layout import find_table
from neuromap_pyg.datasets._files.tables.node_tables import (
    CLASS_NAMES,
    KEY_NAMES,
    feature_values,
    is_text,
)
from neuromap_pyg.datasets._files.tables.table import Table
from neuromap_pyg.datasets._files.text import GraphFileError

_ID_TITLE = re.compile(r"(?i:.*[\W_]id|index|unnamed: \d+)|.*[a-z](Id|ID)")


def read_points(path: Path, text: bytes, options: Options) -> Links:
    """Columns of ids, of classes and of other text are no features, but attributes."""
    table = find_table(path, text, options, _is_header)
    header = table.header or []
    key = _key_column(table)
    frame = table.read([] if key is None else [key])
    others = [column for column in table.columns if column != key]
    titles = {column: "".join(header[column : column + 1]) for column in others}
    aside = [
        column
        for column in others
        if titles[column] == options.labels
        or is_text(frame[column])
        or _ID_TITLE.fullmatch(titles[column])
        or _holds_classes(titles[column], frame[column], header)
    ]
    columns = [column for column in others if column not in aside]
    if not columns:
        raise GraphFileError(f"{path}: no column holds features, which are numbers")
    notes = list(table.notes)
    if aside:
        notes.append(f"left {', '.join(map(table.title, aside))} out of the features")
    attributes = {
        titles[column] or f"column {column}": frame[column].astype(str).str.strip().tolist()
        for column in aside
    }
    names = list(map(str, range(len(frame)))) if key is None else _names(table, frame[key])
    x = np.ascontiguousarray(feature_values(table, frame, columns))
    ends = np.zeros((2, 0), np.int64)
    return Links(names, ends, None, False, "points", notes, attributes, x=x, are_points=True)


def _is_header(cells: list[str]) -> bool:
    """pandas numbers the columns that have no titles; a bare 0,1 may well be a point."""
    is_keyed = len(cells) > 1 and (not cells[0] or find_name(cells[:1], KEY_NAMES) == 0)
    is_numbered = len(cells) > 2 and cells == list(map(str, range(len(cells))))
    return is_keyed or is_numbered or not any(map(is_number, cells))


def _holds_classes(title: str, cells: Any, header: list[str]) -> bool:
    """`y` may also be a coordinate."""
    if find_name([title], ["y"]) == 0:
        are_few = cells.dtype.kind in "iu" and 2 * cells.nunique() <= len(cells)
        return are_few and find_name(header, ["x"]) is None
    return find_name([title], [*CLASS_NAMES, "labels?|target"]) == 0


def _key_column(table: Table) -> int | None:
    """By its header; or the first, if that has no title or holds different texts."""
    if table.header and (named := find_name(table.header, KEY_NAMES)) is not None:
        return named
    cells = [row[0].strip() for row in table.head]
    are_names = not any(map(is_number, cells)) and len(set(cells)) == len(cells)
    return 0 if are_names or (table.header and not table.header[0]) else None


def _names(table: Table, cells: Any) -> list[str]:
    names = cells.str.strip()
    if (names == "").any():
        raise table.error((names == "").argmax(), "the point's name is missing")
    if (is_repeat := names.duplicated()).any():
        raise table.error(is_repeat.argmax(), f"{names[is_repeat.argmax()]!r} has a row already")
    return names.tolist()
