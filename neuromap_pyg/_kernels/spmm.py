"""The product of a sparse and a dense matrix."""

import torch
from torch import Tensor

from neuromap_pyg._kernels.csr import Csr


def spmm(matrix: Csr, dense: Tensor) -> Tensor:
    """`matrix @ dense` for `dense` [cols, K], differentiable in `dense` and the weights."""
    shape = matrix.num_rows, matrix.num_cols
    values = matrix.values(dense.dtype)
    sparse = torch.sparse_csr_tensor(
        matrix.ptr, matrix.col.long(), values, shape, check_invariants=False
    )
    return sparse @ dense
