"""Find a table's separator, header and first row from the top of its file."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from neuromap_pyg.datasets._files.options import SEPARATORS, SPACES, Options, is_number, plain
from neuromap_pyg.datasets._files.tables.table import (
    SAMPLE_LINES,
    Table,
    has_decimal_comma,
    split_rows,
)
from neuromap_pyg.datasets._files.text import GraphFileError

_MAX_TITLE_LINES = 12
_COMMENTS_HINT = "; if names start with # or %, pass comments=''"


def find_table(
    path: Path, text: bytes, options: Options, is_header: Callable[[list[str]], bool]
) -> Table:
    """The table in `text`. `is_header` recognises column names that the caller knows."""
    sample, remarks = _sample(text, options.comments)
    if not sample:
        hint = _COMMENTS_HINT if len(remarks) > 1 else ""
        raise GraphFileError(f"{path}: there are no rows of data{hint}")
    lines = [match[0].decode() for match in sample]
    separator = options.separator or _separator(lines, is_header)
    rows = [_cells(line, separator) for line in lines]
    width = _usual_width(rows)

    first, header = 0, None
    if options.header is not False:
        first, header = _header(sample, rows, width, options, is_header)
    if first == len(rows):
        hint = _COMMENTS_HINT if text[sample[-1].end() :].strip() else ""
        raise GraphFileError(f"{path}: there are no rows of data below the header{hint}")
    notes = []
    if titles := lines[: first - (header is not None)]:
        more = f" and {len(titles) - 1} more above the table" if len(titles) > 1 else ""
        notes.append(f"skipped the line {titles[0].strip()[:40]!r}{more}")
    start = sample[first].start()
    if header and not all(map(is_number, header)):  # files that were joined repeat their headers
        text = _blank_repeats(text, start, sample[first - 1][0].rstrip(b"\n"), notes)
    if header is None and options.header is not False and remarks:
        header = _header_in_comment(remarks[-1], separator, width, is_header)
    text, count = blank_comments(text, start, options.comments, separator)
    if count:
        notes.append(f"skipped comments among the rows ({count:,})")

    width = len(header) if header else width
    decimal, cells = options.decimal, [cell for row in rows[first:] for cell in row[1:]]
    if decimal is None and separator == ";" and any("," in c and is_number(c) for c in cells):
        decimal = ","
    if decimal is None and separator != "," and any(map(has_decimal_comma, cells)):
        decimal = ","
    # Room for empty cells at the ends of rows spares the reader its slow path.
    if all(len(row) <= width for row in rows[first:]):
        width = max(width, len(next(split_rows([lines[first]], separator))))
    return Table(path, text, start, separator, width, decimal, header, notes)


def _header(
    sample: list[re.Match[bytes]],
    rows: list[list[str]],
    width: int,
    options: Options,
    is_header: Callable[[list[str]], bool],
) -> tuple[int, list[str] | None]:
    """Which of `rows` is the first of data, and the header above it if there is one."""
    top = range(min(len(rows) - 1, _MAX_TITLE_LINES))
    index = next((index for index in top if len(rows[index]) >= max(width - 1, 2)), None)
    if index is not None:
        quoted = sample[index + 1][0].startswith(b'"')
        if header := _above_row_names(rows[index], rows[index + 1 :], quoted):
            return index + 1, header

    first = _first_data_row(rows, width, is_header)
    if 0 < first < len(rows):
        above, below = sample[first - 1], sample[first]
        if above[0].count(b'"') % 2 and below[0].count(b'"') % 2:
            first -= 1  # no title, but a quoted name with a line break
        elif 1 < len(rows[first - 1]) < width and not is_header(rows[first - 1]):
            # Straight above rows of names, two cells are a row that lacks its last ones.
            adjacent = above.end() == below.start()
            first -= adjacent and not all(is_number(row[0]) for row in rows[first:])
    first = max(first, 1) if options.header else first
    names = rows[first - 1] if first else []
    if len(names) < 4 and all(map(is_number, names)):  # counts, or the numbers of the columns
        return first, None
    return first, names if options.header or is_header(names) or len(names) == width else None


def _above_row_names(row: list[str], below: list[list[str]], quoted: bool) -> list[str] | None:
    """`row` as the header of a table whose first column names its rows, if it is one."""
    keys = [cells[0] for cells in below if cells]
    is_short = bool(row[0]) and all(len(cells) == len(row) + 1 for cells in below)  # as R writes it
    header = ["", *row] if is_short else row
    corner, *names = header
    if len(set(keys)) < len(keys) or is_number(corner):
        return None
    is_complete = len(keys) == len(names) or len(keys) >= SAMPLE_LINES - _MAX_TITLE_LINES
    if is_complete and len(keys) > 2 and set(keys) <= set(names):  # a square matrix
        return header
    are_names = not any(map(is_number, names)) or names == list(map(str, range(len(names))))
    if corner or not are_names:
        return None
    starts = [0] if names[0] == "0" else [0, 1]  # pandas counts from 0, and R from 1
    counted = keys in [[str(start + i) for i in range(max(len(keys), 3))] for start in starts]
    rest_are_numbers = all(is_number(cell) for cells in below for cell in cells[1:])
    by_r = quoted and (rest_are_numbers or "".join(keys).isdecimal())
    return header if not is_short or counted or by_r else None


def _header_in_comment(
    comment: str, separator: str, width: int, is_header: Callable[[list[str]], bool]
) -> list[str] | None:
    """As in SNAP's files. Where the comment could be prose, its names must be known ones."""
    is_prose = separator == SPACES or f"{separator} " in comment
    for cells in _cells(comment, separator), _cells(comment, SPACES):
        if len(cells) == width and (is_header(cells) or not is_prose):
            return None if any(map(is_number, cells)) else cells
        is_prose = True
    return None


def _blank_repeats(text: bytes, start: int, line: bytes, notes: list[str]) -> bytes:
    if text.find(line, start) < 0:
        return text
    body, count = re.subn(rb"(?m)^(\xef\xbb\xbf)?" + re.escape(line) + b"$", b"", text[start:])
    if count:
        notes.append(f"skipped repeats of the header ({count:,})")
    return text[:start] + body


def blank_comments(text: bytes, start: int, markers: str, separator: str) -> tuple[bytes, int]:
    """`text` with the comments after `start` removed, line numbers kept; and their count."""
    if not any(text.find(marker.encode(), start) >= 0 for marker in markers):
        return text, 0
    marker = f"[{re.escape(markers)}]"
    body, whole = re.subn(rf"\n[ \t]*{marker}.*", "\n", "\n" + text[start:].decode())
    # After data, a marker must stand alone: C# and #metoo are names.
    after = r"[ \t]" if separator == SPACES else r"\d[ \t]"
    rest = '[^"\n]*' if separator == SPACES else f'[^"\n{re.escape(separator)}]*'
    body, partial = re.subn(rf"(?m){marker}(?<={after}.) {rest}$", "", body)
    return text[:start] + body[1:].encode(), whole + partial


def _sample(text: bytes, markers: str) -> tuple[list[re.Match[bytes]], list[str]]:
    """The first lines that have content, and the comments above them."""
    sample: list[re.Match[bytes]] = []
    remarks = []
    for match in re.finditer(rb".+\n?", text):
        line = match[0].decode().strip()
        if line.startswith(tuple(markers)):
            if not sample:
                remarks.append(line.lstrip(markers + " \t"))
        elif line.strip(' \t,;|"'):
            sample.append(match)
            if len(sample) == SAMPLE_LINES:
                break
    return sample, remarks


def _cells(line: str, separator: str) -> list[str]:
    """A line's cells, without the empty ones at its end."""
    try:
        cells = [cell.strip() for cell in next(split_rows([line], separator), [])]
    except csv.Error:
        return [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _usual_width(rows: list[list[str]]) -> int:
    counts = Counter(len(row) for row in reversed(rows))
    return max(counts, key=lambda width: (width > 1, counts[width]))


def _separator(lines: list[str], is_header: Callable[[list[str]], bool]) -> str:
    tail = lines[len(lines) // 2 :]  # below any title
    words = [line.split() for line in tail]
    if all(len(row) > 1 and all(map(is_number, row)) for row in words):
        return SPACES if any(" " in line for line in tail) else "\t"
    # In "a b 0,5" the comma is no separator.
    if all(len(row) == len(words[0]) > 2 and is_number(row[-1]) for row in words) and not any(
        re.search(r"[\t;,|]", line.strip().removesuffix(row[-1]))
        for line, row in zip(tail, words, strict=True)
    ):
        return SPACES
    splitting = [
        separator
        for separator in SEPARATORS
        if 2 * sum(len(next(split_rows([line[:10_000]], separator))) > 1 for line in tail)
        >= len(tail)
    ]
    for line in lines[:_MAX_TITLE_LINES]:
        # Words like "from" and "to" within a cell are no header.
        separator = next((s for s in splitting if len(_cells(line, s)) > 1), None)
        if separator and is_header(_cells(line, separator)):
            return separator
    in_use = (s for s in SEPARATORS if any(s in line.strip() for line in lines))
    return next(iter(splitting), next(in_use, ","))


def _first_data_row(
    rows: list[list[str]], width: int, is_header: Callable[[list[str]], bool]
) -> int:
    def recurs(index: int) -> bool:
        later = {cell for row in rows[index + 1 :] for cell in row[:2]}
        return any(cell in later for cell in rows[index][:2] if cell)

    top = range(min(len(rows), _MAX_TITLE_LINES))
    for index in top:
        if is_header(rows[index]) and not (index and recurs(index)):
            return index + 1

    tail = [row for row in rows[max(len(rows) // 2, 1) :] if len(row) == width]
    numeric = [c for c in range(width) if tail and all(is_number(row[c]) for row in tail)]
    for index in top:
        row = rows[index]
        if index == len(rows) - 1 or all(map(is_number, row)):
            return index
        if len(row) == width:
            # Names for columns of numbers, or a pair of names like gene1 and gene2.
            named = numeric and not any(map(is_number, row))
            if recurs(index) or not (named or _is_name_pair(row, rows[index + 1 :])):
                return index
        elif len(row) > 1 and recurs(index) and not (0 in numeric and not is_number(row[0])):
            return index
    return 0


def _is_name_pair(row: list[str], later: list[list[str]]) -> bool:
    pair = re.fullmatch(r"(.{2,}?)(1 \1[2]|a \1b)", " ".join(map(plain, row[:2])))
    return pair is not None and not any(pair[1] in plain(c) for row in later for c in row[:2])
