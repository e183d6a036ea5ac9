"""A sparse matrix cut into tiles, for many products with vectors that outgrow the CPU's cache.

Row by row, nearly every entry would wait for its part of the vector. A tile reads one stretch of
it. Each row still adds up its entries from left to right.
"""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges, split_rows

# An entry's place in its tile takes two 16-bit numbers. In a narrow tile, few entries in a row
# wait for each other's sum.
_TILE_ROWS, _TILE_COLUMNS = 1 << 16, 1 << 13


class TiledMatrix:
    """From a square matrix's compressed rows, with weights as kernels take them."""

    def __init__(self, ptr: np.ndarray, col: np.ndarray, weight: np.ndarray) -> None:
        self.bounds = [0]
        for stop in split_rows(ptr, 16)[1:]:
            self.bounds += [*range(self.bounds[-1] + _TILE_ROWS, stop, _TILE_ROWS), stop]
        self.places, self.weight = np.empty((len(col), 2), np.uint16), np.empty_like(weight)
        found = run_ranges(_cut_rows, self.bounds, ptr, col, weight, self.places, self.weight)
        self.tile_ptr = dict(zip(self.bounds[:-1], found, strict=True))

    def multiply(self, vector: np.ndarray, out: np.ndarray) -> None:
        def multiply_rows(start: int, stop: int) -> None:
            _multiply_tiles(self.tile_ptr[start], self.places, self.weight, vector, out[start:stop])

        run_ranges(multiply_rows, self.bounds)


@kernel
def _cut_rows(
    start: int,
    stop: int,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    places: np.ndarray,
    tiled_weight: np.ndarray,
) -> np.ndarray:
    """A counting sort of the rows' entries into the last two arrays. Returns the tiles' bounds."""
    cursor = np.zeros(len(ptr) // _TILE_COLUMNS + 3, np.int64)
    cursor[0] = cursor[1] = ptr[start]
    for entry in range(np.uint64(ptr[start]), np.uint64(ptr[stop])):
        cursor[np.uint32(col[entry]) // _TILE_COLUMNS + 2] += 1
    for tile in range(2, len(cursor)):
        cursor[tile] += cursor[tile - 1]
    for row in range(start, stop):
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            tile, column = divmod(int(col[entry]), _TILE_COLUMNS)
            slot = np.uint64(cursor[tile + 1])
            cursor[tile + 1] += 1
            places[slot, 0], places[slot, 1] = row - start, column
            if len(weight) > 1:
                tiled_weight[slot] = weight[entry]
    if len(weight) == 1:
        tiled_weight[0] = weight[0]
    return cursor[:-1]


@kernel
def _multiply_tiles(
    tile_ptr: np.ndarray,
    places: np.ndarray,
    weight: np.ndarray,
    vector: np.ndarray,
    out: np.ndarray,
) -> None:
    out[:] = 0
    for tile in range(len(tile_ptr) - 1):
        stretch = vector[tile * _TILE_COLUMNS :]
        entries = range(np.uint64(tile_ptr[tile]), np.uint64(tile_ptr[tile + 1]))
        if len(weight) == 1:
            factor = weight[0]
            for entry in entries:
                out[places[entry, 0]] += factor * stretch[places[entry, 1]]
        else:
            for entry in entries:
                out[places[entry, 0]] += weight[entry] * stretch[places[entry, 1]]
