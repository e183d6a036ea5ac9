"""What pairs of rows of a sparse matrix have in common, as a custom op."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.neighborhoods import common_neighbors_numba
from neuromap_pyg._kernels.runtime.arrays import Array, reduce_segments, split_by_work, spread
from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.ops import define_op
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.csr_build import expand_rows

_CHUNK_PROBES = 1 << 24


def common_neighbors(matrix: Csr, pairs: Array, multiply: bool = False) -> Array:
    """For each column (u, v) of `pairs`, Σₖ min(Mᵤₖ, Mᵥₖ), or Σₖ Mᵤₖ Mᵥₖ: float64 [P].

    Without weights that is the number of shared columns. Every form walks the shorter row, in a
    fixed order, so (u, v) and (v, u) get the same bits.
    """
    if isinstance(pairs, np.ndarray):  # the dispatcher takes longer than a small graph does
        return common_neighbors_numba.intersect(*matrix.pattern, matrix.weight, pairs, multiply)
    return _op(matrix.ptr, matrix.col, matrix.weight, pairs, multiply)


def _values(
    ptr: Tensor, col: Tensor, weight: Tensor | None, pairs: Tensor, multiply: bool
) -> Tensor:
    backend = backend_for(ptr)
    if backend == "numba":
        arguments = array(ptr), array(col), weight, array(pairs), multiply
        return torch.from_numpy(common_neighbors_numba.intersect(*arguments))
    if pairs.size(1) == 0 or len(col) == 0:
        return ptr.new_zeros(pairs.size(1), dtype=torch.float64)
    degree = ptr.diff()
    first_is_short = degree[pairs[0]] <= degree[pairs[1]]
    short = torch.where(first_is_short, pairs[0], pairs[1])
    long = torch.where(first_is_short, pairs[1], pairs[0])
    weight = None if weight is None else weight.double().contiguous()
    if backend == "triton":
        from neuromap_pyg._kernels.neighborhoods import common_neighbors_triton

        return common_neighbors_triton.intersect(ptr, col, weight, short, long, multiply)
    return _intersect(ptr, col, weight, short, long, multiply)


def _intersect(
    ptr: Tensor, col: Tensor, weight: Tensor | None, short: Tensor, long: Tensor, multiply: bool
) -> Tensor:
    keys = expand_rows(ptr, col) << 32 | col
    lengths = ptr.diff()[short]
    out = ptr.new_zeros(len(short), dtype=torch.float64)
    for chunk in split_by_work(lengths, _CHUNK_PROBES):
        pair, place = spread(lengths[chunk])
        if len(pair) == 0:
            continue
        entry = ptr[short[chunk]][pair] + place
        wanted = long[chunk][pair] << 32 | col[entry]
        found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
        terms = (keys[found] == wanted).double()
        if weight is not None:
            terms *= (torch.mul if multiply else torch.minimum)(weight[entry], weight[found])
        offsets = torch.nn.functional.pad(lengths[chunk].cumsum(0), (1, 0))
        out[chunk] = reduce_segments(terms, offsets, "sum")
    return out


def _shape(
    ptr: Tensor, col: Tensor, weight: Tensor | None, pairs: Tensor, multiply: bool
) -> Tensor:
    return ptr.new_empty(pairs.size(1), dtype=torch.float64)


_op = define_op("common_neighbors", _values, _shape)
