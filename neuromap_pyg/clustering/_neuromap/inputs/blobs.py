"""Among points, join the clusters that are only cuts of one blob.

A neighbour graph has modules even where the points have none. Clusters are joined if no valley of
the density lies between them, and if together they hold no more structure than one Gaussian.
"""

import numpy as np
import torch
from scipy.sparse import coo_array
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._neural.randomness import sample_ids
from neuromap_pyg.clustering._neuromap.chance import Evidence
from neuromap_pyg.clustering.labels import renumbered
from neuromap_pyg.clustering.point_space import neighbor_graph

_SAMPLED_POINTS, _TESTED_POINTS = 1 << 15, 1 << 12
_MAIN_BORDER = 0.25  # the share of its outer links that a cluster has with a main neighbour
_BANDWIDTH = 0.12  # of the density along the line from one centre, at 0, to the other, at 1
_BETWEEN = np.linspace(0.2, 0.8, 7)
_MIN_SADDLE = 0.7  # the density between two centres, over the lower of theirs, without a valley
# How far a blob's 1 − modularity may fall short of a Gaussian's: always, and times 1 / √n.
_SHORTFALL, _SAMPLING_NOISE = 0.05, 1.5


def with_whole_blobs(
    graph: Graph, rows: Tensor, labels: Tensor, generator: torch.Generator
) -> Tensor:
    """`labels` of the points `rows`, whose neighbour graph is `graph`, with blobs made whole."""
    sample = sample_ids(len(rows), _SAMPLED_POINTS, generator)
    points, own = array(rows[sample].cpu().double()), array(labels[sample].cpu())
    hill = torch.from_numpy(_hills(_borders(graph, labels), points, own)).to(labels.device)
    joined = torch.arange(len(hill), device=labels.device)
    for each in (hill.bincount() > 1).nonzero().flatten().tolist():
        if _is_one_blob(rows[hill[labels] == each], generator):
            joined[hill == each] = each
    return renumbered(joined[labels])


def _borders(graph: Graph, labels: Tensor) -> list[dict[int, float]]:
    """For each cluster, the weight of its links to each other."""
    links, count = graph.outgoing, int(labels.max()) + 1
    source, target = labels[links.rows()], labels[links.col]
    crosses = source != target
    parts = (part[crosses] for part in (links.values(torch.float32), source, target))
    weight, row, col = (array(part.cpu()) for part in parts)
    between = coo_array((weight, (row, col)), shape=(count, count)).tocsr().tolil()
    return [dict(zip(*each, strict=True)) for each in zip(between.rows, between.data, strict=True)]


def _hills(borders: list[dict[int, float]], points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each cluster, one that stands for all it joins. The highest saddles join first."""
    hill = np.arange(len(borders))
    members = [points[labels == cluster] for cluster in hill]
    saddles: dict[tuple[int, int], float] = {}

    def measure(cluster: int) -> None:
        outer = sum(borders[cluster].values())
        for other, weight in borders[cluster].items():
            if weight >= _MAIN_BORDER * min(outer, sum(borders[other].values())):
                pair = min(cluster, other), max(cluster, other)
                if pair not in saddles:
                    saddles[pair] = _saddle(members[cluster], members[other])

    for cluster in range(len(borders)):
        measure(cluster)
    while saddles and max(saddles.values()) >= _MIN_SADDLE:
        kept, gone = max(saddles, key=saddles.__getitem__)
        hill[hill == gone] = kept
        members[kept] = np.concatenate([members[kept], members[gone]])
        for other, weight in borders[gone].items():
            del borders[other][gone]
            if other != kept:
                borders[kept][other] = borders[other][kept] = borders[kept].get(other, 0) + weight
        saddles = {pair: value for pair, value in saddles.items() if not {kept, gone} & set(pair)}
        measure(kept)
    return hill


def _saddle(first: np.ndarray, second: np.ndarray) -> float:
    """The least density between the centres of two clusters, over the lower at the centres."""
    if not len(first) or not len(second):
        return 0.0
    start = first.mean(0)
    axis = second.mean(0) - start
    if not axis.any():
        return 1.0
    along = (np.concatenate([first @ axis, second @ axis]) - start @ axis) / (axis @ axis)
    places = np.array([0, 1, *_BETWEEN])[:, None]
    density = np.exp(-0.5 * np.square((along - places) / _BANDWIDTH)).sum(1)
    return density[2:].min() / max(density[:2].min(), 1.0)


def _is_one_blob(rows: Tensor, generator: torch.Generator) -> bool:
    """Whether the points' neighbour graph is about as hard to cut as that of a Gaussian."""
    rows = rows[sample_ids(len(rows), _TESTED_POINTS, generator)]
    spread = torch.linalg.svdvals(rows - rows.mean(0))
    gaussian = rows.new_empty(len(rows), len(spread)).normal_(generator=generator) * spread
    evidence = Evidence.of(neighbor_graph(rows), [neighbor_graph(gaussian)], generator)
    shortfall = max(_SHORTFALL, _SAMPLING_NOISE / len(rows) ** 0.5)
    return 1 - evidence.modularity >= (1 - shortfall) * (1 - evidence.by_chance)
