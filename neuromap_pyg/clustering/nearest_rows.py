"""Each unit row's nearest others: exact where that is cheap, otherwise within k-means cells.

Faiss would do the same, but once it is imported, Infomap's package crashes the process: their SWIG
bindings share a table of types.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_evenly
from neuromap_pyg.clustering.kmeans import stratified_sample

_MAX_EXACT_ON_CPU, _MAX_EXACT_ON_GPU = 1 << 13, 1 << 18
_CPU_BLOCK, _GPU_BLOCK = 1 << 21, 1 << 28  # cosines held at once
_PROBED_CELLS, _KMEANS_STEPS, _SAMPLE_PER_CELL = 4, 4, 32
_MAX_CELL_GROWTH = 8  # over the mean size, since equal rows crowd into one cell
_FIRST_STRETCH = 16


def nearest_rows(rows: Tensor, count: int, queried: Tensor) -> Tensor:
    """For each of the ids `queried` [Q], the `count` other `rows` [N, d] of highest cosine.

    Returns ids [Q, min(count, N − 1)]. Where too few are found, the query's own fills up.
    """
    wanted = min(count + 1, len(rows))
    is_exact = len(rows) <= (_MAX_EXACT_ON_CPU if rows.is_cpu else _MAX_EXACT_ON_GPU)
    found = _exact(rows, rows[queried], wanted) if is_exact else _in_cells(rows, queried, wanted)
    own = queried.unsqueeze(1)
    # Among equal rows a query need not find itself; then its last neighbour goes instead.
    kept = (found == own).to(torch.int8).argsort(dim=1, stable=True)[:, :-1]
    return torch.where(found < 0, own, found).gather(1, kept)


class _Nearest(NamedTuple):
    """For each query, the nearest rows met so far: [Q, count] each, the nearest first."""

    cosines: Tensor
    ids: Tensor

    @staticmethod
    def none(like: Tensor, num_queries: int, count: int) -> "_Nearest":
        cosines = like.new_full((num_queries, count), -torch.inf)
        return _Nearest(cosines, torch.full_like(cosines, -1, dtype=torch.int64))

    def meet(self, queries: Tensor, places: Tensor, rows: Tensor, ids: Tensor) -> None:
        """Compare the `queries` [B, d] at `places` [B] with the `rows` [n, d] of these `ids`."""
        block = max((_CPU_BLOCK if rows.is_cpu else _GPU_BLOCK) // len(rows), 1)
        for part, at in zip(queries.split(block), places.split(block), strict=True):
            cosines = part @ rows.T
            if backend_for(cosines) == "numba":
                bounds = split_evenly(len(part), 2 * len(rows))
                run_ranges(_keep_highest, bounds, *map(array, (cosines, ids, at, *self)))
            else:
                count = self.ids.size(1)
                cosines, column = cosines.topk(min(count, len(rows)))
                self.cosines[at], best = torch.cat([self.cosines[at], cosines], 1).topk(count)
                self.ids[at] = torch.cat([self.ids[at], ids[column]], 1).gather(1, best)


@kernel
def _keep_highest(
    start: int,
    stop: int,
    cosines: np.ndarray,
    ids: np.ndarray,
    places: np.ndarray,
    kept_cosines: np.ndarray,
    kept_ids: np.ndarray,
) -> None:
    """An insertion sort into the two `kept` arrays, without branches, which would be mispredicted.

    Stretches of doubling length are sifted for the few cosines above the lowest kept one.
    """
    width, count = cosines.shape[1], kept_ids.shape[1]
    passed = np.empty(width, np.uint32)
    for query in range(start, stop):
        place, first = np.uint64(places[query]), 0
        while first < width:
            end = min(2 * first + _FIRST_STRETCH, width)
            lowest, num_passed = kept_cosines[place, count - 1], np.uint64(0)
            for column in range(np.uint64(first), np.uint64(end)):
                passed[num_passed] = column
                num_passed += np.uint64(cosines[query, column] > lowest)
            for index in range(num_passed):
                cosine, row = cosines[query, passed[index]], ids[passed[index]]
                for rank in range(count):
                    held_cosine, held_row = kept_cosines[place, rank], kept_ids[place, rank]
                    swaps = cosine > held_cosine
                    kept_cosines[place, rank] = cosine if swaps else held_cosine
                    kept_ids[place, rank] = row if swaps else held_row
                    cosine, row = held_cosine if swaps else cosine, held_row if swaps else row
            first = end


def _exact(rows: Tensor, queries: Tensor, count: int) -> Tensor:
    """The ids [Q, count] of the rows of highest cosine."""
    nearest = _Nearest.none(rows, len(queries), count)
    places, ids = (torch.arange(len(part), device=rows.device) for part in (queries, rows))
    nearest.meet(queries, places, rows, ids)
    return nearest.ids


def _in_cells(rows: Tensor, queried: Tensor, count: int) -> Tensor:
    """As `_exact`, among the few cells nearest to each query; −1 where those hold too few."""
    num_cells = math.isqrt(len(rows))
    cells = _exact(_cell_centers(rows, num_cells), rows, min(_PROBED_CELLS, num_cells))
    members, probes = (_by_cell(c.flatten(), num_cells) for c in (cells[:, 0], cells[queried]))
    nearest = _Nearest.none(rows, len(queried), count)
    for inside, probing in zip(members, probes, strict=True):
        inside, places = inside[: _MAX_CELL_GROWTH * num_cells], probing // cells.size(1)
        if len(inside) and len(places):
            queries = rows.index_select(0, queried.index_select(0, places))
            nearest.meet(queries, places, rows.index_select(0, inside), inside)
    return nearest.ids


def _cell_centers(rows: Tensor, num_cells: int) -> Tensor:
    """Spherical k-means on a sample. It starts from random rows, as cells should be of one size."""
    generator = torch.Generator().manual_seed(0)
    sample = stratified_sample(rows, _SAMPLE_PER_CELL * num_cells, generator)
    centers = stratified_sample(sample, num_cells, generator)
    for _ in range(_KMEANS_STEPS):
        cell = _exact(centers, sample, 1).flatten()
        centers = normalize(torch.zeros_like(centers).index_add_(0, cell, sample))
    return centers


def _by_cell(cell: Tensor, num_cells: int) -> tuple[Tensor, ...]:
    """For each cell, the places in `cell` that name it."""
    return cell.argsort(stable=True).split(torch.bincount(cell, minlength=num_cells).tolist())
