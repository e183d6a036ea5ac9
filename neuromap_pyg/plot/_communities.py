"""Pictures of a partition, hard or soft."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection, PatchCollection
from matplotlib.patches import Circle, Wedge
from scipy.sparse import csr_array

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg.metrics._labels import in_node_order, to_csr
from neuromap_pyg.plot._canvas import GREY, SLATE, Canvas, palette
from neuromap_pyg.plot._layout import MAX_DISCS, Discs, cluster_discs, grouped_layout, rank_by_size

_MAX_DRAWN_NODES = 20_000
_SMALLEST_SLICE = 0.02


def plot_communities(
    data: GraphLike, labels: Any, *, classes: Any = None, pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Nodes coloured by cluster; above 20,000 nodes, the 300 largest clusters themselves as discs.

    Args:
        data: The graph. A `Data`'s `node_names` are written beside its nodes.
        labels: The cluster of each node [N]. Nodes with −1 are in none, and grey.
        classes: Known classes [N], −1 where unknown. Where nodes are grouped in discs, these
            colour them instead, so that a disc of one colour is a pure cluster.
        pos: The position of each node [N, 2].
        ax: The axes to draw on.

    Returns:
        The axes.

    Example:
        >>> import networkx
        >>> ax = plot_communities(networkx.barbell_graph(3, 0), [0, 0, 0, 1, 1, 1])
        >>> ax.figure.savefig("communities.png")
    """
    canvas = Canvas(data, ax)
    labels = canvas.read_labels(labels, "labels")
    ranks, colors, caption = rank_by_size(labels), _colors(labels), _count_clusters(labels)
    if pos is not None or canvas.is_small:
        canvas.place(pos)
        canvas.draw_edges()
        canvas.draw_nodes(c=colors, s=canvas.node_area)
    else:
        order, is_large = -canvas.strength, canvas.num_nodes > _MAX_DRAWN_NODES
        if is_large:
            caption += f" of {canvas.num_nodes:,} nodes, with their strongest links"
        elif classes is not None:
            classes = canvas.read_labels(classes, "classes")
            colors, kinds = _colors(classes), rank_by_size(classes)
            order = rank_by_size(ranks * len(kinds) + kinds)  # minorities at the rim
            caption += ", one per disc; colour: true class"
        shown = ranks < MAX_DISCS
        if not shown.all():
            caption += f"\nshown: the largest {MAX_DISCS}, with {shown.mean():.0%} of the nodes"
        discs = cluster_discs(canvas.edges, canvas.weights, ranks)
        canvas.place(grouped_layout(discs, order))
        first_nodes = np.unique(ranks, return_index=True)[1]
        _draw_discs(canvas.ax, discs, colors[first_nodes] if is_large else None)
        if not is_large:
            _draw_dots(canvas.ax, canvas.positions[shown], colors[shown])
    canvas.draw_names(ranks)
    return canvas.finish(caption)


def plot_memberships(
    data: GraphLike, assignments: Any, *, pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Each node as a pie of its soft memberships, so that shared nodes stand out.

    Args:
        data: The graph.
        assignments: Non-negative memberships [N, K], dense or sparse.
        pos: The position of each node [N, 2].
        ax: The axes to draw on.

    Returns:
        The axes.

    Example:
        >>> import networkx
        >>> ax = plot_memberships(networkx.path_graph(3), [[1, 0], [0.5, 0.5], [0, 1]])
        >>> ax.figure.savefig("memberships.png")
    """
    canvas = Canvas(data, ax)
    shares = to_csr(in_node_order(assignments, canvas.names, "assignments"))
    if shares.ndim != 2 or shares.shape[0] != canvas.num_nodes:
        raise ValueError(f"assignments must have shape [{canvas.num_nodes}, K], not {shares.shape}")
    if not (np.isfinite(shares.data).all() and shares.min() >= 0 and shares.sum(1).min() > 0):
        raise ValueError("assignments must be non-negative, with a positive entry in every row")
    used, column = np.unique(shares.indices, return_inverse=True)  # ids may have wide gaps
    shares = csr_array((shares.data, column, shares.indptr), (canvas.num_nodes, len(used)))
    labels = shares.argmax(1).ravel()
    # The colours that plot_communities gives these labels, then more for the other columns.
    ranks = np.full(shares.shape[1], -1)
    ranks[labels] = rank_by_size(labels)
    ranks[ranks < 0] = np.arange(ranks.max() + 1, len(ranks))
    colors = palette(len(ranks))[ranks]
    canvas.place(pos, labels)
    radius = canvas.extent * np.sqrt(canvas.node_area) / 620
    slices, clusters = [], []
    for position, (start, stop) in zip(canvas.positions, pairwise(shares.indptr), strict=True):
        row = shares.data[start:stop]
        visible = row >= min(_SMALLEST_SLICE * row.sum(), row.max())
        angles = 90 + 360 * np.cumsum([0, *row[visible]]) / row[visible].sum()
        slices += [Wedge(position, radius, first, last) for first, last in pairwise(angles)]
        clusters += list(shares.indices[start:stop][visible])
    canvas.draw_edges()
    canvas.ax.add_collection(PatchCollection(slices, facecolors=colors[clusters], lw=0, zorder=2))
    canvas.draw_names(labels)
    return canvas.finish(f"{_count_clusters(labels)}; slices: soft memberships")


def _colors(ids: np.ndarray) -> np.ndarray:
    """A colour for each node [N, 3]: the clearest for the largest clusters, and grey for −1."""
    colors = np.tile(GREY, (len(ids), 1))
    colors[ids >= 0] = palette(ids.max() + 1)[rank_by_size(ids[ids >= 0])]
    return colors


def _count_clusters(ids: np.ndarray) -> str:
    count = len(np.unique(ids[ids >= 0]))
    return "1 cluster" if count == 1 else f"{count:,} clusters"


def _draw_discs(ax: Axes, discs: Discs, fills: np.ndarray | None) -> None:
    count = min(len(discs.sizes), MAX_DISCS)
    centers, sizes = discs.centers[:count], discs.sizes[:count]
    first, second = np.nonzero(np.triu(discs.links[:count, :count]))
    weights = discs.links[first, second]
    strongest = weights.argsort()[-min(3 * count, 300) :]
    ink = np.sqrt(weights[strongest] / (weights.max(initial=0) or 1))
    # The more links of full strength, the fainter each: their total ink stays about the same.
    ink *= min(np.sqrt(40 / (ink.sum() or 1)), 1)
    tints = [(SLATE, alpha) for alpha in 0.08 + 0.5 * ink]
    segments = list(centers[np.column_stack([first, second])[strongest]])
    ax.add_collection(LineCollection(segments, colors=tints, lw=0.2 + 2.5 * ink, zorder=0))
    faces = "white" if fills is None else fills[:count]
    circles = [Circle(c, r + 0.6) for c, r in zip(centers, np.sqrt(sizes), strict=True)]
    ax.add_collection(PatchCollection(circles, fc=faces, ec="#8792a2", lw=0.5, zorder=1))
    for center, size in zip(centers, sizes, strict=True):
        if fills is not None and size > sizes.sum() / 35:
            ax.annotate(f"n={size:,}", center, ha="center", va="top", size=7, color="black")


def _draw_dots(ax: Axes, positions: np.ndarray, colors: np.ndarray) -> None:
    """Nodes sized in the layout's own units, so that they fill their disc at any zoom."""
    width = 1.55 if len(positions) < 4000 else 2.1  # tiny gaps would only pale the colours
    dots = EllipseCollection(width, width, 0, units="xy", facecolors=colors, lw=0, zorder=2)
    dots.set(offsets=positions, offset_transform=ax.transData)
    ax.add_collection(dots)
