"""The fixed rows that a head is trained on: features or structure, smoothed along the walk."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._graph.features import Features, num_channels
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.arrays import map_rows
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator, diffuse
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.feature_steps import takes_steps, walk_graph
from neuromap_pyg.clustering._neuromap.embedding.projection import SLICE_COLUMNS, Projection
from neuromap_pyg.clustering._neuromap.embedding.reduction import Reduction
from neuromap_pyg.clustering.eigen import structural_features


class Embedding(NamedTuple):
    """The fitted map from a graph and its features to unit rows [N, d]."""

    reduction: Reduction
    projection: Projection
    centers: Tensor  #: [1 + averagings, d]: the mean row after smoothing and after each averaging
    feature_weight: float = 0.0

    def __call__(self, graph: Graph, x: Features) -> Tensor:
        expected = len(self.reduction.scale)
        if num_channels(x) != expected:
            raise ValueError(f"the model reads {expected} features, but x has {num_channels(x)}")
        rows = project(x, self.reduction, self.projection)
        walk = walk_graph(graph, rows, self.feature_weight)
        step = neighborhood_mean(walk)
        rows = recentered(smooth(step, rows), self.centers[0])
        for center in self.centers[1:]:
            rows = recentered(average(step, rows), center)
        return rows


def project(x: Features, reduction: Reduction, projection: Projection) -> Tensor:
    """Dense features are never reduced all at once."""
    if isinstance(x, Csr):
        return projection(reduction(x))
    return map_rows(lambda block: projection(reduction(block)), x, projection.basis)


@torch.no_grad()
def embed_features(
    graph: Graph, rows: Tensor, feature_weight: float
) -> tuple[Graph, Tensor, Tensor]:
    """From projected `rows`, which are overwritten: the walk, its rows, and `Embedding.centers`."""
    walk = walk_graph(graph, rows, feature_weight)
    step = neighborhood_mean(walk)
    rows = smooth(step, rows)
    centers = [walk.node_mean(rows)]
    for _ in range(0 if takes_steps(feature_weight) else CONSTANTS.averagings):
        rows = average(step, recentered(rows, centers[-1]))
        centers.append(walk.node_mean(rows))
    return walk, recentered(rows, centers[-1]), torch.stack(centers)


@torch.no_grad()
def embed_structure(graph: Graph, groupings: list[Tensor], generator: torch.Generator) -> Tensor:
    """Unit rows from the leading eigenvectors, beside random codes for each node's groups.

    The eigenvectors see broad, mixed communities, and the `groupings` small or separate ones.
    """
    width = CONSTANTS.width
    spectrum = structural_features(graph.undirected, width // 2, draw_seed(generator))
    codes = spectrum.new_zeros(graph.num_nodes, 2 * width)
    for groups in groupings:
        words = codes.new_empty(int(groups.max()) + 1, 2 * width).normal_(generator=generator)
        codes += normalize(words)[groups]
    is_linked = graph.undirected.row_sums() > 0
    step = neighborhood_mean(graph)
    parts = [smooth(step, part) for part in (spectrum, normalize(codes))]
    parts = [recentered(part, part[is_linked].mean(0).nan_to_num()) for part in parts]
    return normalize(torch.cat(parts, 1) * is_linked.unsqueeze(1))


def smooth(step: Propagator, rows: Tensor) -> Tensor:
    """Personalised PageRank smoothing (Gasteiger et al., ICLR 2019) as unit rows.

    Ten steps of `Z ← (1 − α) Â Z + α X`, with `Â` the symmetric normalisation of the links plus
    self-loops. They run on `D^(-1/2) Z`, where a step is a plain mean. `rows` is overwritten.
    """
    rate = CONSTANTS.return_rate
    onward = [(1 - rate) ** length for length in range(round(1 / rate) + 1)]
    coefficients = [rate * share for share in onward[:-1]] + onward[-1:]
    rows.mul_((step.loop * step.left).sqrt().float().unsqueeze(1))
    for part in rows.split(SLICE_COLUMNS, 1):
        part.copy_(diffuse(step, part, coefficients))
    return normalize(rows, out=rows)


def average(step: Propagator, rows: Tensor) -> Tensor:
    """The direction of the mean over each node and its neighbours, in place."""
    for part in rows.split(SLICE_COLUMNS, 1):
        part.copy_(step(part))
    return normalize(rows, out=rows)


def recentered(rows: Tensor, center: Tensor) -> Tensor:
    """Unit rows about `center`, in place."""
    return normalize(rows.sub_(center), out=rows)


def neighborhood_mean(graph: Graph) -> Propagator:
    """A node counts itself with the mean weight of a link, so the weights' unit does not matter."""

    def product(links: Csr, rows: Tensor) -> Tensor:
        rows = rows if rows.is_contiguous() else new_matrix(rows, *rows.shape).copy_(rows)
        return graph.ranks.product(links, rows)

    return Propagator.mean(graph.undirected, graph.mean_weight(graph.undirected), product)
