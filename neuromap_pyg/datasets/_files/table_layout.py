"""Find a table's separator, header and first row from the top of its file."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from neuromap_pyg.datasets._files.table import (
    SAMPLE_LINES,
    SPACES,
    Table,
    has_decimal_comma,
    split_rows,
)
from neuromap_pyg.datasets._files.text import GraphFileError

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces"}
_MAX_TITLE_LINES = 12
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Dialect:
    """What the user has said of a table; None leaves it to the file."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    comments: str = "#%"

    def __post_init__(self) -> None:
        if self.separator not in (None, *SEPARATORS) or self.decimal not in (None, ".", ","):
            raise ValueError(
                f"separator must be one of {list(SEPARATORS)} and decimal '.' or ',', "
                f"not {self.separator!r} and {self.decimal!r}"
            )


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def plain(name: str) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def find_table(
    path: Path, text: bytes, dialect: Dialect, is_header: Callable[[list[str]], bool]
) -> Table:
    """The table in `text`. `is_header` recognises column names that the caller knows."""
    sample, remarks = _sample(text, dialect.comments)
    if not sample:
        hint = "; if names start with # or %, pass comments=''" if len(remarks) > 1 else ""
        raise GraphFileError(f"{path}: there are no rows of data{hint}")
    lines = [match[0].decode() for match in sample]
    separator = dialect.separator or _separator(lines, is_header)
    rows = [_cells(line, separator) for line in lines]
    width = _usual_width(rows)

    first = _first_data_row(rows, width, is_header) if dialect.header is not False else 0
    if max(first, bool(dialect.header)) == len(rows):
        raise GraphFileError(f"{path}: there are no rows of data below the header")
    if first and lines[first - 1].count('"') % 2 and lines[first].count('"') % 2:
        first -= 1  # no title, but a quoted name with a line break
    elif first and 1 < len(rows[first - 1]) < width and not is_header(rows[first - 1]):
        # Straight above rows of names, two cells are a row that lacks its last ones.
        adjacent = sample[first - 1].end() == sample[first].start()
        first -= adjacent and not all(is_number(row[0]) for row in rows[first:])
    first = max(first, 1) if dialect.header else first
    header = None
    if first and (dialect.header or is_header(rows[first - 1]) or len(rows[first - 1]) == width):
        header = rows[first - 1]
    notes = []
    if titles := lines[: first - (header is not None)]:
        more = f" and {len(titles) - 1} more above the table" if len(titles) > 1 else ""
        notes.append(f"skipped the line {titles[0].strip()[:40]!r}{more}")
    if header is None and dialect.header is not False and remarks:  # as in SNAP's files
        named = _cells(remarks[-1], separator), _cells(remarks[-1], SPACES)
        header = next((c for c in named if len(c) == width and is_header(c)), None)

    start = sample[first].start()
    text, count = blank_comments(text, start, dialect.comments, separator)
    if count:
        notes.append(f"skipped comments among the rows ({count:,})")

    width = len(header) if header else width
    decimal, cells = dialect.decimal, [cell for row in rows[first:] for cell in row[1:]]
    if decimal is None and separator == ";" and any("," in c and is_number(c) for c in cells):
        decimal = ","
    if decimal is None and separator != "," and any(map(has_decimal_comma, cells)):
        decimal = ","
    # Room for empty cells at the ends of rows spares the reader its slow path.
    if all(len(row) <= width for row in rows[first:]):
        width = max(width, len(next(split_rows([lines[first]], separator))))
    return Table(path, text, start, separator, width, decimal, header, notes)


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


def find_name(names: list[str], patterns: list[str]) -> int | None:
    """The position of the name that matches the earliest pattern."""
    matches = (i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, plain(name)))
    return next(matches, None)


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
    for separator in splitting:
        if any(is_header(_cells(line, separator)) for line in lines[:_MAX_TITLE_LINES]):
            return separator
    return next(iter(splitting), ",")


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
