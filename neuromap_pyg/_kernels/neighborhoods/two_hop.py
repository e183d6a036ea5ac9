"""Score the rows of a matrix that share a column, and keep the best, a few rows at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.neighborhoods.pair_score import pair_score, scalar_score
from neuromap_pyg._kernels.runtime.arrays import run_sums, split_by_work
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.private.lookahead import fetch_row, fetch_row_values
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights, weight_at

_CHUNK_PATHS = 1 << 23


class Search(NamedTuple):
    matrix: Csr
    transposed: Csr
    multiply: bool  #: as in `common_neighbors`
    formula: int  #: as in `pair_score`
    size: Tensor  #: float64 [N]
    excluded: Csr | None  #: pairs to leave out
    top_k: int  #: per row; with 0, every partner below the row, so that each pair comes once
    threshold: float


def partners(search: Search, rows: Tensor, paths: Tensor) -> tuple[Tensor, ...]:
    """Row, partner and score of each pair kept. `paths` counts the two-hop paths of each row.

    Scores that are equal in float32 are ties, which go to the lower partner.
    """
    if backend_for(rows) != "numba":
        chunks = split_by_work(paths, _CHUNK_PATHS) or [slice(0)]
        found = [_search_chunk(search, rows[chunk]) for chunk in chunks]
        return tuple(map(torch.cat, zip(*found, strict=True)))
    found = run_ranges(
        _search_rows,
        split_rows(np.append(0, array(paths).cumsum()), 4),
        array(rows),
        _parts(search.matrix),
        _parts(search.transposed),
        search.multiply,
        search.formula,
        array(search.size),
        (search.excluded or search.matrix).pattern,
        search.excluded is not None,
        search.top_k,
        search.threshold,
    )
    return tuple(torch.from_numpy(np.concatenate(part)) for part in zip(*found, strict=True))


def _parts(matrix: Csr) -> tuple[np.ndarray, ...]:
    return *matrix.pattern, kernel_weights(matrix.weight, np.float64)


def _search_chunk(search: Search, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    matrix, transposed = search.matrix, search.transposed
    group, out = matrix.entries_of(rows)
    hop, back = transposed.entries_of(matrix.col[out].long())
    keys, order = (rows[group][hop] << 32 | transposed.col[back]).sort(stable=True)
    keys, counts = torch.unique_consecutive(keys, return_counts=True)
    shared = counts.double()
    if matrix.weight is not None and transposed.weight is not None and len(keys):
        combine = torch.mul if search.multiply else torch.minimum
        terms = combine(matrix.weight[out][hop], transposed.weight[back])[order]
        shared = run_sums(terms, counts)
    row, other = keys >> 32, keys & 0xFFFFFFFF
    score = pair_score(search.formula, shared, search.size[row], search.size[other])
    keep = (other != row if search.top_k else other < row) & (score >= search.threshold)
    keep &= shared > 0
    if search.excluded is not None:
        group, entry = search.excluded.entries_of(rows)
        keep &= ~torch.isin(keys, rows[group] << 32 | search.excluded.col[entry])
    kept = keep.nonzero()[:, 0]
    if search.top_k:
        kept = kept[score[kept].float().argsort(descending=True, stable=True)]
        owner, order = row[kept].sort(stable=True)
        place = torch.arange(len(kept), device=kept.device) - torch.searchsorted(owner, owner)
        kept = kept[order[place < search.top_k]]
    return row[kept].int(), other[kept].int(), score[kept]


@kernel
def _search_rows(
    start: int,
    stop: int,
    rows: np.ndarray,
    matrix: tuple[np.ndarray, ...],
    transposed: tuple[np.ndarray, ...],
    multiply: bool,
    formula: int,
    size: np.ndarray,
    excluded: tuple[np.ndarray, ...],
    exclude: bool,
    top_k: int,
    threshold: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (ptr, col, weight), (back_ptr, back_col, back_weight) = matrix, transposed
    # Side by side, so that a partner costs one trip to memory.
    tally, met = np.zeros((len(size), 2)), np.empty(len(ptr), np.int32)
    shared, sizes = tally[:, 0], tally[:, 1]
    for node in range(len(size)):
        sizes[node] = size[node]
    ends, scores, count = np.empty((256, 2), np.int32), np.empty(256), 0
    for row in rows[start:stop]:
        num_met, below = 0, len(ptr) if top_k else row
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            fetch_row(back_ptr, back_col, col, entry)
            fetch_row_values(tally, back_ptr, back_col, col, entry)
            mine = weight_at(weight, entry)
            for back in range(np.uint64(back_ptr[col[entry]]), np.uint64(back_ptr[col[entry] + 1])):
                other = np.uint32(back_col[back])
                if other >= below:
                    break
                theirs = weight_at(back_weight, back)
                term = mine * theirs if multiply else min(mine, theirs)
                met[num_met] = other
                num_met += (shared[other] == 0) & (term > 0)
                shared[other] += term
        shared[row] = 0
        if exclude:
            for entry in range(excluded[0][row], excluded[0][row + 1]):
                shared[excluded[1][entry]] = 0
        if count + num_met > len(scores):
            room = count + 2 * num_met
            ends = np.concatenate((ends, np.empty((room, 2), np.int32)))
            scores = np.concatenate((scores, np.empty(room)))
        first = count
        for other in met[:num_met]:
            total, shared[other] = shared[other], 0
            score = scalar_score(formula, total, sizes[row], sizes[other])
            if total == 0 or score < threshold:
                continue
            slot = count
            while (
                top_k and slot > first and _beats(score, other, scores[slot - 1], ends[slot - 1, 1])
            ):
                ends[slot, 1], scores[slot] = ends[slot - 1, 1], scores[slot - 1]
                slot -= 1
            ends[count, 0], ends[slot, 1], scores[slot] = row, other, score
            count += top_k == 0 or count - first < top_k
    return ends[:count, 0], ends[:count, 1], scores[:count]


@kernel
def _beats(score: float, other: int, held_score: float, held: int) -> bool:
    mine, theirs = np.float32(score), np.float32(held_score)
    return bool(mine > theirs or (mine == theirs and other < held))
