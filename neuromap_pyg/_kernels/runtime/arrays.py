"""Work on runs of items of unequal length, in pieces that fit the memory."""

from collections.abc import Callable

import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.resources import memory_limit

# Values held at once: what a CPU's cache holds, and what keeps a GPU busy.
_CPU_BLOCK, _GPU_BLOCK = 1 << 19, 1 << 26
_MIN_BLOCK_ROWS = 256


def row_blocks(rows: Tensor, width: int) -> tuple[Tensor, ...]:
    """Views of `rows`, for work on their device that makes `width` values of each."""
    budget = _CPU_BLOCK if rows.is_cpu else _GPU_BLOCK
    return rows.split(max(budget // max(width, 1), _MIN_BLOCK_ROWS))


def map_rows(function: Callable[[Tensor], Tensor], rows: Tensor, like: Tensor) -> Tensor:
    """A row-wise `function`, by blocks. Its result has the width, type and device of `like`."""
    out = new_matrix(like, len(rows), like.size(1))
    parts = row_blocks(out, max(rows.size(1), like.size(1)))
    for block, part in zip(rows.split([*map(len, parts)]), parts, strict=True):
        part.copy_(function(block))
    return out


def stratified_sample(points: Tensor, size: int, generator: torch.Generator) -> Tensor:
    """One of each of `size` stretches: a permutation would undo a shuffle with the same seed."""
    if len(points) <= size:
        return points
    bounds = torch.arange(size + 1) * len(points) // size
    chosen = bounds[:-1] + torch.randint(2**31, (size,), generator=generator) % bounds.diff()
    return points[chosen.to(points.device)]


def run_sums(values: Tensor, lengths: Tensor) -> Tensor:
    """The sum of each consecutive run of `values`, in a fixed order on every device."""
    return torch.segment_reduce(values, "sum", lengths=lengths, unsafe=True)


def spread(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For each of `counts.sum()` items, its group and its place in that group."""
    group = torch.repeat_interleave(counts)
    starts = counts.cumsum(0) - counts
    return group, torch.arange(len(group), device=counts.device) - starts[group]


def split_by_work(work: Tensor, limit: int) -> list[slice]:
    """Consecutive slices whose `work` passes `limit` by less than one item's."""
    if len(work) == 0:
        return []
    chunk = (work.cumsum(0) - work) // limit
    stops = torch.unique_consecutive(chunk, return_counts=True)[1].cumsum(0).tolist()
    return list(map(slice, [0, *stops], stops))


def check_fits(num_bytes: float, device: torch.device, what: str, advice: str) -> None:
    if num_bytes > memory_limit(device):
        raise MemoryError(
            f"{what} would need {num_bytes / 1e9:,.1f} GB, but this job has "
            f"{memory_limit(device) / 1e9:,.1f} GB on {device}; {advice}"
        )
