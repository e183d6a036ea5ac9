"""The map equation's sums and their gradient on CUDA.

Each graph's rows are shared among the same number of programs. Their partial sums are added by
torch in a fixed order, so the result is repeatable.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

TILE_ELEMENTS = 512
MAX_PROGRAMS = 1056


def node_sums(s: Tensor, y: Tensor, masses: Tensor, node_ptr: Tensor) -> Tensor:
    grid, shape = _launch_shape(s, masses, node_ptr)
    parts = masses.new_empty(*grid, masses.size(1) + 1, s.size(1))
    with torch.cuda.device_of(s):
        sum_nodes[grid](s, y, masses.contiguous(), node_ptr, parts, **shape)
    return parts.sum(1)


def scores_gradient(
    grad: Tensor,
    s: Tensor,
    y: Tensor,
    masses: Tensor,
    node_ptr: Tensor,
    from_logits: bool,
    scale: Tensor | None,
) -> Tensor:
    grid, shape = _launch_shape(s, masses, node_ptr)
    out = s.new_empty(s.shape)
    scale = None if scale is None else scale.contiguous()
    inputs = grad.to(s.dtype).contiguous(), scale, s.contiguous(), y, masses.contiguous(), node_ptr
    with torch.cuda.device_of(s):
        gradient_of_nodes[grid](*inputs, out, from_logits, **shape)
    return out


def _launch_shape(
    s: Tensor, masses: Tensor, node_ptr: Tensor
) -> tuple[tuple[int, int], dict[str, int]]:
    num_graphs, lanes = len(node_ptr) - 1, triton.next_power_of_2(s.size(1))
    rows = min(max(TILE_ELEMENTS // lanes, 1), 128)
    # At least a few, since one graph of a batch may be far larger than the mean.
    programs = max(min(triton.cdiv(len(s), rows), MAX_PROGRAMS) // max(num_graphs, 1), 2)
    shape = {"WIDTH": s.size(1), "MASSES": masses.size(1), "ROWS": rows, "LANES": lanes}
    return (num_graphs, programs), {**shape, "num_warps": 4 if lanes <= 1024 else 16}


@triton.jit
def sum_nodes(
    s: tl.tensor,
    y: tl.tensor,
    masses: tl.tensor,
    node_ptr: tl.tensor,
    parts: tl.tensor,
    WIDTH: tl.constexpr,
    MASSES: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    graph, part = tl.program_id(0).to(tl.int64), tl.program_id(1)
    first, stop = tl.load(node_ptr + graph) + part * ROWS, tl.load(node_ptr + graph + 1)
    lane = tl.arange(0, LANES)
    # Triton has no arrays of tiles: one running sum for each of up to five masses.
    within = tl.zeros((ROWS, LANES), s.dtype.element_ty)
    sum0, sum1, sum2, sum3, sum4 = within, within, within, within, within
    while first < stop:
        node = (first + tl.arange(0, ROWS))[:, None]
        live = (node < stop) & (lane < WIDTH)[None, :]
        share = tl.load(s + node * WIDTH + lane[None, :], live, 0)
        within += share * tl.load(y + node * WIDTH + lane[None, :], live, 0)
        mass = masses + node * MASSES
        sum0 += share * tl.load(mass, node < stop, 0).to(share.dtype)
        sum1 += share * tl.load(mass + 1, node < stop, 0).to(share.dtype)
        sum2 += share * tl.load(mass + 2, node < stop, 0).to(share.dtype)
        if MASSES == 5:
            sum3 += share * tl.load(mass + 3, node < stop, 0).to(share.dtype)
            sum4 += share * tl.load(mass + 4, node < stop, 0).to(share.dtype)
        first += tl.num_programs(1) * ROWS
    out = parts + (graph * tl.num_programs(1) + part) * (MASSES + 1) * WIDTH + lane
    tl.store(out, tl.sum(sum0, 0), lane < WIDTH)
    tl.store(out + WIDTH, tl.sum(sum1, 0), lane < WIDTH)
    tl.store(out + 2 * WIDTH, tl.sum(sum2, 0), lane < WIDTH)
    if MASSES == 5:
        tl.store(out + 3 * WIDTH, tl.sum(sum3, 0), lane < WIDTH)
        tl.store(out + 4 * WIDTH, tl.sum(sum4, 0), lane < WIDTH)
    tl.store(out + MASSES * WIDTH, tl.sum(within, 0), lane < WIDTH)


@triton.jit
def gradient_of_nodes(
    grad: tl.tensor,
    scale: tl.tensor,
    s: tl.tensor,
    y: tl.tensor,
    masses: tl.tensor,
    node_ptr: tl.tensor,
    out: tl.tensor,
    FROM_LOGITS: tl.constexpr,
    WIDTH: tl.constexpr,
    MASSES: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    graph = tl.program_id(0).to(tl.int64)
    first = tl.load(node_ptr + graph) + tl.program_id(1) * ROWS
    stop = tl.load(node_ptr + graph + 1)
    lane = tl.arange(0, LANES)[None, :]
    upstream = grad + graph * (MASSES + 1) * WIDTH + lane
    while first < stop:
        node = (first + tl.arange(0, ROWS))[:, None]
        at, live = node * WIDTH + lane, (node < stop) & (lane < WIDTH)
        value = 2 * tl.load(y + at, live, 0) * tl.load(upstream + MASSES * WIDTH, lane < WIDTH, 0)
        for line in tl.static_range(MASSES):
            mass = tl.load(masses + node * MASSES + line, node < stop, 0).to(value.dtype)
            value += mass * tl.load(upstream + line * WIDTH, lane < WIDTH, 0)
        if FROM_LOGITS:
            share = tl.load(s + at, live, 0)
            value = share * (value - tl.sum(share * value, 1)[:, None])
        if scale is not None:
            value *= tl.load(scale + graph)
        tl.store(out + at, value, live)
        first += tl.num_programs(1) * ROWS
