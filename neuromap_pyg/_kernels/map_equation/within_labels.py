"""The weight of each node's links that stay inside its cluster."""

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights, weight_at


def weight_within(links: Csr, labels: Tensor, column_labels: Tensor) -> Tensor:
    """float64 [rows], given the int64 labels of rows and columns. Gradients reach the weights."""
    learned = links.weight is not None and links.weight.requires_grad
    if backend_for(labels) != "numba" or learned:
        same = labels.index_select(0, links.rows()) == column_labels.index_select(0, links.col)
        return links.with_weight(links.values(torch.float64) * same).row_sums()
    ptr, out = array(links.ptr), np.empty(links.num_rows)
    weight = kernel_weights(links.weight, np.float64)
    arrays = ptr, array(links.col), weight, array(labels), array(column_labels), out
    run_ranges(_within_rows, split_rows(ptr, 4), *arrays)
    return torch.from_numpy(out)


@kernel
def _within_rows(
    start: int,
    stop: int,
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    labels: np.ndarray,
    column_labels: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        total = 0.0
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            same = column_labels[np.uint32(col[entry])] == labels[row]
            total += same * weight_at(weight, entry)
        out[row] = total
