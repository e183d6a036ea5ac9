"""Features as flow: the walker may step to one of a node's nearest neighbours in feature space."""

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._graph.ranks import ONE_PROCESS, Ranks
from neuromap_pyg._kernels.neighborhoods.nearest_rows import nearest_rows
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS


def takes_steps(feature_weight: float) -> bool:
    """Under the share of its own features that smoothing leaves a node, steps would add little."""
    return feature_weight >= CONSTANTS.return_rate


def walk_graph(graph: Graph, rows: Tensor, feature_weight: float) -> Graph:
    """The links both ways, and steps between near unit `rows` with that share of all weight."""
    links = graph.undirected
    if not takes_steps(feature_weight):
        return graph.with_symmetric_links(links)
    if feature_weight == 1:  # twice as many stand in for the links
        steps = neighbor_links(rows, graph.ranks, 2 * CONSTANTS.feature_neighbors)
        return graph.with_symmetric_links(steps)
    steps = neighbor_links(rows, graph.ranks)

    def with_total(matrix: Csr, total: float) -> Csr:
        factor = total / (float(graph.ranks.sum(matrix.row_sums().sum())) or 1.0)
        return matrix.with_weight((matrix.values(graph.dtype) * factor).float())

    size = graph.total_nodes  # keeps the weights near 1
    links = with_total(links, (1 - feature_weight) * size)
    return graph.with_symmetric_links(links.plus(with_total(steps, feature_weight * size)))


def neighbor_links(
    rows: Tensor, ranks: Ranks = ONE_PROCESS, count: int = CONSTANTS.feature_neighbors
) -> Csr:
    """Links both ways between each of this rank's unit `rows` and the `count` nearest of all."""
    everyone = ranks.gather(rows)
    nodes = torch.arange(len(everyone), device=rows.device)
    count = min(count, len(everyone) // 10)  # among few rows, the nearest are not near
    nearest = ranks.gather(nearest_rows(everyone, count, ranks.own(nodes)))
    shape = len(everyone), len(everyone)
    origin = nodes.repeat_interleave(nearest.size(1))
    steps = Csr.from_entries(origin, nearest.sort().values.flatten(), None, shape).plus_transpose()
    ptr = steps.ptr[ranks.first_node :][: len(rows) + 1]
    held = slice(int(ptr[0]), int(ptr[-1]))
    return Csr(ptr - held.start, steps.col[held], steps.values(torch.float32)[held], len(everyone))
