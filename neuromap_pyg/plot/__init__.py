"""Pictures of communities, scores and hyperedges.

Each function takes a graph in any form that a clusterer takes, draws on `ax` or on a new figure,
and returns the Matplotlib axes. Up to 300 nodes are placed by springs, and more in a disc for each
community, unless `pos` [N, 2] places them. Of more than 20,000 edges a sample is drawn.
"""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.patches import Circle, Wedge
from scipy.spatial import ConvexHull
from torch_geometric.data import Data

from neuromap_pyg.plot import _canvas as canvas
from neuromap_pyg.plot import _layout

__all__ = [
    "plot_communities",
    "plot_edge_scores",
    "plot_hyperedges",
    "plot_memberships",
    "plot_node_scores",
    "plot_sweep",
]

_SMALLEST_SLICE = 0.02
_MAX_OUTLINES = 30


def plot_communities(
    data: Any, labels: Any, *, classes: Any = None, pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Nodes coloured by `labels` [N]; above 20,000 nodes, the clusters themselves as discs.

    Where nodes are grouped in discs, known `classes` [N] (−1: unknown) colour them instead, so
    that a disc of one colour is a pure cluster. The 300 largest clusters get a disc.
    """
    drawing = canvas.drawing_of(data)
    labels = canvas.to_array(labels, drawing.num_nodes, "labels")
    ranks = _layout.rank_by_size(labels)
    count = int(ranks.max()) + 1
    colors, text = canvas.palette(count)[ranks], f"{count:,} cluster{'s' * (count > 1)}"
    ax = canvas.blank_axes(ax)
    if pos is not None or drawing.num_nodes <= canvas.MAX_FORCE_NODES:
        positions = canvas.positions_of(data, drawing, pos, labels)
        canvas.draw_edges(ax, positions, drawing.edges)
        canvas.draw_nodes(ax, positions, c=colors, s=drawing.node_area)
    else:
        discs = _layout.cluster_discs(drawing.edges, drawing.weights, labels)
        order, is_large = -drawing.strength, drawing.num_nodes > canvas.MAX_DRAWN_NODES
        shown = ranks < _layout.MAX_DISCS
        if is_large:
            text += f" of {drawing.num_nodes:,} nodes, with their strongest links"
        elif classes is not None:
            classes = canvas.to_array(classes, drawing.num_nodes, "classes")
            kinds = _layout.rank_by_size(classes)
            colors = canvas.palette(kinds.max() + 1)[kinds]
            colors[classes == -1] = canvas.GREY
            order = _layout.rank_by_size(ranks * len(kinds) + kinds)  # minorities at the rim
            text += ", one per disc; colour: true class"
        if not shown.all():
            text += (
                f"\nshown: the largest {_layout.MAX_DISCS}, with {shown.mean():.0%} of the nodes"
            )
        positions = _layout.grouped_layout(discs, order)
        _draw_discs(ax, discs, filled=is_large)
        if not is_large:
            ax.add_collection(_dots(positions[shown], colors[shown]))
    canvas.draw_names(ax, positions, drawing, labels)
    canvas.caption(ax, text)
    ax.autoscale_view()
    return ax


def plot_memberships(
    data: Any, assignments: Any, *, pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Each node as a pie of its soft `assignments` [N, K], so that shared nodes stand out."""
    drawing = canvas.drawing_of(data)
    shares = canvas.to_array(assignments, drawing.num_nodes, "assignments", 2).astype(float)
    if not (np.isfinite(shares).all() and shares.min() >= 0 and shares.sum(1).min() > 0):
        raise ValueError("assignments must be non-negative, with a positive entry in every row")
    labels = shares.argmax(1)
    # The colours that plot_communities gives these labels, then more for the other columns.
    ranks = np.full(shares.shape[1], -1)
    ranks[labels] = _layout.rank_by_size(labels)
    count = int(ranks.max()) + 1
    ranks[ranks < 0] = np.arange(count, len(ranks))
    colors = canvas.palette(len(ranks))[ranks]
    positions = canvas.positions_of(data, drawing, pos, labels)
    radius = (np.ptp(positions, axis=0).max() or 1) * np.sqrt(drawing.node_area) / 620
    shares /= shares.sum(1, keepdims=True)
    shares[shares < np.minimum(_SMALLEST_SLICE, shares.max(1, keepdims=True))] = 0
    ends = 90 + 360 * shares.cumsum(1) / shares.sum(1, keepdims=True)
    nodes, clusters = np.nonzero(shares)
    starts = np.where(clusters > 0, ends[nodes, clusters - 1], 90)
    slices = [
        Wedge(positions[node], radius, start, end)
        for node, start, end in zip(nodes, starts, ends[nodes, clusters], strict=True)
    ]
    ax = canvas.blank_axes(ax)
    canvas.draw_edges(ax, positions, drawing.edges)
    ax.add_collection(PatchCollection(slices, facecolors=colors[clusters], lw=0, zorder=2))
    canvas.draw_names(ax, positions, drawing, labels)
    canvas.caption(ax, f"{count:,} cluster{'s' * (count > 1)}; slices: soft memberships")
    ax.autoscale_view()
    return ax


def plot_node_scores(
    data: Any, scores: Any, *, label: str = "score", pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Nodes sized and shaded by `scores` [N], such as PageRank."""
    drawing = canvas.drawing_of(data)
    scores = _finite(canvas.to_array(scores, drawing.num_nodes, "scores"))
    positions = canvas.positions_of(data, drawing, pos, None)
    above_zero = scores - min(scores.min(), 0)
    areas = drawing.node_area * np.minimum(0.1 + above_zero / (above_zero.mean() or 1), 40)
    order = scores.argsort()
    ax = canvas.blank_axes(ax)
    canvas.draw_edges(ax, positions, drawing.edges)
    dots = canvas.draw_nodes(ax, positions[order], c=scores[order], s=areas[order], cmap=_shades())
    canvas.draw_names(ax, positions, drawing, np.zeros(len(scores)))
    _color_bar(ax, dots, label)
    return ax


def plot_edge_scores(
    data: Data, scores: Any, *, label: str = "score", pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Edges shaded by `scores` [E], such as similarities, one per column of `data.edge_index`."""
    drawing = canvas.drawing_of(data)
    edges = canvas.to_array(getattr(data, "edge_index", data))
    scores = _finite(canvas.to_array(scores, edges.shape[1], "scores"))
    positions = canvas.positions_of(data, drawing, pos, None)
    shown = canvas.sample(len(scores), canvas.MAX_DRAWN_EDGES)
    shown = shown[scores[shown].argsort()]
    relative = (scores[shown] - scores.min(initial=0)) / (np.ptp(np.append(scores, 0)) or 1)
    widths = (0.5 + 2 * relative) * np.clip(20 / np.sqrt(len(shown) + 1), 0.25, 1)
    segments = list(positions[edges[:, shown].T])
    lines = LineCollection(segments, array=scores[shown], cmap=_shades(), lw=widths, zorder=1)
    ax = canvas.blank_axes(ax)
    ax.add_collection(lines)
    canvas.draw_nodes(ax, positions, color="#566070", s=drawing.node_area / 3)
    _color_bar(ax, lines, label)
    return ax


def plot_hyperedges(data: Data, *, pos: Any = None, ax: Axes | None = None) -> Axes:
    """The hyperedges of `CentralityLifting`, each around its centre, which is a star.

    In a small graph up to 30 are outlines of their members, and otherwise spokes from the centre.
    A node has the colour of its smallest hyperedge, and in a large graph its place too.
    """
    if "hyperedge_index" not in data or "center_index" not in data:
        raise ValueError("the Data has no hyperedges: apply CentralityLifting first")
    drawing = canvas.drawing_of(data)
    nodes, hyperedges = canvas.to_array(data.hyperedge_index)
    centers = canvas.to_array(data.center_index)
    home = np.full(drawing.num_nodes, -1)
    largest_first = np.argsort(-np.bincount(hyperedges)[hyperedges], kind="stable")
    home[nodes[largest_first]] = hyperedges[largest_first]  # the last, the smallest, stays
    positions = canvas.positions_of(data, drawing, pos, home, centers)
    colors = np.vstack([canvas.palette(len(centers)), canvas.GREY])
    ax = canvas.blank_axes(ax)
    if len(centers) <= _MAX_OUTLINES and drawing.num_nodes <= canvas.MAX_FORCE_NODES:
        canvas.draw_edges(ax, positions, drawing.edges)
        extent = np.ptp(positions, axis=0).max() or 1
        outlines = [
            _outline(positions[nodes[hyperedges == index]], extent * (0.03 + 0.008 * (index % 4)))
            for index in range(len(centers))
        ]
        fills = np.column_stack([colors, np.full(len(colors), 0.13)])
        ax.add_collection(PolyCollection(outlines, facecolors=fills, edgecolors=colors, zorder=0))
    else:
        shown = canvas.sample(len(nodes), canvas.MAX_DRAWN_EDGES)
        spokes = positions[np.column_stack([nodes, centers[hyperedges]])[shown]]
        alpha = np.clip(8 / np.sqrt(len(shown)), 0.04, 0.8)
        tints = colors[hyperedges[shown]]
        ax.add_collection(LineCollection(list(spokes), colors=tints, lw=0.5, alpha=alpha, zorder=1))
    canvas.draw_nodes(ax, positions, c=colors[home], s=drawing.node_area * 0.7)
    star = {"marker": "*", "s": max(3 * drawing.node_area, 40), "edgecolors": canvas.INK, "lw": 0.4}
    canvas.draw_nodes(ax, positions[centers], c=colors[:-1], **star)
    canvas.caption(ax, f"{len(centers):,} hyperedges; stars: their centres")
    return ax


def plot_sweep(sweep: Any, *, ax: Axes | None = None) -> Axes:
    """The result of `markov_time_sweep`: clusters and stability against Markov time.

    A plateau of the count where the stability is high marks a scale that the graph really has.
    """
    times = canvas.to_array(sweep.markov_times)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(6.5, 3.8), layout="constrained").add_subplot()
    blue, orange = canvas.palette(2)
    ax.plot(times, canvas.to_array(sweep.num_clusters), "o-", color=blue)
    ax.set(xscale="log", yscale="log", xlabel="Markov time")
    ax.set_ylabel("Clusters", color=blue)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.0e}"[0] in "25" else "")
    ax.grid(alpha=0.25)
    right = ax.twinx()
    right.plot(times, canvas.to_array(sweep.stability), "s--", color=orange)
    right.set_ylim(0, 1.05)
    right.set_ylabel("Stability (AMI with neighbouring times)", color=orange)
    return ax


def _draw_discs(ax: Axes, discs: _layout.Discs, filled: bool) -> None:
    count = min(len(discs.sizes), _layout.MAX_DISCS)
    centers, sizes = discs.centers[:count], discs.sizes[:count]
    first, second = np.nonzero(np.triu(discs.links[:count, :count]))
    weights = discs.links[first, second]
    strongest = weights.argsort()[-min(3 * count, 300) :]
    share = np.sqrt(weights[strongest] / (weights.max(initial=0) or 1))
    # The more links of full strength, the fainter each: their total ink stays about the same.
    share *= min(np.sqrt(40 / (share.sum() or 1)), 1)
    tints = np.column_stack([np.tile([0.34, 0.38, 0.44], (len(share), 1)), 0.08 + 0.5 * share])
    segments = list(centers[np.column_stack([first, second])[strongest]])
    ax.add_collection(LineCollection(segments, colors=tints, lw=0.2 + 2.5 * share, zorder=0))
    faces = canvas.palette(count) if filled else "white"
    circles = [Circle(c, r + 0.6) for c, r in zip(centers, discs.radii, strict=False)]
    ax.add_collection(
        PatchCollection(circles, facecolors=faces, edgecolors="#8792a2", lw=0.5, zorder=1)
    )
    for center, size in zip(centers, sizes, strict=True):
        if filled and size > sizes.sum() / 35:
            style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 7, "color": "black"}
            ax.annotate(f"n={size:,}", center, (0, 1), textcoords="offset points", **style)


def _dots(positions: np.ndarray, colors: np.ndarray) -> PolyCollection:
    """Nodes sized in the layout's own units, so that they fill their disc at any zoom."""
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radius = 0.78 if len(positions) < 4000 else 1.05  # tiny gaps would only pale the colours
    shape = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    dots: Any = positions[:, None] + shape
    return PolyCollection(dots, facecolors=colors, lw=0, zorder=2)


def _outline(points: np.ndarray, margin: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring = margin * np.column_stack([np.cos(angles), np.sin(angles)])
    padded = (points[:, None] + ring).reshape(-1, 2)
    return padded[ConvexHull(padded).vertices]


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise ValueError("scores must be finite, but hold NaN or infinity")
    return scores.astype(float)


def _shades() -> ListedColormap:
    """From light to dark, without the end that is lost on white."""
    return ListedColormap(colormaps["YlGnBu"](np.linspace(0.22, 1, 256)))


def _color_bar(ax: Axes, shaded: Any, label: str) -> None:
    ax.autoscale_view()
    ax.figure.colorbar(shaded, ax=ax, label=label, location="bottom", shrink=0.6, pad=0.01)
