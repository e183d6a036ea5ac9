"""Join and select attributes, dense or sparse, in their own layout. Torch does it for COO alone."""

import torch
from torch import Tensor


def concatenate(values: Tensor, more: Tensor, dim: int) -> Tensor:
    """`values`, then `more`, in the layout of `values`."""
    if values.layout == torch.strided:
        return torch.cat([values, more], dim)
    entries = values.to_sparse_coo()
    return in_layout_of(values, torch.cat([entries, more.to_sparse(entries.sparse_dim())], dim))


def padded(values: Tensor, shape: list[int], dim: int) -> Tensor:
    """`values`, then zeros of `shape`."""
    if values.layout == torch.strided:
        return torch.cat([values, values.new_zeros(shape)], dim)
    entries = values.to_sparse_coo()
    zeros = entries.new_zeros(shape)
    zeros.sparse_resize_(shape, entries.sparse_dim(), entries.dense_dim())
    return in_layout_of(values, torch.cat([entries, zeros], dim))


def index_select(values: Tensor, dim: int, index: Tensor) -> Tensor:
    if values.layout == torch.strided:
        return values.index_select(dim, index)
    return in_layout_of(values, values.to_sparse_coo().index_select(dim, index))


def in_layout_of(model: Tensor, entries: Tensor) -> Tensor:
    """The COO tensor `entries` in the sparse layout of `model`."""
    entries = entries.coalesce()
    return entries if model.is_sparse else entries.to_sparse(layout=model.layout)
