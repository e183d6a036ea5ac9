"""Adjacency matrices in Matrix Market's format, which SciPy parses, and in tables."""

import io
import re
from pathlib import Path

import numpy as np
import scipy.sparse

from neuromap_pyg.datasets._files.links import Links, declared_ids, match_key, positions
from neuromap_pyg.datasets._files.options import (
    MISSING,
    SPACES,
    TOTALS,
    Options,
    find_name,
    is_number,
)
from neuromap_pyg.datasets._files.tables.ends import SOURCE, named_ends
from neuromap_pyg.datasets._files.tables.layout import blank_comments
from neuromap_pyg.datasets._files.tables.table import NO_STRENGTH, SAMPLE_LINES, Table
from neuromap_pyg.datasets._files.text import GraphFileError, error_at

_BANNER = re.compile(
    rb"(?i)%MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+"
    rb"(general|symmetric)\b.*"
)
_NO_LINK = [*MISSING, "-"]


def read_matrix_market(path: Path, text: bytes, options: Options) -> Links:
    from scipy.io import mmread

    banner = _BANNER.search(text)
    if banner is None:
        raise GraphFileError(
            f"{path}: expected a line like '%%MatrixMarket matrix coordinate real general' at the "
            "top, for a real, integer or pattern matrix that is general or symmetric"
        )
    layout, field, symmetry = (word.decode().lower() for word in banner.groups())
    body = b"\n" * text.count(b"\n", 0, banner.end()) + text[banner.end() :] + b"\n"
    body = blank_comments(body, 0, "%", SPACES)[0]
    # SciPy drops the rest of a number without a word: of 1,5, and of 1.5 in a matrix of integers.
    if stray := body.translate(None, b"0123456789+-.eE \t\n"):
        raise error_at(path, body, body.index(stray[:1]), "entries are numbers like 2 or 0.5")
    field = "pattern" if field == "pattern" else "real"
    stored = symmetry if layout == "array" else "general"  # links stay as they are listed
    content = f"%%MatrixMarket matrix {layout} {field} {stored}".encode() + body
    try:
        matrix = scipy.sparse.coo_array(mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError, MemoryError) as error:
        raise GraphFileError(f"{path}: not valid Matrix Market: {error}") from None

    ends = np.stack([matrix.row, matrix.col], dtype=np.int64) + 1
    values = None if options.weight is False else matrix.data
    if values is not None and (wrong := (values < 0) | np.isinf(values)).any():
        entry = f"{tuple(ends[:, wrong.argmax()].tolist())} is {values[wrong.argmax()]}"
        raise GraphFileError(f"{path}: the entry {entry}, {NO_STRENGTH}")
    num_rows, num_columns = matrix.shape
    if num_rows == num_columns and not options.bipartite:
        ids, notes = declared_ids(num_rows, ends)
        names, directed = list(map(str, ids.tolist())), symmetry == "general"
        return Links(names, positions(ids, ends), values, directed, "Matrix Market", notes)

    if symmetry == "symmetric":
        raise GraphFileError(f"{path}: a symmetric matrix has one kind of node, and is square")
    (rows, notes), (columns, more) = map(declared_ids, matrix.shape, ends)
    ends = np.stack([positions(rows, ends[0]), len(rows) + positions(columns, ends[1])])
    sides = [list(map(str, ids.tolist())) for ids in (rows, columns)]
    return _two_sided(sides[0], sides[1], ends, values, "Matrix Market", notes + more)


def is_matrix(table: Table, options: Options) -> bool:
    """Whether a table is a matrix rather than an edge list. It is refused if it could be both."""
    if options.format or options.source is not None:
        return options.format == "matrix"
    header = table.header or []
    rows = [[cell.strip() for cell in row] + [""] * (table.width - len(row)) for row in table.head]
    cells = {cell for row in rows for cell in row[1:]} - set(_NO_LINK)
    texts = {cell for cell in cells if not is_number(cell)}
    num_texts = sum(cell in texts for row in rows for cell in row[1:])
    if len(table.columns) < 3 or 2 * num_texts >= len(rows):  # a few are faults, not a column
        return False
    keys = [row[0] for row in rows]
    has_keys = _has_row_names(header, keys)
    size = table.columns[-1] + 1 - has_keys
    is_square = len(rows) == min(size, SAMPLE_LINES)
    diagonal = {row[has_keys + i] for i, row in enumerate(rows)} if is_square else {"1"}
    is_hollow = diagonal <= {"0", "0.0", *_NO_LINK}
    # pandas' own names for three links, ",0,1,2" above rows 0, 1 and 2, look square too.
    names_itself = has_keys and is_square and set(keys) <= set(header[1:])
    if names_itself and (is_hollow or size > 3 or keys[0] != "0"):
        return True
    if find_name(header, [SOURCE]) is not None:
        return False
    has_two_kinds = header and not header[0] and not is_number(keys[0])
    has_only_column_names = header and is_hollow and size > 3
    if has_two_kinds or has_only_column_names:
        return True

    is_binary = len(rows) > 2 and cells <= {"0", "1", "0.0", "1.0"} and (has_keys or is_square)
    is_full = header or all(row[table.columns[-1]] for row in rows)  # unlike an adjacency list
    is_wide = size > 4 and len(rows) > 1 and not named_ends(header)
    if not (is_full and (is_hollow or is_binary or is_wide)):
        return False
    if options.bipartite and has_keys:
        return True
    raise table.error(
        0,
        f"these {len(table.columns)} columns may be a matrix, and no edge list; pass "
        "format='matrix', format='points' for features, or else the columns of the ends as "
        "source and target",
    )


def read_matrix_table(table: Table, options: Options) -> Links:
    """A matrix with a row to a line, perhaps with names above it and to its left."""
    header = table.header or []
    keys = [row[0].strip() for row in table.head]
    has_keys = not is_number(keys[0]) or _has_row_names(header, keys)
    if len(table.columns) < 2:
        raise table.error(0, "a matrix needs several columns")
    frame = table.read([0] if has_keys else [])
    entries = []
    for column in range(has_keys, table.columns[-1] + 1):
        if frame[column].dtype.kind == "O":
            cells = frame[column].astype(str).str.strip()
            frame[column] = cells.where(~cells.isin(_NO_LINK), "0")
        entries.append(scipy.sparse.csc_array(table.weights(frame, column)[:, None]))
    matrix = scipy.sparse.hstack(entries).tocsr().tocoo()
    ends = np.stack(matrix.coords, dtype=np.int64)
    values = None if options.weight is False else matrix.data

    is_square = matrix.shape[0] == matrix.shape[1]
    rows, columns = (list(map(str, range(size))) for size in matrix.shape)
    columns = header[has_keys:] or columns
    rows = [name.strip() for name in frame[0]] if has_keys else columns if is_square else rows
    place = {match_key(name): index for index, name in enumerate(rows)}
    if len(place) < len(rows) or len(set(columns)) < matrix.shape[1]:
        raise GraphFileError(f"{table.path}: two rows or columns of the matrix have the same name")
    if TOTALS & {rows[-1].casefold(), columns[-1].casefold()}:
        raise GraphFileError(f"{table.path}: the last row or column looks like totals; remove it")
    order = np.array([place.get(match_key(name), -1) for name in columns])
    named_alike = not header or (order >= 0).all()
    if options.bipartite or (not is_square and ((order < 0).all() or not (header and has_keys))):
        ends[1] += len(rows)
        return _two_sided(rows, columns, ends, values, "a matrix", table.notes)
    if not is_square or not (named_alike or options.bipartite is False):
        raise GraphFileError(
            f"{table.path}: the matrix's {len(rows)} rows ({rows[0]!r}, ...) and {len(columns)} "
            f"columns ({columns[0]!r}, ...) are not named alike; pass bipartite=True if they are "
            "two kinds of node, or bipartite=False if they are the same nodes in the same order"
        )
    if header and named_alike:
        ends[1] = order[ends[1]]
    is_triangle = (ends[0] <= ends[1]).all() or (ends[0] >= ends[1]).all()
    return Links(rows, ends, values, None if is_triangle else True, "a matrix", table.notes)


def _has_row_names(header: list[str], keys: list[str]) -> bool:
    if not header or len(set(keys)) < len(keys):
        return False
    return not header[0] or not is_number(keys[0]) or set(keys) <= set(header[1:])


def _two_sided(
    rows: list[str],
    columns: list[str],
    ends: np.ndarray,
    weight: np.ndarray | None,
    form: str,
    notes: list[str],
) -> Links:
    names = rows + columns
    if set(rows) & set(columns):
        names = [f"row {name}" for name in rows] + [f"column {name}" for name in columns]
    sides = np.repeat([0, 1], [len(rows), len(columns)])
    return Links(names, ends, weight, None, form, notes, sides=sides)
