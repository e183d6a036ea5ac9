"""The sparse-dense product and its gradient for the weights, on the CPU."""

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.private.product_rows import product_rows
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.weights import kernel_weights


def product(ptr: Tensor, col: Tensor, weight: Tensor | None, dense: Tensor) -> Tensor:
    out = new_matrix(dense, len(ptr) - 1, dense.size(1))
    arrays = array(ptr), array(col), kernel_weights(weight), array(dense), array(out)
    run_ranges(product_rows, split_rows(array(ptr), dense.size(1)), *arrays)
    return out


def entry_dots(ptr: Tensor, col: Tensor, by_row: Tensor, by_col: Tensor) -> Tensor:
    out = by_row.new_empty(len(col))
    arrays = map(array, (ptr, col, by_row, by_col, out))
    run_ranges(_dot_rows, split_rows(array(ptr), by_row.size(1)), *arrays)
    return out


@kernel(fastmath={"reassoc", "contract"})
def _dot_rows(
    start: int,
    stop: int,
    ptr: np.ndarray,
    col: np.ndarray,
    by_row: np.ndarray,
    by_col: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + np.uint64(1)])):
            other, total = np.uint32(col[entry]), out.dtype.type(0)
            for k in range(by_row.shape[1]):
                total += by_row[row, k] * by_col[other, k]
            out[entry] = total
