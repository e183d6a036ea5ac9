"""From reduced features to the directions in which linked nodes agree, or that vary most."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.ranks import Ranks
from neuromap_pyg._kernels.map_equation.within_labels import weight_within
from neuromap_pyg._kernels.runtime.arrays import row_blocks
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import inverse_root
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS

#: Sparse products of so few columns at a time need less memory, and miss the cache less often.
SLICE_COLUMNS = 32
_MAX_SMALL_VALUES = 1 << 25


class Projection(NamedTuple):
    """An affine map onto the unit sphere."""

    center: Tensor  #: [D]
    basis: Tensor  #: [D, d]

    def __call__(self, rows: Tensor) -> Tensor:
        out = new_matrix(rows, len(rows), self.basis.size(1))
        torch.addmm(-self.center @ self.basis, rows, self.basis, out=out)
        return normalize(out, out=out)


class Moments(NamedTuple):
    mean: Tensor  #: [D]
    covariance: Tensor  #: [D, D]
    across: Tensor  #: [D, D]: the covariance between the two ends of a link
    noise: float  #: the standard error of a correlation across links; 0 without links


class OtherNodes(NamedTuple):
    """Links without their self-loops, and without a copy of them."""

    links: Csr
    ranks: Ranks
    loops: Tensor  #: [N]
    degree: Tensor  #: [N]

    @staticmethod
    def of(links: Csr, ranks: Ranks) -> "OtherNodes":
        ids = torch.arange(links.num_cols, device=links.device)
        loops = weight_within(links, ranks.own(ids), ids)
        degree = links.row_sums() - loops
        # Less than this is rounding, or has no reciprocal in float32.
        return OtherNodes(links, ranks, loops, degree * (degree > 1e-6 * loops + 1e-30))

    def sum(self, rows: Tensor) -> Tensor:
        """The weighted sum of `rows` over each node's neighbours."""
        loops = self.loops.to(rows.dtype).unsqueeze(1)
        return self.ranks.product(self.links, rows).addcmul_(loops, rows, value=-1)

    def squared(self) -> "OtherNodes":
        if self.links.weight is None:
            return self
        return self.of(self.links.with_weight(self.links.weight.double().square()), self.ranks)


def are_small(graph: Graph, rows: Tensor) -> bool:
    """Whether the memory of such `rows` for all nodes is of no concern."""
    return graph.total_nodes * rows.size(1) <= _MAX_SMALL_VALUES


def link_moments(graph: Graph, rows: Tensor) -> Moments:
    """A link weighs `A_ij / √(d_i d_j)`, so that hubs do not decide. Self-loops do not count."""
    others = OtherNodes.of(graph.undirected, graph.ranks)
    scale = inverse_root(others.degree).unsqueeze(1)

    def over_links(neighbours: OtherNodes, values: Tensor) -> Tensor:
        return graph.ranks.sum(values.T @ neighbours.sum(values))

    mean, width = graph.node_mean(rows), rows.size(1)
    covariance = rows.new_zeros(width, width)
    for block in row_blocks(rows, width):
        centered = block - mean
        covariance.addmm_(centered.T, centered)
    covariance = graph.ranks.sum(covariance) / graph.total_nodes
    total = float(over_links(others, scale))
    if total <= 0:
        return Moments(mean, covariance, torch.zeros_like(covariance), 0.0)
    noise = float(over_links(others.squared(), scale.square()).clamp_min(0).sqrt()) / total
    factor = scale.float()

    def with_neighbours(part: Tensor, center: Tensor) -> Tensor:
        centered = torch.sub(part, center, out=new_matrix(part, *part.shape))
        around = others.sum(centered.mul_(factor)).mul_(factor)
        return rows.T @ around - mean.outer(around.sum(0))

    # Large `rows` and two slices are the peak of a fit's memory.
    columns = SLICE_COLUMNS if are_small(graph, rows) else SLICE_COLUMNS // 2
    across = torch.cat([*map(with_neighbours, rows.split(columns, 1), mean.split(columns))], 1)
    return Moments(mean, covariance, graph.ranks.sum(across) / total, noise)


class Relation(NamedTuple):
    """How far features agree between the two ends of a link."""

    projection: Projection
    correlation: float  #: in the best direction
    by_chance: float  #: what unrelated features would reach

    def exceeds_chance(self, factor: float) -> bool:
        return self.correlation > factor * self.by_chance


def relate_to_links(moments: Moments) -> Relation:
    """Regularised canonical correlation between the two ends of a link.

    Each direction is whitened, then weighed by its correlation across links: one that varies much
    but says nothing of the graph fades.
    """
    variance, axes = _principal_axes(moments.covariance)
    damped = variance + variance.median()
    whitening = axes * damped.rsqrt()
    across = whitening.T @ moments.across.cpu().double() @ whitening
    correlation, directions = (part.flip(-1) for part in torch.linalg.eigh(across))
    kept = (correlation > 0).nonzero().flatten()[: CONSTANTS.width]
    basis = whitening @ directions[:, kept] * correlation[kept]
    # Unrelated features give a random matrix, whose spectrum ends near Wigner's edge.
    edge = 2 * moments.noise * (variance / damped).norm()
    projection = Projection(moments.mean, basis.to(moments.mean))
    return Relation(projection, float(correlation[0]), float(edge))


def principal_projection(mean: Tensor, covariance: Tensor) -> Projection:
    """Onto the directions of most variance. With no links to weigh them by, fewer do better."""
    _, axes = _principal_axes(covariance)
    return Projection(mean, axes[:, -(CONSTANTS.width // 2) :].to(mean))


def _principal_axes(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """The variances above rounding, ascending, and their directions. There is at least one."""
    # A GPU takes longer to start on matrices this small than a CPU to finish.
    variance, axes = torch.linalg.eigh(covariance.cpu().double())
    variance = variance.clamp_min(1e-30)
    varies = variance > 1e-6 * variance[-1]
    return variance[varies], axes[:, varies]
