"""How much modularity chance alone would give: to modules, and to a graph."""

import math
import random
from typing import NamedTuple

import numpy as np
import torch

from neuromap_pyg._graph.graph import Graph, Links
from neuromap_pyg._kernels.runtime.threads import kernel, run_ranges
from neuromap_pyg._kernels.sparse.weights import weight_at
from neuromap_pyg._search.adjacency import Adjacency
from neuromap_pyg._search.coarse_graph import Level
from neuromap_pyg._search.modularity import between_nodes, leiden, modularity_of
from neuromap_pyg._search.modules import TINY
from neuromap_pyg._search.two_level import is_large
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.functional._flow import compute_flow

_REWIRED_LINKS, _MAX_REWIRINGS = 1 << 15, 8  # small graphs vary more, and are rewired more often
_DENSE_PAIRS_PER_EDGE = 20


def chance_modularity(level: Level, labels: np.ndarray) -> float:
    """About what grouping the modules `labels` gains if the links between them are random.

    Of its k links a module keeps √k inside its group (Reichardt and Bornholdt, 2007), or two where
    that is more, as in a tree. With weights, the links' squares stand in for their count.
    """
    by_node = np.empty((2, len(level)))
    run_ranges(_sum_leaving, level.ranges, level.links, labels.astype(np.uint32), by_node)
    sums, squares = (np.bincount(labels, values) for values in by_node)
    in_a_tree = np.minimum(2 * squares / sums.clip(TINY), sums)
    return float(np.maximum(np.sqrt(squares), in_a_tree).sum() / max(sums.sum(), TINY))


@kernel
def _sum_leaving(
    first: int, last: int, links: Adjacency, labels: np.ndarray, out: np.ndarray
) -> None:
    """Write to `out` [2, N] the sums of the links to other labels, and of their squares."""
    for i in range(first, last):
        total, squares = 0.0, 0.0
        for entry in range(links.start[i], links.stop[i]):
            weight = (labels[links.col[entry]] != labels[i]) * weight_at(links.weight, entry)
            total += weight
            squares += weight * weight
        out[0, i], out[1, i] = total, squares


class Evidence(NamedTuple):
    """The modularity that the Leiden method reaches on a graph, and on random ones like it."""

    modularity: float
    by_chance: float
    num_links: int
    labels: np.ndarray  #: that reach `modularity`

    @staticmethod
    def of(graph: Graph, random_graphs: list[Graph], generator: torch.Generator) -> "Evidence":
        rng = random.Random(draw_seed(generator))
        reached, labels = _most_modular(graph, rng)
        by_chance = np.mean([_most_modular(each, rng)[0] for each in random_graphs])
        return Evidence(reached, float(by_chance), graph.outgoing.num_entries // 2, labels)

    def __str__(self) -> str:
        return f"a modularity of {self.modularity:.2f}, and random ones {self.by_chance:.2f}"

    @property
    def ratio(self) -> float:
        return self.modularity / self.by_chance if self.by_chance > 0 else 1.0

    @property
    def is_clear(self) -> bool:
        return self.modularity * (1 - CONSTANTS.overfit) > self.by_chance

    @property
    def is_beyond_chance(self) -> bool:
        # Random graphs of E links differ by about 0.17 / √E. Tiny ones get the benefit of doubt.
        spread = min(0.5 / math.sqrt(max(self.num_links, 1)), 0.1 * self.by_chance)
        return self.modularity > self.by_chance * (1 + CONSTANTS.tolerance) + spread


def _most_modular(graph: Graph, rng: random.Random) -> tuple[float, np.ndarray]:
    level = between_nodes(Level.of_flow(compute_flow(graph.to("cpu"))))
    labels = leiden(level, rng, iterations=1 if is_large(level) else 2)
    return modularity_of(level, labels), labels


def link_evidence(graph: Graph, generator: torch.Generator) -> Evidence:
    """Against random graphs with the same degrees and link weights."""
    graph = graph.with_symmetric_links(graph.undirected)
    count = min(_REWIRED_LINKS // (graph.outgoing.num_entries + 1) + 1, _MAX_REWIRINGS)
    return Evidence.of(graph, [rewired(graph, generator) for _ in range(count)], generator)


def rewired(graph: Graph, generator: torch.Generator) -> Graph:
    """A random graph with the degrees of a symmetric one, and its weights in random places."""
    links = graph.links()
    once = links.edge_index[0] < links.edge_index[1]
    ends, count = links.edge_index[:, once].flatten(), int(once.sum())
    if graph.num_nodes**2 <= _DENSE_PAIRS_PER_EDGE * count:
        # Ends paired at random would repeat many edges, and those raise modularity.
        degree = torch.bincount(ends, minlength=graph.num_nodes).float()
        pairs = torch.triu_indices(graph.num_nodes, graph.num_nodes, 1, device=ends.device)
        wait = torch.empty_like(degree[pairs[0]]).exponential_(generator=generator)
        pairs = pairs[:, (degree[pairs].prod(0) / wait).topk(count).indices]
    else:
        pairs = ends[torch.randperm(2 * count, generator=generator, device=ends.device)].view(2, -1)
    weight = None
    if links.weight is not None:
        weight = links.weight[once][torch.randperm(count, generator=generator, device=ends.device)]
    one_way = Graph.from_links(Links(pairs, weight, graph.num_nodes))
    return Graph(one_way.outgoing.plus_transpose())
