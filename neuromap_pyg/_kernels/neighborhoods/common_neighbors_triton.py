"""Intersect pairs of rows on a GPU: look each entry of the shorter row up in the longer one.

A pair is cut into pieces of at most `_PIECE` entries, so two hubs do not hold up their program.
Each piece is written to its own place, and a pair's pieces are added in order: no atomics.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuromap_pyg._kernels.runtime.arrays import run_sums, spread

_PIECE = 256
_PIECES = 8
_LANES = 16


def intersect(
    ptr: Tensor, col: Tensor, weight: Tensor | None, short: Tensor, long: Tensor, multiply: bool
) -> Tensor:
    def sums(short: Tensor, long: Tensor, skip: Tensor | None) -> Tensor:
        out = ptr.new_empty(len(short), dtype=torch.float64)
        with torch.cuda.device_of(ptr):
            intersect_pieces[(triton.cdiv(len(short), _PIECES),)](
                ptr, col, weight, short, long, skip, out, len(short),
                MULTIPLY=multiply, PIECE=_PIECE, PIECES=_PIECES, LANES=_LANES, num_warps=1,
            )  # fmt: skip
        return out

    out = sums(short, long, None)
    # Few pairs have a second piece, so only those are listed.
    further = ((ptr.diff() - 1).clamp_(min=0) // _PIECE).int()[short]
    heavy = further.nonzero()[:, 0]
    if len(heavy):
        counts = further[heavy].long()
        group, place = spread(counts)
        pair = heavy[group]
        pieces = sums(short[pair], long[pair], (place + 1) * _PIECE)
        out[heavy] += run_sums(pieces, counts)
    return out


@triton.jit
def intersect_pieces(  # type: ignore[no-untyped-def]
    ptr,
    col,
    weight,
    short,
    long,
    skip,
    out,
    num_pieces,
    MULTIPLY: tl.constexpr,
    PIECE: tl.constexpr,
    PIECES: tl.constexpr,
    LANES: tl.constexpr,
):
    piece = tl.program_id(0).to(tl.int64) * PIECES + tl.arange(0, PIECES)
    real = piece < num_pieces
    short_row = tl.load(short + piece, mask=real, other=0)
    long_row = tl.load(long + piece, mask=real, other=0)
    start = tl.load(ptr + short_row)
    if skip is not None:
        start += tl.load(skip + piece, mask=real, other=0)
    length = tl.where(real, tl.minimum(tl.load(ptr + short_row + 1) - start, PIECE), 0).to(tl.int32)
    base = tl.load(ptr + long_row)
    size = (tl.load(ptr + long_row + 1) - base).to(tl.int32)

    total = tl.zeros((PIECES, LANES), tl.int32 if weight is None else tl.float64)
    longest = tl.max(length)
    done = 0
    while done < longest:
        place = done + tl.arange(0, LANES)[None, :]
        live = place < length[:, None]
        wanted = tl.load(col + start[:, None] + place, mask=live, other=0)
        # Bisect for the last column that is not above the wanted one.
        found = tl.zeros((PIECES, LANES), tl.int32)
        span = size[:, None]
        widest = tl.max(tl.where(done < length, size, 0))
        while widest > 1:
            half = span >> 1
            middle = tl.load(col + base[:, None] + (found + half), mask=live, other=0)
            found = tl.where(middle <= wanted, found + half, found)
            span -= half
            widest -= widest >> 1
        hit = live & (tl.load(col + base[:, None] + found, mask=live, other=-1) == wanted)
        if weight is None:
            total += hit.to(tl.int32)
        else:
            mine = tl.load(weight + start[:, None] + place, mask=hit, other=0.0)
            theirs = tl.load(weight + base[:, None] + found, mask=hit, other=0.0)
            total += mine * theirs if MULTIPLY else tl.minimum(mine, theirs)
        done += LANES
    tl.store(out + piece, tl.sum(total, 1).to(tl.float64), mask=real)
