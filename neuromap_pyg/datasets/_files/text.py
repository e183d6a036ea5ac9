"""A file's content. It is read once, from start to end, so that a pipe will do."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PIECE = 1 << 18  # characters; decoding more at once would leave the CPU's cache


class GraphFileError(ValueError):
    """A file is broken, or can be read in more than one way. The message says where and why."""


def read_bytes(path: Path) -> bytes:
    return b"".join(_pieces(path, mode="rb"))


def read_text(path: Path, encoding: str) -> bytes:
    """The text in UTF-8, which pandas and SciPy parse in place, with \\n for every line break."""
    text = io.BytesIO()
    try:
        for piece in _pieces(path, mode="rt", encoding=encoding, errors="surrogateescape"):
            text.write(piece.encode())
    except UnicodeError as error:
        line = text.getvalue().count(b"\n") + 1
        if isinstance(error, UnicodeEncodeError):
            line += error.object.count("\n", 0, error.start)
        raise GraphFileError(
            f"{path}, line {line}: this is not {encoding} text; save it as UTF-8 text "
            "(from a spreadsheet: CSV UTF-8), or pass its encoding, such as cp1252 or utf-16"
        ) from None
    content = text.getvalue()
    if b"\0" in content:
        raise error_at(path, content, content.index(b"\0"), "a NUL character, which text never has")
    return content


def error_at(path: Path, text: bytes, offset: int, cause: str) -> GraphFileError:
    line = text.count(b"\n", 0, offset) + 1
    return GraphFileError(f"{path}, line {line}: {cause}")


def _pieces(path: Path, **options: str) -> Iterator[Any]:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, **options) as file:
            while piece := file.read(_PIECE):
                yield piece
    except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
        raise GraphFileError(f"{path}: cannot be decompressed: {error}") from None
