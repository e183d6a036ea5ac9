"""Points without links, and the graph of their nearest neighbours."""

import math
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import has_links
from neuromap_pyg._kernels.neighborhoods.nearest_rows import Search, nearest_to, without_own
from neuromap_pyg._kernels.sparse.csr import Csr

NUM_NEIGHBORS = 15
_MAX_EXACT_ON_CPU = 1 << 15
_PROBED_CELLS = 12
# In few dimensions neighbours are so close, beside the extent, that float32 would confuse them.
_MAX_FLOAT64_WIDTH = 8


def are_points(data: Any) -> bool:
    return isinstance(data, Data) and data.x is not None and not has_links(data)


def nearest_points(
    queries: Tensor, points: Tensor, count: int, exact: bool | None = None
) -> Tensor:
    """The ids [Q, min(count, N)] of the dense `points` nearest to each query; −1 if too few."""
    if exact is None:
        exact = not points.is_cpu or len(points) <= _MAX_EXACT_ON_CPU
    is_wide = points.size(1) > _MAX_FLOAT64_WIDTH and points.dtype != torch.float64
    dtype = torch.float32 if is_wide else torch.float64
    unit = _unit(points)
    rows = points.to(dtype) / unit
    queries = rows if queries is points else queries.to(dtype) / unit
    search = Search(by_distance=True, is_exact=exact, probed_cells=_PROBED_CELLS)
    with torch.autocast(points.device.type, enabled=False):
        return nearest_to(queries, rows, count, search)


def rank_weights(count: int, device: torch.device) -> Tensor:
    """1, ½, ⅓, …: nearer neighbours count more, whatever the density and the dimension."""
    return 1 / torch.arange(1, count + 1, dtype=torch.float32, device=device)


def neighbor_matrix(points: Tensor, k: int = NUM_NEIGHBORS, exact: bool | None = None) -> Csr:
    """W + Wᵀ, where W_ij is 1 / r if j is the r-th nearest other point of i, for r up to `k`."""
    nodes = torch.arange(len(points), device=points.device)
    nearest = without_own(nearest_points(points, points, k + 1, exact), nodes)
    nearest, rank = nearest.sort(1)
    is_found = nearest != nodes.unsqueeze(1)
    source = nodes.repeat_interleave(is_found.sum(1))
    weight = rank_weights(nearest.size(1), points.device)[rank[is_found]]
    steps = Csr.from_entries(source, nearest[is_found], weight, (len(points), len(points)))
    return steps.plus_transpose().known_symmetric()


def _unit(points: Tensor) -> float:
    """A power of two near the largest value, so that squares neither overflow nor vanish."""
    return 2.0 ** (math.frexp(max(float(points.max()), -float(points.min())))[1] - 1)
