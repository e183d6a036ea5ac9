"""Each row's nearest others: exact where that is cheap, otherwise within k-means cells.

Faiss would do the same, but once it is imported, Infomap's package crashes the process: their SWIG
bindings share a table of types.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.runtime.arrays import stratified_sample
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_evenly

_MAX_EXACT_ON_CPU, _MAX_EXACT_ON_GPU = 1 << 13, 1 << 18
_CPU_BLOCK, _GPU_BLOCK = 1 << 21, 1 << 28  # products held at once
_PROBED_CELLS, _KMEANS_STEPS, _SAMPLE_PER_CELL = 4, 4, 32
_MAX_CELL_GROWTH = 8  # over the mean size, since equal rows crowd into one cell
_FIRST_STRETCH = 16


class Search(NamedTuple):
    """How rows are compared, and with how much effort."""

    by_distance: bool  #: Euclidean; otherwise by inner product, which suits unit rows
    is_exact: bool
    probed_cells: int


def nearest_rows(rows: Tensor, count: int, queried: Tensor) -> Tensor:
    """For each of the ids `queried` [Q], the `count` other unit `rows` [N, d] of highest cosine.

    Returns ids [Q, min(count, N − 1)]. Where too few are found, the query's own fills up.
    """
    is_exact = len(rows) <= (_MAX_EXACT_ON_CPU if rows.is_cpu else _MAX_EXACT_ON_GPU)
    search = Search(by_distance=False, is_exact=is_exact, probed_cells=_PROBED_CELLS)
    are_all = torch.equal(queried, torch.arange(len(rows), device=rows.device))
    queries = rows if are_all else rows[queried]
    return without_own(nearest_to(queries, rows, count + 1, search), queried)


def nearest_to(queries: Tensor, rows: Tensor, count: int, search: Search) -> Tensor:
    """The ids [Q, min(count, N)] of the `rows` nearest to each query, the nearest first.

    −1 fills up where the probed cells hold too few.
    """
    count = min(count, len(rows))
    if search.is_exact:
        return _exact(rows, queries, count, search.by_distance)
    return _in_cells(rows, queries, count, search)


def without_own(found: Tensor, queried: Tensor) -> Tensor:
    """`found` [Q, count] less each of the ids `queried` [Q], which stand in for −1 instead."""
    own = queried.unsqueeze(1)
    # Among equal rows a query need not find itself; then its last neighbour goes instead.
    kept = (found == own).to(torch.int8).argsort(dim=1, stable=True)[:, :-1]
    return torch.where(found < 0, own, found).gather(1, kept)


class _Nearest(NamedTuple):
    """For each query, the nearest rows met so far: [Q, count] each, the nearest first."""

    products: Tensor
    ids: Tensor

    @staticmethod
    def none(like: Tensor, num_queries: int, count: int) -> "_Nearest":
        products = like.new_full((num_queries, count), -torch.inf)
        return _Nearest(products, torch.full_like(products, -1, dtype=torch.int64))

    def meet(
        self, queries: Tensor, places: Tensor, rows: Tensor, ids: Tensor, by_distance: bool
    ) -> None:
        """Compare the `queries` [B, d] at `places` [B] with the `rows` [n, d] of these `ids`."""
        if by_distance:
            queries, rows = _distance_factors(queries, rows)
        block = max((_CPU_BLOCK if rows.is_cpu else _GPU_BLOCK) // len(rows), 1)
        for part, at in zip(queries.split(block), places.split(block), strict=True):
            products = part @ rows.T
            if backend_for(products) == "numba":
                bounds = split_evenly(len(part), 2 * len(rows))
                run_ranges(_keep_highest, bounds, *map(array, (products, ids, at, *self)))
            else:
                count = self.ids.size(1)
                products, column = products.topk(min(count, len(rows)))
                self.products[at], best = torch.cat([self.products[at], products], 1).topk(count)
                self.ids[at] = torch.cat([self.ids[at], ids[column]], 1).gather(1, best)


def _distance_factors(queries: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Two more columns each, so that their inner products are −½ ‖query − row‖²."""
    origin = rows.mean(0)
    queries, rows = queries - origin, rows - origin  # products lose digits far from the origin
    of_query, of_row = (part.square().sum(1, keepdim=True) / -2 for part in (queries, rows))
    return (
        torch.cat([queries, of_query, torch.ones_like(of_query)], 1),
        torch.cat([rows, torch.ones_like(of_row), of_row], 1),
    )


@kernel
def _keep_highest(
    start: int,
    stop: int,
    products: np.ndarray,
    ids: np.ndarray,
    places: np.ndarray,
    kept_products: np.ndarray,
    kept_ids: np.ndarray,
) -> None:
    """An insertion sort into the two `kept` arrays, without branches, which would be mispredicted.

    Stretches of doubling length are sifted for the few products above the lowest kept one.
    """
    width, count = products.shape[1], kept_ids.shape[1]
    passed = np.empty(width, np.uint32)
    for query in range(start, stop):
        place, first = np.uint64(places[query]), 0
        while first < width:
            end = min(2 * first + _FIRST_STRETCH, width)
            lowest, num_passed = kept_products[place, count - 1], np.uint64(0)
            for column in range(np.uint64(first), np.uint64(end)):
                passed[num_passed] = column
                num_passed += np.uint64(products[query, column] > lowest)
            for index in range(num_passed):
                product, row = products[query, passed[index]], ids[passed[index]]
                for rank in range(count):
                    held_product, held_row = kept_products[place, rank], kept_ids[place, rank]
                    swaps = product > held_product
                    kept_products[place, rank] = product if swaps else held_product
                    kept_ids[place, rank] = row if swaps else held_row
                    product, row = held_product if swaps else product, held_row if swaps else row
            first = end


def _exact(rows: Tensor, queries: Tensor, count: int, by_distance: bool) -> Tensor:
    nearest = _Nearest.none(rows, len(queries), count)
    places, ids = (torch.arange(len(part), device=rows.device) for part in (queries, rows))
    nearest.meet(queries, places, rows, ids, by_distance)
    return nearest.ids


def _in_cells(rows: Tensor, queries: Tensor, count: int, search: Search) -> Tensor:
    """As `_exact`, among the few cells nearest to each query."""
    num_cells, by_distance = math.isqrt(len(rows)), search.by_distance
    centers = _cell_centers(rows, num_cells, by_distance)
    probed = _exact(centers, queries, min(search.probed_cells, num_cells), by_distance)
    home = probed if queries is rows else _exact(centers, rows, 1, by_distance)
    members, probes = (_by_cell(cell.flatten(), num_cells) for cell in (home[:, 0], probed))
    nearest = _Nearest.none(rows, len(queries), count)
    for inside, probing in zip(members, probes, strict=True):
        inside, places = inside[: _MAX_CELL_GROWTH * num_cells], probing // probed.size(1)
        if len(inside) and len(places):
            asking, held = queries.index_select(0, places), rows.index_select(0, inside)
            nearest.meet(asking, places, held, inside, by_distance)
    return nearest.ids


def _cell_centers(rows: Tensor, num_cells: int, by_distance: bool) -> Tensor:
    """k-means on a sample. It starts from random rows, as cells should be of one size."""
    generator = torch.Generator().manual_seed(0)
    sample = stratified_sample(rows, _SAMPLE_PER_CELL * num_cells, generator)
    centers = stratified_sample(sample, num_cells, generator)
    for _ in range(_KMEANS_STEPS):
        cell = _exact(centers, sample, 1, by_distance).flatten()
        sums = torch.zeros_like(centers).index_add_(0, cell, sample)
        if by_distance:
            sizes = torch.bincount(cell, minlength=num_cells).unsqueeze(1)
            centers = torch.where(sizes > 0, sums / sizes, centers)
        else:
            centers = normalize(sums)
    return centers


def _by_cell(cell: Tensor, num_cells: int) -> tuple[Tensor, ...]:
    """For each cell, the places in `cell` that name it."""
    return cell.argsort(stable=True).split(torch.bincount(cell, minlength=num_cells).tolist())
