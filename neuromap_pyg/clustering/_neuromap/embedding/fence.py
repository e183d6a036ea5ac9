"""Keep a few wild values, such as −9999 for "missing", from drowning the other features."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.features import Features
from neuromap_pyg._kernels.sparse.csr import Csr

_REACH = 30.0  # times the usual distance from the median
_SAMPLE_ROWS = 2048


class Fence(NamedTuple):
    """Values beyond it are pulled in to it, but the code for a missing one becomes the median."""

    median: Tensor  #: [F]
    reach: Tensor  #: [F]
    missing: float | None = None

    def __call__(self, x: Features) -> Features:
        if isinstance(x, Tensor):
            return self._applied(x, self.median, self.reach)
        values = x.values(torch.float32)
        return x.with_weight(self._applied(values, self.median[x.col], self.reach[x.col]))

    def _applied(self, values: Tensor, median: Tensor, reach: Tensor) -> Tensor:
        inside = values.clamp(median - reach, median + reach)
        if self.missing is None:
            return inside
        return inside.where((values != self.missing) | (values == inside), median)


def fit_fence(x: Features) -> Fence:
    """The usual distance is what nine tenths of a column keep within.

    A column that mostly holds one value goes by the largest distance in a typical row instead.
    """
    if isinstance(x, Csr):
        values = x.values(torch.float32)
        median = spread = values.new_zeros(x.num_cols)
        largest = values.new_zeros(x.num_rows).scatter_reduce_(0, x.rows(), values.abs(), "amax")
    else:
        values, sample = x, x[:: len(x) // _SAMPLE_ROWS + 1]
        median = _kth(sample, 0.5)
        distance = (sample - median).abs()
        spread, largest = _kth(distance, 0.9), distance.amax(1)
    typical = largest[largest > 0].median().nan_to_num(1.0)
    fence = Fence(median, _REACH * torch.where(spread > 0, spread, typical))
    inside = fence(x)
    wild = values[values != (inside.weight if isinstance(inside, Csr) else inside)]
    codes, counts = wild.unique(return_counts=True)
    if len(wild) and 2 * counts.max() > len(wild):
        return fence._replace(missing=float(codes[counts.argmax()]))
    return fence


def _kth(rows: Tensor, share: float) -> Tensor:
    """Each column's quantile. torch's deterministic mode refuses `kthvalue` on CUDA."""
    return rows.cpu().kthvalue(math.ceil(share * len(rows)), 0).values.to(rows.device)
