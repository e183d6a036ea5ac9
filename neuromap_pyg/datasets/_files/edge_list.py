"""Edge lists, as SNAP, KONECT, LFR, NetworkX, Gephi and spreadsheets write them."""

import re
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg.datasets._files.links import (
    WEIGHT_NAMES,
    Links,
    Weight,
    mirrored,
    number_ends,
)
from neuromap_pyg.datasets._files.table import Table
from neuromap_pyg.datasets._files.table_layout import (
    SEPARATORS,
    Dialect,
    find_name,
    find_table,
    is_number,
    plain,
)
from neuromap_pyg.datasets._files.text import GraphFileError, error_at

_NODE = "(node|vertex)?(id|name|label|index)?"
_SOURCE = re.compile(f"{_NODE}(source|src|from|origin|start|sender|citing){_NODE}|(node|id)[1a]")
_TARGET = re.compile(
    f"{_NODE}(target|tgt|trg|dst|dest|destination|to|end|receiver|recipient|cited){_NODE}"
    "|(node|id)[2b]"
)
_NO_WEIGHT = re.compile("time|date|year|dist|length|cost|type|label|class|layer|sign|id$|^ts?$")
_BIPARTITE = re.compile(rb"% *bip\b")


class _Columns(NamedTuple):
    ends: list[int]
    weights: int | None
    kinds: int | None  #: Gephi's Type: Directed or Undirected


def read_edge_list(
    path: Path,
    text: bytes,
    dialect: Dialect,
    source: str | int | None,
    target: str | int | None,
    weight: Weight,
) -> Links:
    if re.search(rb"(?m)^\S+ \S+ \{.*\}$", text[:2000]):  # NetworkX's attribute dictionaries
        text = _without_dictionaries(text)
    wanted = {plain(name) for name in (source, target, weight) if isinstance(name, str)}
    table = find_table(path, text, dialect, partial(_is_header, wanted))
    columns = _columns(table, source, target, weight)

    frame = table.read() if _has_integer_ids(table, columns) else None
    if frame is not None and (frame.dtypes[columns.ends] == np.int64).all():
        names, ends = number_ends([frame[end] for end in columns.ends])
    else:
        frame = table.read(columns.ends)
        names, ends = _named_ends(table, frame, columns.ends)
        _refuse_lost_names(path, text, table.start, names, dialect.comments)
    values = None if columns.weights is None else table.weights(frame, columns.weights)
    links = _links(table, columns, names, ends, values)
    if columns.kinds is not None:
        _follow_types(links, frame[columns.kinds])
    return links


def _is_header(wanted: set[str], cells: list[str]) -> bool:
    names = [plain(cell) for cell in cells]
    # node1 and node2 are as likely to be nodes; they head columns only by other signs.
    words = [name for name in names if not re.fullmatch("(node|id)[12ab]", name)]
    known = any(map(_SOURCE.fullmatch, words)) and any(map(_TARGET.fullmatch, words))
    return known or (bool(wanted) and wanted <= set(names))


def _has_integer_ids(table: Table, columns: _Columns) -> bool:
    cells = (row[end].strip() for row in table.head for end in columns.ends if row[end:])
    plausible = all(map(str.isdecimal, cells)) and not _BIPARTITE.match(table.text)
    return plausible and not table.has_padded_integers()


def _columns(
    table: Table, source: str | int | None, target: str | int | None, weight: str | int | None
) -> _Columns:
    header = table.header or []
    first, second, weights = (
        find_name(header, patterns) if given is None or given is True else _column(table, given)
        for given, patterns in [
            (source, [_SOURCE.pattern]),
            (target, [_TARGET.pattern]),
            (weight, WEIGHT_NAMES),
        ]
    )
    width = len(header) or max(i for row in table.head for i, c in enumerate(row, 1) if c.strip())
    if not header and width > 4 and source is None and weight is None:
        raise table.error(
            0,
            f"{width} columns without a header are no edge list; for a matrix use Matrix Market, "
            "or else pass the columns' positions from 0 as source, target and weight",
        )
    spare = [column for column in range(width) if column not in (first, second, weights)]
    if header and len(spare) > 2 and plain(header[spare[0]]) in ("", "id", "index", "edgeid"):
        spare.pop(0)
    if (first is None) != (second is None) and len(spare) > 1 and source is target is None:
        raise GraphFileError(
            f"{table.path}: cannot tell which of the columns {header} hold the two ends of an "
            "edge; pass source and target"
        )
    ends = [spare.pop(0) if end is None and spare else end for end in (first, second)]
    if ends[0] is None or ends[1] is None or ends[0] == ends[1]:
        raise table.error(
            0,
            "an edge needs a source and a target, in columns of their own with commas, "
            "semicolons, tabs or spaces between them",
        )
    # Under names that are all unknown, a third column of numbers means what it does without names.
    by_position = not header or (
        first is second is None
        and len(spare) == 1
        and not _NO_WEIGHT.search(plain(header[spare[0]]))
        and is_number("".join(table.head[0][spare[0] : spare[0] + 1]).strip())
    )
    if weights is None and weight is not False and (weight is True or by_position):
        weights = spare[0] if spare else None
    if weights is None and weight is True:
        raise table.error(0, "there is no column of weights")
    return _Columns([ends[0], ends[1]], weights, find_name(header, ["type"]))


def _column(table: Table, given: str | int) -> int | None:
    if given is False:
        return None
    column = given if isinstance(given, int) else find_name(table.header or [], [plain(given)])
    if column is None or not 0 <= column < table.width:
        known = table.header or f"0 to {table.width - 1}"
        raise GraphFileError(f"{table.path}: there is no column {given!r}, only {known}")
    return column


def _named_ends(table: Table, frame: Any, columns: list[int]) -> tuple[list[str], np.ndarray]:
    sides = [frame[column] for column in columns]
    if _BIPARTITE.match(table.text):  # KONECT numbers each side from 1
        sides = [
            cells.where(cells == "", side + cells)
            for side, cells in zip(["left ", "right "], sides, strict=True)
        ]
    names, ends = number_ends(sides)
    if "" in names:
        row, side = np.argwhere(names.index("") == ends.T)[0]
        raise table.error(row, f"the {'target' if side else 'source'} is missing")
    if b'"' in table.text:
        for index, name in enumerate(names):
            if "\n" in name and table.separator in name:
                raise table.error(np.argwhere(index == ends.T)[0, 0], "a quote is not closed")
    return names, ends


def _refuse_lost_names(path: Path, text: bytes, start: int, names: list[str], markers: str) -> None:
    """Where nodes have names like #metoo, a line that starts so need not be a comment."""
    for marker in markers:
        if text.find(marker.encode(), start) >= 0 and any(n.startswith(marker) for n in names):
            pattern = rf"(?m)^{re.escape(marker)}[^\s{re.escape(marker)}]"
            if line := re.search(pattern.encode(), text):
                cause = (
                    f"this may be a comment or an edge, since names here start with {marker}; "
                    f"pass comments='' to read such lines, or put a space after the {marker}"
                )
                raise error_at(path, text, line.start(), cause)


def _without_dictionaries(text: bytes) -> bytes:
    if b"'weight':" not in text:
        return re.sub(rb"(?m) \{.*\}$", b"", text)
    text = re.sub(rb"(?m) \{.*'weight': (?:np\.\w+\()?([^,)}]*).*$", rb" \1", text)
    return re.sub(rb"(?m) \{.*\}$", b" 1", text)


def _stated_direction(table: Table) -> bool | None:
    """What KONECT's or SNAP's opening comment says."""
    preamble = table.text[: table.start].decode()
    stated = re.search(r"(?mi)^% *(a?sym|bip)\b|^# *((?:un)?directed) (graph|network)", preamble)
    return None if stated is None else (stated[1] or stated[2]).lower() in ("asym", "directed")


def _follow_types(links: Links, column: Any) -> None:
    codes, kinds = column.factorize()
    kinds = [plain(str(kind)) for kind in kinds]
    if not set(kinds) <= {"directed", "undirected"}:
        return
    links.directed = "directed" in kinds
    if links.directed and "undirected" in kinds:
        both_ways = (np.array(kinds) == "undirected")[codes]
        links.ends, links.weight = mirrored(links.ends, links.weight, both_ways)


def _links(
    table: Table, columns: _Columns, names: list[str], ends: np.ndarray, weight: np.ndarray | None
) -> Links:
    """The links, with what the file's top says of them and notes on how it was read."""

    def title(column: int) -> str:
        named = table.header and column < len(table.header) and table.header[column]
        return repr(named) if named else f"column {column}"

    notes = [f"ends from {title(columns.ends[0])} and {title(columns.ends[1])}"]
    if columns.weights is not None:
        notes.append(f"weights from {title(columns.weights)}")
    filled = {column for row in table.head for column, cell in enumerate(row) if cell.strip()}
    if unused := sorted(filled - {*columns.ends, columns.weights, columns.kinds}):
        notes.append(f"ignored {', '.join(map(title, unused))}")
    notes += table.notes
    if not names[-1].isdecimal() and len(set(map(str.casefold, names))) < len(names):
        notes.append("names that differ only in letter case are different nodes")
    named_pair = not table.header and len(names) > 4 and not any(map(is_number, names[:2]))
    if named_pair and weight is None and np.count_nonzero(ends < 2) == 2:
        notes.append(f"took {names[:2]} for an edge; if that is a header, pass header=True")
    form = f"an edge list ({SEPARATORS[table.separator]}, {'a' if table.header else 'no'} header)"
    return Links(names, ends, weight, _stated_direction(table), form, notes)
