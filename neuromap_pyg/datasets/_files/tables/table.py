"""A table in a text file, read by pandas, with errors that name the line."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.threads import run_ranges
from neuromap_pyg.datasets._files.options import SPACES, find_name, plain
from neuromap_pyg.datasets._files.text import GraphFileError

SAMPLE_LINES = 100
NO_STRENGTH = "but a weight is a strength, without a sign; pass weight=False to ignore them"
_PIECE = 1 << 21  # bytes that a thread takes at a time


def split_rows(lines: Iterable[str], separator: str) -> Any:
    """A `csv.reader` that splits as pandas does."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@dataclass(frozen=True)
class Table:
    """The rows of `text` from the offset `start` on. Columns go by position."""

    path: Path
    text: bytes
    start: int
    separator: str
    width: int
    decimal: str | None = None  #: None where the file has yet to show it
    header: list[str] | None = None
    notes: list[str] = field(default_factory=list)  #: on what was skipped

    def read(self, text_columns: Collection[int] = (), *, ragged: bool = False) -> Any:
        """A `DataFrame` without the empty rows. Missing cells hold ""."""
        import pandas as pd

        try:
            frames = self._map_pieces(partial(self._parse, text_columns))
        except pd.errors.ParserError:  # perhaps a piece ended inside quotes
            frames = []
        # A column may also have become numbers in some pieces and text in others.
        if len({tuple(dtype.kind == "O" for dtype in frame.dtypes) for frame in frames}) != 1:
            try:
                frames = [self._parse(text_columns, self.text[self.start :])]
            except pd.errors.ParserError:
                frame = self._widened(ragged).read(text_columns)
                return frame if ragged else frame.iloc[:, : self.width]
        frame = pd.concat(frames, ignore_index=True)
        if all(dtype.kind == "O" for dtype in frame.dtypes):
            blank = frame[frame[0] == ""].map(lambda cell: not str(cell).strip())
            if blank.size:
                frame = frame.drop(blank.index[blank.all(axis=1)]).reset_index(drop=True)
        return frame

    def numbers(self, frame: Any, column: int, meaning: str, advice: str = "") -> np.ndarray:
        """A column as finite float64 values."""
        import pandas as pd

        if self.separator == ";" and self.decimal is None:
            self._refuse_thousands_points(column, meaning)
        cells = values = frame[column]
        if cells.dtype.kind not in "iuf":
            cells = cells.astype(str).str.strip()
            values = pd.to_numeric(self._with_points(cells, meaning), errors="coerce")
        values = values.to_numpy(np.float64)
        if not np.isfinite(values).all():
            row = np.isfinite(values).argmin()
            cell = str(cells.iloc[row])
            cause = f"{cell!r} is not a finite number" if cell else "is missing"
            raise self.error(row, f"the {meaning} {cause}{advice}")
        return values

    def weights(self, frame: Any, column: int) -> np.ndarray:
        weight = self.numbers(frame, column, "weight", "; correct it, or pass weight=False")
        if weight.min(initial=0) < 0:
            raise self.error((weight < 0).argmax(), f"the weight is negative, {NO_STRENGTH}")
        return weight

    @staticmethod
    def counts_rows(frame: Any, column: int) -> bool:
        return frame[column].dtype == np.int64 and bool((frame[column].diff()[1:] == 1).all())

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The line on which each row starts, and its cells. Slow: for finding faults."""
        lines = io.BytesIO(self.text)
        lines.seek(self.start)
        reader = split_rows(map(bytes.decode, lines), self.separator)
        first = line = self.text.count(b"\n", 0, self.start) + 1
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield line, cells
                line = first + reader.line_num
        except csv.Error:
            raise GraphFileError(f"{self.path}, line {line}: a quote is never closed") from None

    @cached_property
    def head(self) -> list[list[str]]:
        """The cells of the first rows."""
        return [cells for _, cells in islice(self.rows(), SAMPLE_LINES)]

    @cached_property
    def columns(self) -> list[int]:
        """Those with a name, or with a cell in the first rows."""
        rows = [self.header or [], *self.head]
        filled = {column for row in rows for column, cell in enumerate(row) if cell.strip()}
        return sorted(column for column in filled if column < self.width)

    @cached_property
    def preamble(self) -> str:
        """The comments above the rows."""
        return "\n".join(re.findall(r"(?m)^[ \t]*[#%].*", self.text[: self.start].decode()))

    def column(self, key: str | int) -> int:
        """The position of the column that the user means."""
        header = self.header or []
        column = header.index(key) if isinstance(key, str) and key in header else key
        found = find_name(header, [plain(column)]) if isinstance(column, str) else column
        if found is None or not 0 <= found < self.width:
            known = header or f"0 to {self.width - 1}"
            raise GraphFileError(f"{self.path}: there is no column {key!r}, only {known}")
        return found

    def key(self, column: int) -> str | int:
        """A column's name, or its position where it has none of its own."""
        name = "".join((self.header or [])[column : column + 1])
        return name if name and self.column(name) == column else column

    def title(self, column: int) -> str:
        key = self.key(column)
        return repr(key) if isinstance(key, str) else f"column {key}"

    def error(self, row: Any, cause: str) -> GraphFileError:
        line, cells = next(islice(self.rows(), int(row), None), ("at the end", []))
        shown = self.separator.join(cells)
        shown = shown if len(shown) <= 60 else shown[:60] + "..."
        return GraphFileError(f"{self.path}, line {line} ({shown!r}): {cause}")

    def has_padded_integers(self) -> bool:
        """Whether a cell starts like 007, +7 or -7, and is no plain whole number."""

        def search(piece: bytes) -> bool:
            data = np.frombuffer(b"\n" + piece, np.uint8)
            before, first, second = data[:-2], data[1:-1], data[2:]
            odd = (first == ord("0")) | (first == ord("+")) | (first == ord("-"))
            odd &= second - np.uint8(ord("0")) < 10
            return bool((odd & ((before <= ord('"')) | (before == ord(self.separator)))).any())

        return any(self._map_pieces(search))

    def _map_pieces(self, work: Callable[[bytes], Any]) -> list[Any]:
        """`work` on runs of whole lines, in threads. pandas does so itself only for a path."""
        bounds = [self.start]
        while cut := self.text.find(b"\n", bounds[-1] + _PIECE) + 1:
            bounds.append(cut)
        bounds.append(len(self.text))
        return run_ranges(lambda start, stop: work(self.text[start:stop]), bounds)

    def _parse(self, text_columns: Collection[int], piece: bytes) -> Any:
        import pandas as pd

        # A made-up first row fixes the width and keeps text as text, much faster than `dtype` does.
        first = self.separator.join("x" if c in text_columns else "0" for c in range(self.width))
        return pd.read_csv(
            io.BytesIO(f"{first}\n".encode() + piece),
            sep=r"\s+" if self.separator == SPACES else self.separator,
            header=None,
            decimal="," if self.decimal == "," != self.separator else ".",
            na_filter=False,
            skipinitialspace=b" " in piece,
            low_memory=False,
        ).iloc[1:]

    def _widened(self, ragged: bool) -> "Table":
        """The table with room for its longest row, where the surplus is allowed or empty."""
        width, row = self.width, 0
        for row, (_, cells) in enumerate(self.rows()):
            if not ragged and "".join(cells[self.width :]).strip():
                raise self.error(
                    row,
                    f"{len(cells)} fields, where the table has {self.width}; put quotes around "
                    "a name or number that holds the separator. An adjacency list is not read",
                )
            width = max(width, len(cells))
        if width == self.width:
            raise self.error(row, "a quote is never closed, or the row has too many separators")
        return replace(self, width=width)

    def _refuse_thousands_points(self, column: int, meaning: str) -> None:
        """Spreadsheets that separate with semicolons may write 980, 1.250 and 12."""
        cells = [row[column].strip() if row[column:] else "" for row in self.head]
        grouped = [bool(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell)) for cell in cells]
        others = [cell for cell, has_point in zip(cells, grouped, strict=True) if not has_point]
        if any(grouped) and others and all(cell.isdecimal() and len(cell) < 4 for cell in others):
            raise self.error(
                grouped.index(True),
                f"the point in the {meaning} may mark decimals or thousands; pass decimal='.' or "
                "remove the thousands separators",
            )

    def _with_points(self, cells: Any, meaning: str) -> Any:
        commas = cells.str.fullmatch(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?")
        if not commas.any() and self.decimal != ",":
            return cells
        points = cells.str.contains(".", regex=False)
        if self.decimal == "." or points.any():
            row = commas.argmax() if self.decimal != "," else points.argmax()
            raise self.error(
                row,
                f"the {meaning} {cells.iloc[row]!r} is written unlike the others; use one decimal "
                "mark, and no thousands separators",
            )
        if self.decimal is None and not any(map(has_decimal_comma, cells[commas])):
            raise self.error(
                commas.argmax(),
                f"the comma in the {meaning} {cells[commas].iloc[0]!r} may mark decimals or "
                "thousands; pass decimal=',' or remove the thousands separators",
            )
        return cells.str.replace(",", ".", regex=False)


def has_decimal_comma(cell: str) -> bool:
    """True for 1,5 and 0,125, but not for 1,250."""
    number = re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell)
    return bool(number) and not re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)
