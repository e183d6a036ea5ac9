"""Parquet files and workbooks as CSV text, so that all tables are read by the same rules."""

import io
import warnings
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path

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
        names = [field.name for field in file.schema_arrow if not field.type.num_fields]
        # pandas stores its index last. In CSV it comes first, where the names of rows belong.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        names.sort(key=lambda name: name not in index)
        header = ["" if name == "__index_level_0__" else name.replace('"', '""') for name in names]
        text.write(",".join(f'"{name}"' for name in header).encode() + b"\n")
        for batch in file.iter_batches(columns=names):
            pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
            check_unpacked_size(path, text.tell(), options)
    except (pyarrow.ArrowException, OSError) as error:
        raise GraphFileError(f"{path}: not a valid Parquet table: {error}") from None
    return text.getvalue()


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
