"""Ask for what a kernel will read a few entries on, once a graph has outgrown the CPU's cache.

The CPU does not run ahead by itself, since it cannot foresee where a row ends. Without this,
similarities take 1.5 to 2 times as long at 300,000 nodes.
"""

from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.private.prefetch import prefetch
from neuromap_pyg._kernels.runtime.private.subroutine import subroutine

_CACHED_NODES = 1 << 16
_VALUES_AHEAD = 48
_ROWS_AHEAD = 24
_ROW_VALUES_AHEAD = 2


@subroutine
def fetch_value(values: np.ndarray, nodes: np.ndarray, place: int) -> None:
    """For a loop that reads `values[nodes[place]]`."""
    if len(values) > _CACHED_NODES:
        prefetch(values, _later(nodes, place, _VALUES_AHEAD))


@subroutine
def fetch_row(ptr: np.ndarray, col: np.ndarray, rows: np.ndarray, place: int) -> None:
    """For a loop that reads the row `rows[place]`: later rows' bounds, then their columns."""
    if len(ptr) > _CACHED_NODES:
        prefetch(ptr, _later(rows, place, 2 * _ROWS_AHEAD))
        row = _later(rows, place, _ROWS_AHEAD)
        first, last = ptr[row], ptr[row + np.uint64(1)] - 1
        prefetch(col, first)
        prefetch(col, (first + last) >> 1)
        prefetch(col, last)


@subroutine
def fetch_row_values(
    values: np.ndarray, ptr: np.ndarray, col: np.ndarray, rows: np.ndarray, place: int
) -> None:
    """For a loop that also reads a line of the matrix `values` for each of that row's columns."""
    if len(values) > _CACHED_NODES:
        row = _later(rows, place, _ROW_VALUES_AHEAD)
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + np.uint64(1)])):
            prefetch(values, col[entry] * values.shape[1])


@subroutine
def _later(nodes: np.ndarray, place: int, steps: int) -> np.uint64:
    later: Any = np.int64(place) + steps
    return np.uint64(nodes[np.uint64(min(later, len(nodes) - 1))])
