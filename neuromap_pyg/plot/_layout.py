"""Where pictures put nodes and clusters."""

from dataclasses import dataclass

import networkx
import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist

# Clusters beyond the largest this many share one disc: more cannot be told apart.
MAX_DISCS = 300
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_CANDIDATE_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)


@dataclass(frozen=True)
class Discs:
    """A disc for each cluster, largest first, with an area of π for each of its nodes."""

    of_node: np.ndarray  #: [N]
    sizes: np.ndarray  #: [D]
    centers: np.ndarray  #: [D, 2]
    links: np.ndarray  #: [D, D] the weight between different discs


def force_layout(edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """Positions [N, 2] for a small graph: each component by springs, then packed side by side."""
    graph = networkx.empty_graph(num_nodes)
    graph.add_edges_from(edges.T.tolist())
    components = sorted(map(sorted, networkx.connected_components(graph)), key=len, reverse=True)
    radii = np.sqrt([len(nodes) for nodes in components])
    centers = _pack(radii, np.zeros((len(radii), len(radii))))
    positions = np.zeros((num_nodes, 2))
    for nodes, center, radius in zip(components, centers, radii, strict=True):
        part = graph.subgraph(nodes)
        spacing = 2 / np.sqrt(len(nodes))
        placed = networkx.spring_layout(part, k=spacing, iterations=150, seed=0)
        points = _spread(np.array([placed[node] for node in nodes]))
        positions[nodes] = center + points * radius / max(np.hypot(*points.T).max(), 1)
    return positions


def _spread(points: np.ndarray) -> np.ndarray:
    """Widen a long thin layout, and push apart nodes that would hide each other."""
    if len(points) < 4:
        return points
    coordinates, lengths, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    points = coordinates * np.sqrt(lengths)
    points /= np.hypot(*points.T).max()
    for _ in range(20):
        distances = cdist(points, points) + 1e-9
        push = np.maximum(0.75 / np.sqrt(len(points)) - distances, 0) / distances / 4
        np.fill_diagonal(push, 0)
        points += push.sum(1, keepdims=True) * points - push @ points
    return points


def rank_by_size(labels: np.ndarray) -> np.ndarray:
    """Labels renumbered from the largest cluster down; equal sizes in order of first node."""
    _, first, ids, sizes = np.unique_all(labels)
    return np.lexsort((first, -sizes)).argsort()[ids]


def cluster_discs(edges: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> Discs:
    of_node = np.minimum(rank_by_size(labels), MAX_DISCS)
    sizes = np.bincount(of_node)
    links = scipy.sparse.coo_array((weights, of_node[edges]), (len(sizes),) * 2).toarray()
    links = links + links.T
    np.fill_diagonal(links, 0)
    return Discs(of_node, sizes, _pack(np.sqrt(sizes), links), links)


def grouped_layout(discs: Discs, order: np.ndarray) -> np.ndarray:
    """Positions [N, 2] on a sunflower spiral in each disc, with low `order` at the centre."""
    nodes = np.lexsort((order, discs.of_node))
    first_of_disc = discs.sizes.cumsum() - discs.sizes
    place = nodes.argsort() - first_of_disc[discs.of_node]
    radius = np.sqrt(place + 0.3 * (discs.sizes[discs.of_node] > 1))
    return discs.centers[discs.of_node] + _points(radius * np.exp(1j * _GOLDEN_ANGLE * place))


def _pack(radii: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Put each disc in turn against the others, as near as it gets to those it is linked with."""
    gap = 0.1 * radii + min(0.02, 0.2 / np.sqrt(len(radii))) * np.hypot.reduce(radii[:MAX_DISCS])
    radii = radii + gap  # room to see the links
    centers, has_room = np.zeros(len(radii), complex), np.ones(len(radii), bool)
    for new in range(1, len(radii)):
        placed, reach, pull = centers[:new], radii[:new] + radii[new], links[new, :new]
        middle = np.average(placed, weights=radii[:new] ** 2)
        has_room[(placed.real + reach).argmax()] = True  # a free spot lies to its right
        anchors = np.flatnonzero(has_room[:new])
        spots = placed[anchors, None] + reach[anchors, None] * _CANDIDATE_DIRECTIONS
        distances = cdist(_points(spots.ravel()), _points(placed))
        is_free = (distances >= reach * (1 - 1e-9)).all(1).reshape(spots.shape)
        has_room[anchors], spots = is_free.any(1), spots[is_free]
        target = np.average(placed, weights=pull) if pull.any() else middle
        centers[new] = spots[np.argmin(abs(spots - target) + 1.5 * abs(spots - middle))]
    return _points(centers)


def _points(numbers: np.ndarray) -> np.ndarray:
    return np.column_stack([numbers.real, numbers.imag])
