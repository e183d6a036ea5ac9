"""The sparse-dense product on CUDA, balanced for heavy-tailed degrees and free of atomics.

Long rows are cut into pieces, and pieces are sorted by length, so that the pieces of one program
end together. The later pieces of a long row go to spare rows, which a second kernel adds in order.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

PIECE_LENGTH = 128
TILE_ELEMENTS = 512
UNROLL = 4
NUM_WARPS = 4

_plans = WeakTensorKeyDictionary()


class _Plan(NamedTuple):
    start: Tensor  #: of each piece, longest first
    length: Tensor
    target: Tensor  #: its row of the output, or of the spare rows after it
    long_rows: Tensor
    spare_ptr: Tensor  #: the spare rows of each long row


def product(ptr: Tensor, col: Tensor, weight: Tensor | None, dense: Tensor) -> Tensor:
    if ptr not in _plans:
        _plans[ptr] = _make_plan(ptr)
    plan = _plans[ptr]
    num_pieces, width = len(plan.start), dense.size(1)
    out = dense.new_empty(num_pieces, width)
    lanes = min(triton.next_power_of_2(width), 128)
    pieces = min(TILE_ELEMENTS // lanes, 128)
    num_blocks = triton.cdiv(width, lanes)
    weight = None if weight is None else weight.contiguous()
    with torch.cuda.device_of(dense):
        sum_pieces[triton.cdiv(num_pieces, pieces), num_blocks](
            *plan[:3], col, weight, dense, out, num_pieces, width, pieces, lanes, UNROLL,
            num_warps=NUM_WARPS,
        )  # fmt: skip
        if len(plan.long_rows):
            add_spare_rows[len(plan.long_rows), num_blocks](*plan[3:], out, width, lanes)
    return out[: len(ptr) - 1].detach()


def _make_plan(ptr: Tensor) -> _Plan:
    degree, num_rows = ptr.diff(), len(ptr) - 1
    long_rows = (degree > PIECE_LENGTH).nonzero().squeeze(1)
    num_spare = (degree[long_rows] - 1) // PIECE_LENGTH
    spare_ptr = torch.nn.functional.pad(num_spare.cumsum(0), (1, 0))
    owner = torch.repeat_interleave(num_spare)
    skipped = (torch.arange(len(owner), device=ptr.device) - spare_ptr[owner] + 1) * PIECE_LENGTH
    start = torch.cat([ptr[:-1], ptr[long_rows][owner] + skipped])
    length = torch.cat([degree, degree[long_rows][owner] - skipped]).clamp_max(PIECE_LENGTH)
    length, target = length.int().sort(descending=True, stable=True)
    return _Plan(start[target], length, target, long_rows, spare_ptr + num_rows)


@triton.jit
def sum_pieces(
    starts: tl.tensor,
    lengths: tl.tensor,
    targets: tl.tensor,
    col: tl.tensor,
    weight: tl.tensor,
    dense: tl.tensor,
    out: tl.tensor,
    num_pieces: tl.tensor,
    WIDTH: tl.constexpr,
    PIECES: tl.constexpr,
    LANES: tl.constexpr,
    UNROLL: tl.constexpr,
) -> None:
    first = tl.program_id(0).to(tl.int64) * PIECES
    piece = (first + tl.arange(0, PIECES))[:, None]
    lane = (tl.program_id(1) * LANES + tl.arange(0, LANES))[None, :]
    start = tl.load(starts + piece, piece < num_pieces, 0)
    length = tl.load(lengths + piece, piece < num_pieces, 0)
    longest = tl.load(lengths + first)
    total = tl.zeros((PIECES, LANES), out.dtype.element_ty)
    done = 0
    while done < longest:
        for step in tl.static_range(UNROLL):
            live = done + step < length
            other = tl.load(col + start + (done + step), live, 0).to(tl.int64)
            term = tl.load(dense + other * WIDTH + lane, live & (lane < WIDTH), 0)
            if weight is not None:
                term *= tl.load(weight + start + (done + step), live, 0).to(term.dtype)
            total += term
        done += UNROLL
    target = tl.load(targets + piece, piece < num_pieces, 0)
    tl.store(out + target * WIDTH + lane, total, (piece < num_pieces) & (lane < WIDTH))


@triton.jit
def add_spare_rows(
    long_rows: tl.tensor,
    spare_ptr: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    lane = tl.program_id(1) * LANES + tl.arange(0, LANES)
    spare = tl.load(spare_ptr + tl.program_id(0))
    stop = tl.load(spare_ptr + tl.program_id(0) + 1)
    total = tl.zeros((32, LANES), out.dtype.element_ty)
    while spare < stop:
        rows = (spare + tl.arange(0, 32))[:, None]
        live = (rows < stop) & (lane < WIDTH)[None, :]
        total += tl.load(out + rows * WIDTH + lane[None, :], live, 0)
        spare += 32
    target = out + tl.load(long_rows + tl.program_id(0)) * WIDTH + lane
    tl.store(target, tl.load(target, lane < WIDTH, 0) + tl.sum(total, 0), lane < WIDTH)
