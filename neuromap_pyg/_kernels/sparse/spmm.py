"""The product of a sparse and a dense matrix, as a custom op."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.ops import define_op, widened
from neuromap_pyg._kernels.sparse import spmm_numba
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.csr_build import expand_rows, transpose_entries

_CHUNK_ELEMENTS = 1 << 22

# The transposed pattern of each `col` that a backward pass has met, for as long as it lives.
_transposes = WeakTensorKeyDictionary()


def spmm(matrix: Csr, dense: Tensor, *, symmetric: bool = False) -> Tensor:
    """`matrix @ dense` for `dense` [cols, K], differentiable in `dense` and the weights.

    Half precision is widened to float32. With `symmetric`, the backward pass needs no transpose.
    """
    if dense.dim() != 2 or dense.size(0) != matrix.num_cols or dense.device != matrix.device:
        raise ValueError(
            f"expected a matrix with {matrix.num_cols} rows on {matrix.device}, "
            f"not one of shape {tuple(dense.shape)} on {dense.device}"
        )
    return _spmm(matrix.ptr, matrix.col, matrix.weight, widened(dense), symmetric, -1)


def matvec(matrix: Csr, vector: Tensor) -> Tensor:
    """`matrix @ vector`, outside autograd."""
    return product(matrix.ptr, matrix.col, matrix.weight, vector.unsqueeze(1)).squeeze(1)


def product(ptr: Tensor, col: Tensor, weight: Tensor | None, dense: Tensor) -> Tensor:
    """The plain product, outside autograd."""
    backend = backend_for(dense)
    if backend == "numba":
        return spmm_numba.product(ptr, col, weight, dense)
    if len(col) == 0 or dense.numel() == 0:
        return dense.new_zeros(len(ptr) - 1, dense.size(1))
    if backend == "triton":
        from neuromap_pyg._kernels.sparse import spmm_triton

        return spmm_triton.product(ptr, col, weight, dense)
    values = dense.new_ones(len(col)) if weight is None else weight.to(dense.dtype)
    with torch.autocast(dense.device.type, enabled=False):
        if dense.is_cuda and torch.are_deterministic_algorithms_enabled():
            return _product_by_chunks(ptr, col, values, dense)  # cuSPARSE adds atomically
        shape = len(ptr) - 1, len(dense)
        indices = (ptr.int(), col) if len(col) < 2**31 else (ptr, col.long())
        return torch.sparse_csr_tensor(*indices, values, shape, check_invariants=False) @ dense


def _product_by_chunks(ptr: Tensor, col: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    out = dense.new_zeros(len(ptr) - 1, dense.size(1))
    for rows, cols, factors in _chunks(dense, expand_rows(ptr, col), col, values):
        out.index_add_(0, rows, dense.index_select(0, cols) * factors.unsqueeze(1))
    return out


def _chunks(dense: Tensor, *per_entry: Tensor) -> Any:
    """Slices of entries short enough that gathering their rows of `dense` stays small."""
    size = max(_CHUNK_ELEMENTS // max(dense.size(1), 1), 1)
    return zip(*(part.split(size) for part in per_entry), strict=True)


def _spmm_values(
    ptr: Tensor, col: Tensor, weight: Tensor | None, dense: Tensor, symmetric: bool, num_cols: int
) -> Tensor:
    """M @ dense, or Mᵀ @ dense where M's `num_cols` is given (otherwise -1)."""
    if num_cols >= 0 and not symmetric:
        if col not in _transposes or (weight is not None and _transposes[col].origin is None):
            _transposes[col] = transpose_entries(ptr, col, num_cols, track=weight is not None)
        ptr, col, origin = _transposes[col]
        weight = None if weight is None else weight.index_select(0, origin)
    return product(ptr, col, weight, dense.contiguous())


def _spmm_shape(
    ptr: Tensor, col: Tensor, weight: Tensor | None, dense: Tensor, symmetric: bool, num_cols: int
) -> Tensor:
    return dense.new_empty(num_cols if num_cols >= 0 else ptr.size(0) - 1, dense.size(1))


def _spmm_save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ptr, col, weight, dense, ctx.symmetric, num_cols = inputs
    ctx.num_cols = -1 if num_cols >= 0 else dense.size(0)
    ctx.save_for_backward(ptr, col, weight, dense if ctx.needs_input_grad[2] else None)


def _spmm_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    ptr, col, weight, dense = ctx.saved_tensors
    grad_weight = grad_dense = None
    if ctx.needs_input_grad[2]:
        by_row, by_col = (grad, dense) if ctx.num_cols >= 0 else (dense, grad)
        grad_weight = entry_dots(ptr, col, by_row, by_col).to(weight.dtype)
    if ctx.needs_input_grad[3]:
        grad_dense = _spmm(ptr, col, weight, grad, ctx.symmetric, ctx.num_cols)
    return None, None, grad_weight, grad_dense, None, None


def _entry_dots(ptr: Tensor, col: Tensor, by_row: Tensor, by_col: Tensor) -> Tensor:
    """For each entry (i, j), the dot product of `by_row[i]` and `by_col[j]`."""
    if backend_for(by_row) == "numba":
        return spmm_numba.entry_dots(ptr, col, by_row, by_col)
    out = by_row.new_empty(len(col))
    for rows, cols, dots in _chunks(by_row, expand_rows(ptr, col), col, out):
        torch.sum(by_row.index_select(0, rows) * by_col.index_select(0, cols), 1, out=dots)
    return out


def _dots_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    ptr, col, by_row, by_col = ctx.saved_tensors
    grad = grad.contiguous()
    return (
        None,
        None,
        _spmm(ptr, col, grad, by_col, False, -1),
        _spmm(ptr, col, grad, by_row, False, by_col.size(0)),
    )


_spmm = define_op("spmm", _spmm_values, _spmm_shape, _spmm_save, _spmm_backward)
entry_dots = define_op(
    "entry_dots",
    _entry_dots,
    lambda ptr, col, by_row, by_col: by_row.new_empty(col.size(0)),
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    _dots_backward,
)
