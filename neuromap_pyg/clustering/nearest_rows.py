"""Each unit row's nearest others: exact where that is cheap, otherwise within k-means cells.

Faiss would do the same, but once it is imported, Infomap's package crashes the process: their SWIG
bindings share a table of types.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg.clustering.kmeans import kmeans

_MAX_EXACT_ON_CPU, _MAX_EXACT_ON_GPU = 1 << 13, 1 << 18
_CPU_BLOCK, _GPU_BLOCK = 1 << 21, 1 << 28  # cosines held at once
_PROBED_CELLS, _KMEANS_STEPS = 4, 4
_MAX_CELL_GROWTH = 8  # over the mean size, since equal rows crowd into one cell


def nearest_rows(rows: Tensor, count: int, queried: Tensor) -> Tensor:
    """For each of the ids `queried` [Q], the `count` other `rows` [N, d] of highest cosine.

    Returns ids [Q, min(count, N − 1)]. Where too few are found, the query's own fills up.
    """
    wanted = min(count + 1, len(rows))
    is_exact = len(rows) <= (_MAX_EXACT_ON_CPU if rows.is_cpu else _MAX_EXACT_ON_GPU)
    _, found = (_exact if is_exact else _approximate)(rows, rows[queried], wanted)
    own = queried.unsqueeze(1)
    # Among equal rows a query need not find itself; then its last neighbour goes instead.
    kept = (found == own).to(torch.int8).argsort(dim=1, stable=True)[:, :-1]
    return torch.where(found < 0, own, found).gather(1, kept)


def _exact(rows: Tensor, queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest cosines [Q, count], and their rows' ids."""
    block = max((_CPU_BLOCK if rows.is_cpu else _GPU_BLOCK) // len(rows), 1)
    cosines, ids = zip(*((part @ rows.T).topk(count) for part in queries.split(block)), strict=True)
    return torch.cat(cosines), torch.cat(ids)


def _approximate(rows: Tensor, queries: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `_exact`, among the few cells nearest to each query; −1 where those hold too few."""
    num_cells = math.isqrt(len(rows))
    centers = normalize(kmeans(rows, num_cells, restarts=1, max_iter=_KMEANS_STEPS).centers)
    members = _by_cell(_exact(centers, rows, 1)[1].flatten(), num_cells)
    probed = _exact(centers, queries, min(_PROBED_CELLS, num_cells))[1]
    cosines = queries.new_full((len(queries), count), -torch.inf)
    ids = probed.new_full((len(queries), count), -1)
    for inside, probes in zip(members, _by_cell(probed.flatten(), num_cells), strict=True):
        inside, asking = inside[: _MAX_CELL_GROWTH * num_cells], probes // probed.size(1)
        if len(inside) and len(asking):
            near, place = _exact(rows[inside], queries[asking], min(count, len(inside)))
            cosines[asking], best = torch.cat([cosines[asking], near], 1).topk(count)
            ids[asking] = torch.cat([ids[asking], inside[place]], 1).gather(1, best)
    return cosines, ids


def _by_cell(cell: Tensor, num_cells: int) -> tuple[Tensor, ...]:
    """For each cell, the places in `cell` that name it."""
    return cell.argsort(stable=True).split(torch.bincount(cell, minlength=num_cells).tolist())
