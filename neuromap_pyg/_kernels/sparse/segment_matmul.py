"""Matrix products graph by graph over a batch, without padding to its largest graph.

The two custom ops are each other's derivative.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.ops import define_op
from neuromap_pyg._kernels.runtime.threads import array, kernel

_TILE_ROWS = 32
# Above this many multiply-adds OpenBLAS wakes its own threads, which fight with torch's.
_MAX_BLAS_WORK = 1 << 18


def graph_of_nodes(node_ptr: Tensor, num_nodes: int) -> Tensor:
    return torch.repeat_interleave(node_ptr.diff(), output_size=num_nodes)


def _outer(left: Tensor, right: Tensor, node_ptr: Tensor) -> Tensor:
    """[B, P, Q]: `leftᵀ right` over each graph's rows of `left` [N, P] and `right` [N, Q]."""
    shape = len(node_ptr) - 1, left.size(1), right.size(1)
    with torch.autocast(left.device.type, enabled=False):
        if shape[0] == 1:
            return left.T.unsqueeze(0) @ right
        out = left.new_zeros(shape)
        if step := _blas_rows(left, shape[1] * shape[2]):
            _outer_by_graph(*map(array, (left, right, node_ptr, out)), step)
            return out
        slot, owner = _tiling(node_ptr, len(left))
        return out.index_add_(0, owner, _tiled(left, slot, owner).mT @ _tiled(right, slot, owner))


def _matmul(rows: Tensor, matrices: Tensor, node_ptr: Tensor) -> Tensor:
    """[N, Q]: each of `rows` [N, P] times its graph's one of `matrices` [B, P, Q]."""
    with torch.autocast(rows.device.type, enabled=False):
        if len(matrices) == 1:
            return rows @ matrices[0]
        if step := _blas_rows(rows, matrices.size(1) * matrices.size(2)):
            out = rows.new_empty(len(rows), matrices.size(2))
            _matmul_by_graph(*map(array, (rows, matrices, node_ptr, out)), step)
            return out
        slot, owner = _tiling(node_ptr, len(rows))
        tiles = _tiled(rows, slot, owner) @ matrices.index_select(0, owner)
        return tiles.flatten(0, 1).index_select(0, slot)


def _blas_rows(rows: Tensor, matrix_size: int) -> int:
    """The rows for one BLAS call from Numba, or 0 where torch's tiles are the way."""
    step = _MAX_BLAS_WORK // max(matrix_size, 1)
    return step if backend_for(rows) == "numba" and step >= _TILE_ROWS else 0


def _tiling(node_ptr: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """Each node's row among tiles that hold one graph each, and each tile's graph."""
    graphs = torch.arange(len(node_ptr) - 1, device=node_ptr.device)
    # One spare tile per graph always suffices, and the count is known without asking the device.
    first_tile = node_ptr[:-1] // _TILE_ROWS + graphs
    tiles = torch.arange(num_nodes // _TILE_ROWS + len(graphs), device=node_ptr.device)
    shift = (first_tile * _TILE_ROWS - node_ptr[:-1])[graph_of_nodes(node_ptr, num_nodes)]
    slot = torch.arange(num_nodes, device=node_ptr.device) + shift
    return slot, torch.searchsorted(first_tile, tiles, right=True) - 1


def _tiled(rows: Tensor, slot: Tensor, owner: Tensor) -> Tensor:
    tiles = rows.new_zeros(len(owner), _TILE_ROWS, rows.size(1))
    tiles.flatten(0, 1).index_copy_(0, slot, rows)
    return tiles


@kernel
def _outer_by_graph(
    left: np.ndarray, right: np.ndarray, ptr: np.ndarray, out: np.ndarray, step: int
) -> None:
    for graph in range(len(out)):
        for start in range(ptr[graph], ptr[graph + 1], step):
            stop = min(start + step, ptr[graph + 1])
            out[graph] += left[start:stop].T @ right[start:stop]


@kernel
def _matmul_by_graph(
    rows: np.ndarray, matrices: np.ndarray, ptr: np.ndarray, out: np.ndarray, step: int
) -> None:
    for graph in range(len(matrices)):
        for start in range(ptr[graph], ptr[graph + 1], step):
            stop = min(start + step, ptr[graph + 1])
            np.dot(rows[start:stop], matrices[graph], out[start:stop])


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _outer_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    left, right, node_ptr = ctx.saved_tensors
    return (
        segment_matmul(right, grad.mT, node_ptr) if ctx.needs_input_grad[0] else None,
        segment_matmul(left, grad, node_ptr) if ctx.needs_input_grad[1] else None,
        None,
    )


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    rows, matrices, node_ptr = ctx.saved_tensors
    return (
        segment_matmul(grad, matrices.mT, node_ptr) if ctx.needs_input_grad[0] else None,
        segment_outer(rows, grad, node_ptr) if ctx.needs_input_grad[1] else None,
        None,
    )


segment_outer = define_op(
    "segment_outer",
    _outer,
    lambda left, right, ptr: left.new_empty(ptr.size(0) - 1, left.size(1), right.size(1)),
    _save,
    _outer_backward,
)
segment_matmul = define_op(
    "segment_matmul",
    _matmul,
    lambda rows, matrices, ptr: rows.new_empty(rows.size(0), matrices.size(2)),
    _save,
    _matmul_backward,
)
