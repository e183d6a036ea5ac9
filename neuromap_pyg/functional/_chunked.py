"""The codelength and its exact gradient, a range of nodes at a time.

The loss's sums add up over links, and the gradient of a node's scores needs only its own row of
`Y = (F + Fᵀ) S`. So no step needs the scores, Y or the gradient of all nodes at once.
"""

from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from neuromap_pyg._kernels.map_equation.cluster_sums import sums_given_product
from neuromap_pyg._kernels.runtime.ops import widened
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import product
from neuromap_pyg.functional._flow import Flow
from neuromap_pyg.functional._map_equation import bits_of_sums, soft_sums

# Arrays [rows, K] alive in a step: logits, S, Y and the gradient, and one for the caller's model.
_ARRAYS_PER_STEP = 5
_MIN_CHUNK_ROWS = 16


def chunked_codelength(
    flow: Flow, logits_of: Callable[[slice], Tensor], memory_budget: float
) -> Tensor:
    """`codelength(flow, logits, from_logits=True)` and its gradient within a memory budget.

    With room for five arrays [N, K] this is the plain step. With room for two it keeps S and makes
    two sparse passes. With less, it asks for the logits of the neighbours again for each range.

    Args:
        flow: Of a single graph, whose weights are not learned.
        logits_of: The logits [n, K] of a slice of the nodes. It is called several times for each
            node, in the backward pass too, and must give the same values: no dropout or batch norm.
        memory_budget: Bytes for the arrays that are K wide.

    Returns:
        The codelength in bits, a scalar.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from neuromap_pyg.functional import compute_flow
        >>> data = KarateClub()[0]
        >>> chunked_codelength(compute_flow(data), lambda nodes: 20 * data.x[nodes], 1e6)
        tensor(6.7044)
    """
    sums = chunked_sums(flow, logits_of, memory_budget)
    return bits_of_sums(sums, flow.to_words, flow.node_entropy).squeeze(0).to(flow.dtype)


def chunked_sums(flow: Flow, logits_of: Callable[[slice], Tensor], memory_budget: float) -> Tensor:
    """The `soft_sums` [1, R + 1, K] behind `chunked_codelength`."""
    if flow.batch is not None or flow.masses.requires_grad:
        raise ValueError("chunked_codelength takes one graph, whose weights need no gradient")
    with torch.no_grad():
        probe = _checked_logits(logits_of, slice(0, min(flow.num_nodes, 1)), flow, None)
    size, width = flow.num_nodes, probe.size(1)
    rows_in_budget = memory_budget / (width * probe.element_size())
    # Ranks must keep in step, so a share is never cut further.
    if _ARRAYS_PER_STEP * size <= rows_in_budget or flow.ranks.is_distributed:
        logits = _checked_logits(logits_of, slice(0, size), flow, width)
        return soft_sums(flow, logits, from_logits=True)
    if not rows_in_budget >= 2 * _ARRAYS_PER_STEP * _MIN_CHUNK_ROWS:
        least = 2 * _ARRAYS_PER_STEP * _MIN_CHUNK_ROWS * width * probe.element_size()
        raise ValueError(f"memory_budget is in bytes: give at least {least}, not {memory_budget}")
    block_rows = min(size, int(rows_in_budget / 2))
    chunk_rows = int(rows_in_budget - block_rows) // _ARRAYS_PER_STEP

    @lru_cache(maxsize=1 if block_rows == size else 0)
    def assignments(start: int, stop: int) -> Tensor:
        s = new_matrix(probe, stop - start, width)
        for rows in _slices(start, stop, chunk_rows):
            logits = _checked_logits(logits_of, rows, flow, width)
            torch.softmax(logits, 1, out=s[rows.start - start : rows.stop - start])
        return s

    def sums_of(rows: slice) -> Tensor:
        with torch.no_grad():
            y = probe.new_zeros(rows.stop - rows.start, width)
            for columns in _slices(0, size, block_rows):
                block = _block(flow.link_counts, rows, columns)
                y += product(*block, assignments(columns.start, columns.stop))
        logits = _checked_logits(logits_of, rows, flow, width)
        return sums_given_product(logits, y, flow.masses[rows], True)

    parts = [
        checkpoint(sums_of, rows, use_reentrant=False, preserve_rng_state=False)
        for rows in _slices(0, size, chunk_rows)
    ]
    return torch.stack(parts).sum(0)


def _slices(start: int, stop: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def _checked_logits(
    logits_of: Callable[[slice], Tensor], rows: slice, flow: Flow, width: int | None
) -> Tensor:
    logits, count = logits_of(rows), rows.stop - rows.start
    fits = logits.dim() == 2 and len(logits) == count and logits.size(1) > 0
    if not fits or width not in (None, logits.size(1)) or logits.device != flow.device:
        raise ValueError(
            f"logits_of({rows}) must return shape [{count}, {width or 'K'}] on {flow.device}, "
            f"not {tuple(logits.shape)} on {logits.device}"
        )
    return widened(logits).to(torch.promote_types(logits.dtype, flow.dtype))


def _block(links: Csr, rows: slice, columns: slice) -> tuple[Tensor, Tensor, Tensor | None]:
    ptr = links.ptr[rows.start : rows.stop + 1]
    entries = slice(int(ptr[0]), int(ptr[-1]))
    ptr, col = ptr - entries.start, links.col[entries]
    weight = None if links.weight is None else links.weight[entries]
    if columns.stop - columns.start == links.num_cols:
        return ptr, col, weight
    kept = ((col >= columns.start) & (col < columns.stop)).nonzero().squeeze(1)
    weight = None if weight is None else weight[kept]
    return torch.searchsorted(kept, ptr), col[kept] - columns.start, weight
