"""A file's content, within limits. It is read once, from start to end, so that a pipe will do."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neuromap_pyg.datasets._files.options import Options

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MAX_LINE = 1_000_000  # characters
_MARKUP = re.compile(rb"\s*[<{\[]|.{0,1000}?graph\s*\[")  # XML, JSON and GML may be one line
# A compressed file may unpack to this many bytes, or to this many times its size.
_FREE_BYTES, _MAX_RATIO = 1 << 28, 100
_PIECE = 1 << 18  # characters; decoding more at once would leave the CPU's cache


class GraphFileError(ValueError):
    """A file is broken, or can be read in more than one way. The message says where and why."""


def read_bytes(path: Path, options: Options) -> bytes:
    return b"".join(_pieces(path, options, mode="rb"))


def read_text(path: Path, options: Options) -> bytes:
    """The text in UTF-8, which pandas and SciPy parse in place, with \\n for every line break."""
    text, line_length, cause = io.BytesIO(), 0, None
    decoding = {"mode": "rt", "encoding": options.encoding, "errors": "surrogateescape"}
    try:
        for piece in _pieces(path, options, **decoding):
            piece, nul, _ = piece.partition("\0")
            line_length += piece.find("\n") if "\n" in piece else len(piece)
            if line_length > _MAX_LINE and not _MARKUP.match(text.getbuffer()):
                cause = f"this line is longer than the limit of {_MAX_LINE:,} characters"
                break
            if "\n" in piece:
                line_length = len(piece) - piece.rfind("\n") - 1
            text.write(piece.encode())
            if nul:
                cause = "a NUL character, which text never has; for UTF-16, pass the encoding"
                break
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):
            text.write(error.object[: error.start].encode())
        cause = (
            f"this is not {options.encoding} text; save it as UTF-8 text (from a spreadsheet: CSV "
            "UTF-8), or pass its encoding, such as cp1252 or utf-16"
        )
    if cause:
        raise error_at(path, text.getvalue(), text.tell(), cause)
    return text.getvalue()


def check_unpacked_size(path: Path, size: int, options: Options) -> None:
    limit = options.max_bytes or max(_FREE_BYTES, _MAX_RATIO * path.stat().st_size)
    if size > limit:
        raise GraphFileError(
            f"{path}: its decompressed size passes the limit of {int(limit):,} bytes; if you trust "
            "the file, pass a larger max_bytes"
        )


def error_at(path: Path, text: bytes, offset: int, cause: str) -> GraphFileError:
    line = text.count(b"\n", 0, offset) + 1
    return GraphFileError(f"{path}, line {line}: {cause}")


def _pieces(path: Path, options: Options, **mode: str) -> Iterator[Any]:
    opener, size = OPENERS.get(path.suffix.lower(), open), 0
    with opener(path, **mode) as file:
        try:
            while piece := file.read(_PIECE):
                size += len(piece)
                if opener is not open or options.max_bytes:
                    check_unpacked_size(path, size, options)
                yield piece
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise GraphFileError(f"{path}: cannot be read or decompressed: {error}") from None
