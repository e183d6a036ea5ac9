"""Adjacency matrices in Matrix Market's format, which SciPy parses."""

import io
import re
from pathlib import Path

import numpy as np

from neuromap_pyg.datasets._files.links import Links, Weight, declared_ids, positions
from neuromap_pyg.datasets._files.table import NO_STRENGTH, SPACES
from neuromap_pyg.datasets._files.table_layout import blank_comments
from neuromap_pyg.datasets._files.text import GraphFileError, error_at

_BANNER = re.compile(
    rb"(?i)%MatrixMarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+"
    rb"(general|symmetric)\b.*"
)


def read_matrix_market(path: Path, text: bytes, weight: Weight) -> Links:
    import scipy.io
    import scipy.sparse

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
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content)))
    except (ValueError, OverflowError, MemoryError) as error:
        raise GraphFileError(f"{path}: not valid Matrix Market: {error}") from None
    if matrix.shape[0] != matrix.shape[1]:
        raise GraphFileError(f"{path}: an adjacency matrix must be square, not {matrix.shape}")

    ends = np.stack([matrix.row, matrix.col], dtype=np.int64) + 1
    values = None if weight is False else matrix.data
    if values is not None and (wrong := (values < 0) | np.isinf(values)).any():
        entry = f"{tuple(ends[:, wrong.argmax()].tolist())} is {values[wrong.argmax()]}"
        raise GraphFileError(f"{path}: the entry {entry}, {NO_STRENGTH}")
    ids, notes = declared_ids(matrix.shape[0], ends)
    names = list(map(str, ids.tolist()))
    return Links(names, positions(ids, ends), values, symmetry == "general", "Matrix Market", notes)
