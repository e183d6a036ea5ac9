"""The two-level map equation and its gradient on CUDA: one program for each graph."""

from types import FunctionType

import torch
import triton
import triton.language as tl
from torch import Tensor

from neuromap_pyg._kernels.map_equation import formula

LEAST_FLOW = tl.constexpr(formula.LEAST_FLOW)
BITS_PER_NAT = tl.constexpr(formula.BITS_PER_NAT)

# Bound to this module, since Triton's interpreter looks for `tl` among a function's globals.
cluster_nats = triton.jit(FunctionType(formula.cluster_nats.__code__, globals()))


def bits_and_gradient(
    sums: Tensor, to_words: Tensor | None, node_entropy: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    num_graphs, num_sums, width = sums.shape
    bits = sums.new_empty(num_graphs, dtype=dtype)
    gradient = sums.new_empty(sums.shape, dtype=dtype)
    inputs = (
        part if part is None else part.contiguous() for part in (sums, to_words, node_entropy)
    )
    lanes = triton.next_power_of_2(width)
    with torch.cuda.device_of(sums):
        bits_of_graphs[(num_graphs,)](
            *inputs, bits, gradient, width, num_sums, lanes, num_warps=4 if lanes <= 1024 else 16
        )
    return bits, gradient


@triton.jit
def _log(flow: tl.tensor) -> tl.tensor:
    return tl.log(tl.maximum(flow, LEAST_FLOW))


@triton.jit
def bits_of_graphs(
    sums: tl.tensor,
    to_words: tl.tensor,
    node_entropy: tl.tensor,
    bits: tl.tensor,
    gradient: tl.tensor,
    width: tl.tensor,
    SUMS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    graph, lane = tl.program_id(0).to(tl.int64), tl.arange(0, LANES)
    at, live = graph * SUMS * width + lane, lane < width
    enter = tl.zeros((LANES,), tl.float64)
    leave, codebook = enter, enter
    for line in tl.static_range(SUMS):
        value = tl.load(sums + at + line * width, live, 0)
        enter += _share(to_words, graph, 0, line, SUMS) * value
        leave += _share(to_words, graph, 1, line, SUMS) * value
        codebook += _share(to_words, graph, 2, line, SUMS) * value
    all_enter = tl.sum(enter, 0)
    nats, by_enter, by_leave, by_codebook = cluster_nats(enter, leave, codebook, all_enter, _log)
    length = tl.sum(nats, 0) * BITS_PER_NAT
    if node_entropy is not None:
        length += tl.load(node_entropy + graph)
    tl.store(bits + graph, length)
    for line in tl.static_range(SUMS):
        slope = _share(to_words, graph, 0, line, SUMS) * by_enter
        slope += _share(to_words, graph, 1, line, SUMS) * by_leave
        slope += _share(to_words, graph, 2, line, SUMS) * by_codebook
        tl.store(gradient + at + line * width, slope * BITS_PER_NAT, live)


@triton.jit
def _share(
    to_words: tl.tensor,
    graph: tl.tensor,
    WORD: tl.constexpr,
    LINE: tl.constexpr,
    SUMS: tl.constexpr,
) -> tl.tensor:
    """An entry of `to_words`, or without it of the identity."""
    if to_words is None:
        share = tl.full((), WORD == LINE, tl.float64)
    else:
        share = tl.load(to_words + (graph * 3 + WORD) * SUMS + LINE)
    return share
