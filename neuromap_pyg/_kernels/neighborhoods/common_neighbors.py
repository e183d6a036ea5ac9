"""What pairs of rows of a sparse matrix have in common."""

import torch
from torch import Tensor

from neuromap_pyg._kernels.neighborhoods import common_neighbors_numba
from neuromap_pyg._kernels.runtime.arrays import run_sums, split_by_work
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.sparse.csr import Csr

_CHUNK_PROBES = 1 << 24


def common_neighbors(matrix: Csr, pairs: Tensor, multiply: bool = False) -> Tensor:
    """For each column (u, v) of `pairs`, Σₖ min(Mᵤₖ, Mᵥₖ), or Σₖ Mᵤₖ Mᵥₖ: float64 [P].

    Without weights that is the number of shared columns. Every form walks the shorter row, in a
    fixed order, so (u, v) and (v, u) get the same bits.
    """
    ptr, col = matrix.ptr, matrix.col
    backend = backend_for(ptr)
    if backend == "numba":
        return common_neighbors_numba.intersect(matrix, pairs, multiply)
    if pairs.size(1) == 0 or len(col) == 0:
        return ptr.new_zeros(pairs.size(1), dtype=torch.float64)
    degree = ptr.diff()
    first_is_short = degree[pairs[0]] <= degree[pairs[1]]
    short = torch.where(first_is_short, pairs[0], pairs[1])
    long = torch.where(first_is_short, pairs[1], pairs[0])
    if backend == "triton":
        from neuromap_pyg._kernels.neighborhoods import common_neighbors_triton

        weight = None if matrix.weight is None else matrix.weight.double().contiguous()
        return common_neighbors_triton.intersect(ptr, col, weight, short, long, multiply)
    keys, lengths = matrix.rows() << 32 | col, degree[short]
    out = ptr.new_zeros(len(short), dtype=torch.float64)
    for chunk in split_by_work(lengths, _CHUNK_PROBES):
        pair, entry = matrix.entries_of(short[chunk])
        if len(pair) == 0:
            continue
        wanted = long[chunk][pair] << 32 | col[entry]
        found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        terms = (keys[found] == wanted).double()
        if matrix.weight is not None:
            combine = torch.mul if multiply else torch.minimum
            terms *= combine(matrix.weight[entry].double(), matrix.weight[found].double())
        out[chunk] = run_sums(terms, lengths[chunk])
    return out
