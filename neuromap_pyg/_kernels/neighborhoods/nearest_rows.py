"""Each unit row's nearest others: exact where that is cheap, otherwise by Faiss."""

import math

import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array

_MAX_EXACT_ON_CPU, _MAX_EXACT_ON_GPU = 1 << 13, 1 << 18
_CPU_BLOCK, _GPU_BLOCK = 1 << 21, 1 << 28  # cosines held at once
_PROBED_CELLS, _SAMPLE_PER_CELL, _KMEANS_STEPS = 4, 40, 4


def nearest_rows(rows: Tensor, count: int, queried: Tensor) -> Tensor:
    """For each of the ids `queried` [Q], the `count` other `rows` [N, d] of highest cosine.

    Returns ids [Q, min(count, N − 1)]. Where too few are found, the query's own fills up.
    """
    wanted = min(count + 1, len(rows))
    is_exact = len(rows) <= (_MAX_EXACT_ON_CPU if rows.is_cpu else _MAX_EXACT_ON_GPU)
    found = (_exact if is_exact else _approximate)(rows, rows[queried], wanted)
    own = queried.unsqueeze(1)
    # Among equal rows a query need not find itself; then its last neighbour goes instead.
    kept = (found == own).to(torch.int8).argsort(dim=1, stable=True)[:, :-1]
    return torch.where(found < 0, own, found).gather(1, kept)


def _exact(rows: Tensor, queries: Tensor, count: int) -> Tensor:
    block = (_CPU_BLOCK if rows.is_cpu else _GPU_BLOCK) // len(rows)
    return torch.cat([(part @ rows.T).topk(count).indices for part in queries.split(block)])


def _approximate(rows: Tensor, queries: Tensor, count: int) -> Tensor:
    """A search of the few k-means cells nearest to each query; −1 where they hold too few."""
    import faiss

    points, width = array(rows.float().cpu().contiguous()), rows.size(1)
    cells = min(2 * math.isqrt(len(rows)), len(rows) // _SAMPLE_PER_CELL)
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(width), width, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.niter, index.cp.max_points_per_centroid = _KMEANS_STEPS, _SAMPLE_PER_CELL
    index.nprobe = _PROBED_CELLS
    faiss.omp_set_num_threads(torch.get_num_threads())
    index.train(points)
    index.add(points)
    _, ids = index.search(array(queries.float().cpu()), count)
    return torch.from_numpy(ids).to(rows.device)
