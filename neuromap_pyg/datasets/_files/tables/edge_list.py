"""Edge lists, as SNAP, KONECT, LFR, NetworkX, R, Gephi and spreadsheets write them."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg._graph.direction import is_symmetric, mirrored
from neuromap_pyg.datasets._files.links import Links, number_ends
from neuromap_pyg.datasets._files.matrix import is_matrix, read_matrix_table
from neuromap_pyg.datasets._files.options import SEPARATORS, Options, find_name, is_number, plain
from neuromap_pyg.datasets._files.tables import ends as end_columns
from neuromap_pyg.datasets._files.tables.layout import find_table
from neuromap_pyg.datasets._files.tables.table import Table
from neuromap_pyg.datasets._files.text import GraphFileError, error_at
from neuromap_pyg.datasets._files.weights import add_attribute_weights, choose_weights

_KONECT = re.compile(r"(?m)^% *(a?sym|bip)\b")
_DIRECTION = re.compile(
    r"(?i)\b(un|non-?|not |not an? )?directed\b(?! (?:by|at|to)\b)(\W{0,3}[:=]\s*(?:false|no|0)\b)?"
)
# NetworkX ends a row with the link's attributes: a b {'weight': 2}
_DICTIONARY = re.compile(rb"(?m)^([^{\n]+)[ \t,;|](\{(?:'.*)?\})[ \t]*$")
_ENTRY = re.compile(r"'([^']*)': (?:np\.\w+\()?'?([^,)}']*)")
# A third column under such a name is not taken for weights by its position alone.
_NO_STRENGTH = re.compile(
    "dist|length|cost|type|label|class|layer|rank|order|step|round|season|week|age$|^[pq](val|$)"
)


def read_table(path: Path, text: bytes, options: Options) -> Links:
    dictionaries = []
    if _DICTIONARY.search(text[:5000]):
        dictionaries = [row[2].decode() for row in _DICTIONARY.finditer(text)]
        text = _DICTIONARY.sub(rb"\1", text)
    table = find_table(path, text, options, partial(end_columns.is_header, options))
    if is_matrix(table, options):
        return read_matrix_table(table, options)
    _refuse_uneven_rows(table, options)

    by_column = replace(options, weight=None) if dictionaries else options
    columns, guessed = end_columns.choose_ends(table, by_column)
    frame, links = _read_ends(table, columns, options)
    _refuse_lost_names(path, text, table.start, links.names, options.comments)
    if table.header is None and options.header is None:
        _refuse_possible_header(table, links)
    if guessed and not options.bipartite and not _KONECT.match(table.preamble):
        end_columns.refuse_likelier_ends(table, frame, columns, links)
    _split_sides(table, frame, columns, links, options)

    others = [column for column in table.columns if column not in columns]
    if dictionaries:
        if len(dictionaries) != len(frame):
            raise GraphFileError(f"{path}: some rows end in a dictionary, and others do not")
        add_attribute_weights(path, links, [dict(_ENTRY.findall(d)) for d in dictionaries], options)
    elif (weights := _weight_column(table, frame, columns, links, options)) is not None:
        links.weight = table.weights(frame, weights)
        links.notes.append(f"weights from {table.title(weights)}")
        others.remove(weights)
    kinds = find_name(table.header or [], ["type"])
    if kinds in others and _follow_types(links, frame[kinds]):
        others.remove(kinds)

    if others:
        links.notes.append(f"ignored {', '.join(map(table.title, others))}")
    links.notes += table.notes
    names = links.names
    if not names[-1].isdecimal() and len(set(map(str.casefold, names))) < len(names):
        links.notes.append("names that differ only in letter case are different nodes")
    return links


def _read_ends(table: Table, columns: list[int], options: Options) -> tuple[Any, Links]:
    """The table's cells, and its links without weights."""
    cells = (row[end].strip() for row in table.head for end in columns if row[end:])
    frame = table.read() if all(map(str.isdecimal, cells)) else None
    if frame is None or (frame.dtypes[columns] != np.int64).any() or table.has_padded_integers():
        frame = table.read(columns)
    names, ends = number_ends([frame[end] for end in columns])
    separator = "" if options.separator else f"{SEPARATORS[table.separator]}, "
    form = f"an edge list ({separator}{'a' if table.header else 'no'} header)"
    notes = [f"ends from {table.title(columns[0])} and {table.title(columns[1])}"]
    links = Links(names, ends, None, _stated_direction(table.preamble), form, notes)
    if frame.dtypes[columns[0]] == np.int64:
        return frame, links

    if "" in names:
        row, side = np.argwhere(np.equal(ends.T, names.index("")))[0]
        raise table.error(row, f"the {'target' if side else 'source'} is missing")
    if all(map(_splits_brackets, table.head)):
        raise table.error(
            0, "the separator splits a pair of brackets; remove them, or put quotes around names"
        )
    if b'"' in table.text:
        for index, name in enumerate(names):
            if "\n" in name and table.separator in name:
                raise table.error((ends == index).any(0).argmax(), "a quote is not closed")
    links.merge_spellings(table.path, options.numeric_ids)
    return frame, links


def _splits_brackets(row: list[str]) -> bool:
    """As Python prints a pair, "(1, 2)"; unlike the names in "(x) 1,y (2)"."""
    return bool(re.fullmatch(r"\([^)]*|\[[^]]*", row[0].strip()))


def _refuse_uneven_rows(table: Table, options: Options) -> None:
    if table.header or options.source is not None:
        return
    first, *rest = ([cell for cell in row if cell.strip()] for row in table.head)
    widths = {len(row) for row in rest}
    if len(widths) > 2 or len(first) > max(widths, default=len(first)) + 2:
        raise GraphFileError(
            f"{table.path}: its rows have from {min(widths)} to {max(len(first), *widths)} fields, "
            "as in an adjacency list or a METIS file, which are not read; write one edge to a row, "
            "with quotes around names that hold the separator"
        )
    is_odd = len(widths) == 1 and len(first) not in widths
    if (is_odd or (len(first) == 1 and 2 in widths)) and "".join(first).isdecimal():
        missing = "the target" if len(first) == 1 else "a weight"
        raise table.error(
            0, f"{missing} is missing, or this row is a count; to skip it, pass header=True"
        )


def _refuse_possible_header(table: Table, links: Links) -> None:
    """Refuse a first row that may name the columns, or count the nodes and edges."""
    first = [cell.strip() for cell in table.head[0] if cell.strip()]
    num_rows, meaning = links.ends.shape[1] - 1, None
    if "".join(first).isdecimal() and max(map(len, first)) < 19:
        counts = list(map(int, first))
        # In a tiny file, many an edge would pass for "M N".
        orders = [counts, counts[::-1]] if num_rows >= 10 else [counts]
        for *sizes, num_edges in orders:
            counts_rows = num_edges > 2 and num_rows in (num_edges, 2 * num_edges)
            if counts_rows and len(np.unique(links.ends[:, 1:])) <= max(sizes):
                meaning = "a count of the nodes and edges"
    # pandas names columns 0, 1 and 2 by default.
    numbered = table.separator == "," and first == ["0", "1", "2"][: len(first)]
    if (numbered and "2" not in links.names[:3]) or not any(map(is_number, first)):
        alone = sum(np.count_nonzero(links.ends == end) for end in links.ends[:, 0]) == 2
        if alone and len(links.names) > 4 and len(first) == len(table.columns):
            meaning = "a header, since no other row has its names"
    if meaning:
        raise table.error(
            0,
            f"this row may be an edge, or {meaning}; pass header=False to read it as an edge, or "
            "header=True not to",
        )


def _split_sides(
    table: Table, frame: Any, columns: list[int], links: Links, options: Options
) -> None:
    """Tell two kinds of node apart, or refuse where the same id may stand for one of each."""
    konect = _KONECT.match(table.preamble)
    titles = [table.header[end] for end in columns] if table.header else []
    if options.bipartite or (options.bipartite is None and konect and konect[1] == "bip"):
        named = len(set(filter(None, titles))) == 2
        links.split_sides(titles if named else ["left", "right"], always=bool(konect))
        return
    if options.bipartite is False or konect:
        return
    may_be_two = "bipartite" in table.preamble.lower()
    if titles:
        may_be_two |= end_columns.may_be_two_kinds(titles)
    elif len(table.columns) == 4 and frame[2].dtype.kind in "if":  # user, item, stars, time
        are_stars = 0 < frame[2].min() < frame[2].max() <= 5
        may_be_two |= are_stars and (links.ends[0] == links.ends[1]).any()
    if not may_be_two or is_symmetric(links.ends, None):
        return
    shared = links.used_by_side().all(axis=0)
    name = links.names[shared.argmax()]
    if shared.any() and (name.isdecimal() or shared.mean() < 0.1):
        raise GraphFileError(
            f"{table.path}: {name} stands in both {' and '.join(map(table.title, columns))}; pass "
            "bipartite=True if these are two kinds of node, such as users and items, or "
            "bipartite=False if that is one node"
        )


def _weight_column(
    table: Table, frame: Any, ends: list[int], links: Links, options: Options
) -> int | None:
    others = [column for column in table.columns if column not in ends]
    if not isinstance(options.weight, bool | None):
        if (column := table.column(options.weight)) in ends:
            raise GraphFileError(f"{table.path}: {table.title(column)} holds nodes, not weights")
        return column
    # After the ends, and under names that are all unknown, the next column means weights.
    after = max(ends) + 1
    third = table.key(after) if after in others else None
    if table.header:
        has_known_names = end_columns.is_header(Options(), table.header)
        if has_known_names or _NO_STRENGTH.search(plain(str(third))) or others[-1:] != [after]:
            third = None
    if _KONECT.match(table.preamble) and options.weight is None:
        return after if after in others else None
    # Row names and row numbers, as pandas and R write them, are no weights.
    if 0 in others and (table.counts_rows(frame, 0) or (table.header and not table.header[0])):
        others.remove(0)
    columns = {table.key(column): frame[column] for column in others}
    key = choose_weights(table.path, columns, links.ends, options, third)
    return None if key is None else others[list(columns).index(key)]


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


def _stated_direction(preamble: str) -> bool | None:
    """What KONECT's opening line says, or comments like SNAP's if they agree."""
    if konect := _KONECT.search(preamble):
        return konect[1] == "asym"
    stated = {bool(un) == bool(false) for un, false in _DIRECTION.findall(preamble)}
    return stated.pop() if len(stated) == 1 else None


def _follow_types(links: Links, column: Any) -> bool:
    """Obey Gephi's Type column, if that is what it is."""
    codes, kinds = column.factorize()
    kinds = [plain(str(kind)) for kind in kinds]
    if not set(kinds) <= {"directed", "undirected"}:
        return False
    links.directed = "directed" in kinds
    if links.directed and "undirected" in kinds:
        both_ways = (np.array(kinds) == "undirected")[codes]
        links.ends, links.weight = mirrored(links.ends, links.weight, both_ways)
    return True
