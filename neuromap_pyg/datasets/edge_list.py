"""Edge lists, as SNAP, KONECT, LFR, NetworkX, Gephi and spreadsheets write them."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg.datasets.links import Links, mirrored, number_integers, number_names, read_weights
from neuromap_pyg.datasets.table_layout import SEPARATORS, Dialect, find_table, plain
from neuromap_pyg.datasets.text_table import GraphFileError, Table

_NODE = "(node|vertex)?(id|name|label|index)?"
_SOURCE = re.compile(f"{_NODE}(source|src|from|origin|start|sender|citing){_NODE}|(node|id)[1a]")
_TARGET = re.compile(
    f"{_NODE}(target|tgt|trg|dst|dest|destination|to|end|receiver|recipient|cited){_NODE}"
    "|(node|id)[2b]"
)
#: Names of a column or attribute of weights, the likeliest first.
WEIGHT_NAMES = ["weight", ".*weights?.*", "value|strength|count|frequency|freq|w|wt"]


def read_edge_list(
    path: Path,
    text: str,
    dialect: Dialect,
    source: str | int | None,
    target: str | int | None,
    weight: str | int | bool | None,
) -> Links:
    wanted = {plain(name) for name in (source, target, weight) if isinstance(name, str)}

    def is_header(cells: list[str]) -> bool:
        names = [plain(cell) for cell in cells]
        # node1 and node2 are as likely to be nodes; they head columns only by other signs.
        words = [name for name in names if not re.fullmatch("(node|id)[12ab]", name)]
        known = any(map(_SOURCE.fullmatch, words)) and any(map(_TARGET.fullmatch, words))
        return known or (bool(wanted) and wanted <= set(names))

    if re.search(r"(?m)^\S+ \S+ \{.*\}$", text[:2000]):  # NetworkX's attribute dictionaries
        text = _without_dictionaries(text)
    table = find_table(path, text, dialect, is_header)
    columns, weights, kinds = _columns(table, source, target, weight)
    konect = re.match(r"% *(sym|asym|bip)\b", text)
    bipartite = konect is not None and konect[1] == "bip"

    first_row = next(table.rows())[1]
    integers = all(cell.strip().isdecimal() for i, cell in enumerate(first_row) if i in columns)
    frame = None
    if integers and not bipartite and not table.has_padded_integers():
        frame = table.read()
    if frame is not None and all(frame[column].dtype == np.int64 for column in columns):
        ids, ends = number_integers(np.stack([frame[column].to_numpy() for column in columns]))
        names = list(map(str, ids.tolist()))
    else:
        frame = table.read(columns)
        names, ends = _named_ends(table, frame, columns, bipartite)
        _refuse_lost_names(path, text, table.start, names, dialect.comments)

    values = None if weights is None else read_weights(table, frame, weights)
    links = Links(names, ends, values, _stated_direction(text[: table.start]), "")
    if kinds is not None:
        _follow_types(links, frame[kinds])
    links.format, links.notes = _describe(table, frame, columns, weights, kinds)
    return links


def find_name(names: list[str], patterns: list[Any]) -> int | None:
    """The position of the name that matches the earliest pattern."""
    matches = (i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, plain(name)))
    return next(matches, None)


def _columns(
    table: Table, source: str | int | None, target: str | int | None, weight: str | int | None
) -> tuple[list[int], int | None, int | None]:
    """The columns of the two ends, of the weights, and of Gephi's edge types."""
    header = table.header or []
    first, second, weights = (
        find_name(header, patterns) if given is None or given is True else _column(table, given)
        for given, patterns in [(source, [_SOURCE]), (target, [_TARGET]), (weight, WEIGHT_NAMES)]
    )
    width = len(header) or max(i for i, c in enumerate(next(table.rows())[1], 1) if c.strip())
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
    if weights is None and weight is not False and (weight is True or not header):
        weights = spare[0] if spare else None
    if weights is None and weight is True:
        raise table.error(0, "there is no column of weights")
    return [ends[0], ends[1]], weights, find_name(header, ["type"])


def _column(table: Table, given: str | int) -> int | None:
    if given is False:
        return None
    column = given if isinstance(given, int) else find_name(table.header or [], [plain(given)])
    if column is None or not 0 <= column < table.width:
        known = table.header or list(range(table.width))
        raise GraphFileError(f"{table.path}: there is no column {given!r}, only {known}")
    return column


def _named_ends(
    table: Table, frame: Any, columns: list[int], bipartite: bool
) -> tuple[list[str], np.ndarray]:
    cells = np.stack([frame[column].to_numpy() for column in columns], axis=1)
    if bipartite:  # KONECT numbers each side from 1
        cells = np.where(cells == "", "", np.array(["left ", "right "], object) + cells)
    names, codes = number_names(cells)
    if "" in names:
        row, side = np.argwhere(codes == names.index(""))[0]
        raise table.error(row, f"the {'target' if side else 'source'} is missing")
    if '"' in table.text:
        for index, name in enumerate(names):
            if "\n" in name and table.separator in name:
                raise table.error(np.argwhere(codes == index)[0, 0], "a quote is not closed")
    return names, np.ascontiguousarray(codes.T)


def _refuse_lost_names(path: Path, text: str, start: int, names: list[str], markers: str) -> None:
    """Where nodes have names like #metoo, a line that starts so need not be a comment."""
    for marker in markers:
        if text.find(marker, start) >= 0 and any(name.startswith(marker) for name in names):
            line = re.search(rf"(?m)^{re.escape(marker)}[^\s{re.escape(marker)}].*", text)
            if line:
                raise GraphFileError(
                    f"{path}, line {text.count(chr(10), 0, line.start()) + 1} ({line[0][:60]!r}): "
                    f"this may be a comment or an edge, since names here start with {marker}; "
                    f"pass comments='' to read such lines, or put a space after a comment's {marker}"
                )


def _without_dictionaries(text: str) -> str:
    if "'weight':" not in text:
        return re.sub(r"(?m) \{.*\}$", "", text)
    text = re.sub(r"(?m) \{.*'weight': (?:np\.\w+\()?([^,)}]*).*$", r" \1", text)
    return re.sub(r"(?m) \{.*\}$", " 1", text)


def _stated_direction(preamble: str) -> bool | None:
    """What KONECT's or SNAP's opening comment says."""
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


def _describe(
    table: Table, frame: Any, ends: list[int], weights: int | None, kinds: int | None
) -> tuple[str, list[str]]:
    def title(column: int) -> str:
        named = table.header and column < len(table.header) and table.header[column]
        return repr(named) if named else f"column {column}"

    form = f"an edge list ({SEPARATORS[table.separator]}, {'a' if table.header else 'no'} header)"
    notes = [f"ends from {title(ends[0])} and {title(ends[1])}"]
    if weights is not None:
        notes.append(f"weights from {title(weights)}")
    unused = [c for c in frame if c not in (*ends, weights, kinds) and (frame[c] != "").any()]
    if unused:
        notes.append(f"ignored {', '.join(map(title, unused))}")
    return form, notes + table.notes
