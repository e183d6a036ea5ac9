"""Parquet files and workbooks as CSV text, so that all tables are read by the same rules."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path
from typing import Any

from neuromap_pyg.datasets._files.options import Options, find_name
from neuromap_pyg.datasets._files.text import GraphFileError, check_unpacked_size, read_bytes

# What unpacking a damaged workbook raises, and what parsing it does.
_UNPACKING = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError
_PARSING = SyntaxError, ValueError, TypeError, LookupError


def parquet_as_csv(path: Path, options: Options) -> bytes:
    _require("pyarrow", "parquet")
    import pyarrow.csv
    import pyarrow.parquet

    content, text = io.BytesIO(read_bytes(path, options)), io.BytesIO()
    try:
        file = pyarrow.parquet.ParquetFile(content)
        stored = [field.name for field in file.schema_arrow if not field.type.num_fields]
        index, ranges = _pandas_index(file.schema_arrow)
        names = [*stored, *ranges]
        # The names of rows belong first, unless that shifts the positions that the user gave.
        if int not in map(type, (options.source, options.target, options.weight)):
            names.sort(key=lambda name: name not in index)
        header = ["" if name == "__index_level_0__" else name.replace('"', '""') for name in names]
        text.write(",".join(f'"{name}"' for name in header).encode() + b"\n")
        for batch in file.iter_batches(columns=stored):
            table = pyarrow.table(batch)
            for name, ids in ranges.items():
                table = table.append_column(name, pyarrow.array(islice(ids, len(batch))))
            no_header = pyarrow.csv.WriteOptions(include_header=False)
            pyarrow.csv.write_csv(table.select(names), text, no_header)
            check_unpacked_size(path, text.tell(), options)
    except (pyarrow.ArrowException, OSError) as error:
        raise GraphFileError(f"{path}: not a valid Parquet table: {error}") from None
    return text.getvalue()


def _pandas_index(schema: Any) -> tuple[list[str], dict[str, Iterator[int]]]:
    """The names of the index; and its ids if they have a name, but only their range is stored."""
    parts = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges: dict[str, Iterator[int]] = {
        str(part["name"]): count(part["start"], part["step"])
        for part in parts
        if isinstance(part, dict) and part["name"] not in (None, *schema.names)
    }
    return [*(part for part in parts if isinstance(part, str)), *ranges], ranges


def xlsx_as_csv(path: Path, options: Options, usual_sheet: str) -> bytes:
    """The sheet that the user names, or the only one, or the one with the usual name."""
    _require("openpyxl", "xlsx")
    import pandas as pd

    content = io.BytesIO(read_bytes(path, options))
    try:
        size = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
    except _UNPACKING:
        raise GraphFileError(f"{path}: not an xlsx workbook, or one with a password") from None
    check_unpacked_size(path, size, options)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
            book = pd.read_excel(
                content, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except (*_UNPACKING, *_PARSING) as error:
        raise GraphFileError(f"{path}: not a valid xlsx workbook: {error}") from None
    names = [name for name, sheet in book.items() if sheet.shape[1] > 1]
    usual = 0 if len(names) == 1 else find_name(names, [usual_sheet])
    name = options.sheet or (None if usual is None else names[usual])
    if name not in names:
        raise GraphFileError(
            f"{path}: cannot tell which of the sheets {names} to read; pass sheet for the links, "
            "and name a sheet of labels or features 'nodes'"
        )
    cells = book[name].fillna("")
    filled = cells.loc[:, (cells != "").any()]
    return filled.to_csv(header=False, index=False, lineterminator="\n").encode()


def _require(library: str, extra: str) -> None:
    if find_spec(library) is None:
        raise ImportError(f"reading {extra} needs {library}: pip install 'neuromap-pyg[{extra}]'")
