"""The space in which clusterers seek the neighbours of points that come without links."""

from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.features import (
    Features,
    check_finite,
    is_sparse,
    num_channels,
    num_rows,
    take_rows,
    to_dense,
    to_features,
)
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.points import NUM_NEIGHBORS, neighbor_matrix
from neuromap_pyg._kernels.runtime.arrays import stratified_sample
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neuromap.embedding.projection import Projection
from neuromap_pyg.clustering._neuromap.embedding.reduction import (
    Reduction,
    fit_plain_reduction,
    fit_reduction,
)

_MIN_WIDE, _COMPONENTS = 32, 50  # columns
_SAMPLE_ROWS = 20_000
_POINTS_PER_NEIGHBOR = 4  # among few points, the nearest are not near


class PointSpace(NamedTuple):
    """Few columns stay as they are. Many become directions among the leading components.

    In many dimensions, the points nearest to the mean would be everybody's neighbours.
    """

    width: int
    reduction: Reduction | None = None
    projection: Projection | None = None

    @staticmethod
    def of(x: Features) -> "PointSpace":
        """The same for the same points, whatever a fit's seed."""
        width = num_channels(x)
        if width < _MIN_WIDE:
            return PointSpace(width)
        ids = stratified_sample(
            torch.arange(num_rows(x)), _SAMPLE_ROWS, torch.Generator().manual_seed(0)
        )
        sample = take_rows(x, ids.to(x.device))
        generator = torch.Generator(x.device).manual_seed(0)
        if isinstance(sample, Csr):  # such as counts of words, which get TF-IDF
            reduction = fit_reduction(sample, generator)
        else:
            reduction = fit_plain_reduction(sample.float(), generator)
        reduced = reduction(sample)
        center = reduced.mean(0)
        spread = (reduced - center).double()
        axes = torch.linalg.eigh((spread.T @ spread).cpu()).eigenvectors[:, -_COMPONENTS:]
        return PointSpace(width, reduction, Projection(center, axes.to(center)))

    def __call__(self, x: Features) -> Tensor:
        if num_channels(x) != self.width:
            raise ValueError(f"the model reads {self.width} features, but x has {num_channels(x)}")
        if self.reduction is None or self.projection is None:
            rows = to_dense(x)
            return rows.to(torch.promote_types(rows.dtype, torch.float32))
        return self.projection(self.reduction(x))


def graph_of_points(x: Tensor) -> Graph:
    features = x if x.is_floating_point() and not is_sparse(x) else to_features(x)
    check_finite(features)
    return neighbor_graph(PointSpace.of(features)(features))


def neighbor_graph(rows: Tensor) -> Graph:
    return Graph(neighbor_matrix(rows, neighbor_count(len(rows))), is_of_points=True)


def neighbor_count(num_points: int) -> int:
    return min(NUM_NEIGHBORS, max(num_points // _POINTS_PER_NEIGHBOR, 2))
