"""Pictures of a score on each node or on each edge."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from neuromap_pyg._graph.convert import GraphLike, to_links
from neuromap_pyg.metrics._labels import in_node_order
from neuromap_pyg.plot._canvas import SLATE, Canvas, finite_array, sample_lines

# From light to dark, without the end that is lost on white.
_SHADES = ListedColormap(colormaps["YlGnBu"](np.linspace(0.22, 1, 256)))


def plot_node_scores(
    data: GraphLike, scores: Any, *, label: str = "score", pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Nodes sized and shaded by a score, such as PageRank.

    Args:
        data: The graph.
        scores: A finite value for each node [N].
        label: The title of the colour bar.
        pos: The position of each node [N, 2].
        ax: The axes to draw on.

    Returns:
        The axes.

    Example:
        >>> import networkx
        >>> ax = plot_node_scores(networkx.star_graph(3), [3, 1, 1, 1], label="degree")
        >>> ax.figure.savefig("degree.png")
    """
    canvas = Canvas(data, ax)
    scores = finite_array(
        in_node_order(scores, canvas.names, "scores"), (canvas.num_nodes,), "scores"
    )
    canvas.place(pos)
    above_zero = scores - min(scores.min(), 0)
    areas = canvas.node_area * np.minimum(0.1 + above_zero / (above_zero.mean() or 1), 40)
    order = scores.argsort()
    canvas.draw_edges()
    dots = canvas.draw_nodes(order, c=scores[order], s=areas[order], cmap=_SHADES)
    canvas.draw_names(np.zeros(len(scores)))
    return _with_color_bar(canvas.ax, dots, label)


def plot_edge_scores(
    data: GraphLike, scores: Any, *, label: str = "score", pos: Any = None, ax: Axes | None = None
) -> Axes:
    """Edges shaded by a score, such as a similarity.

    Args:
        data: The graph.
        scores: A finite value for each column of `edge_index` [E], or for each entry of the
            adjacency matrix, row by row, as `similarity` gives them. That is not the order of
            NetworkX's `graph.edges`: there, pass a dictionary by edge.
        label: The title of the colour bar.
        pos: The position of each node [N, 2].
        ax: The axes to draw on.

    Returns:
        The axes.

    Example:
        >>> import torch
        >>> ax = plot_edge_scores(torch.tensor([[0, 1, 2], [1, 2, 0]]), [0.2, 0.5, 1.0])
        >>> ax.figure.savefig("edges.png")
    """
    canvas = Canvas(data, ax)
    if isinstance(scores, Mapping):
        index = {node: i for i, node in enumerate(canvas.names or range(canvas.num_nodes))}
        edges = np.array([[index[edge[end]] for edge in scores] for end in (0, 1)], int)
        scores = list(scores.values())
    else:
        edges = to_links(data).edge_index.cpu().numpy()
    scores = finite_array(scores, (edges.shape[1],), "scores")
    canvas.place(pos)
    shown = sample_lines(len(scores))
    shown = shown[scores[shown].argsort()]
    relative = (scores[shown] - scores.min(initial=0)) / (np.ptp(np.append(scores, 0)) or 1)
    widths = (0.5 + 2 * relative) * np.clip(20 / np.sqrt(len(shown) + 1), 0.25, 1)
    lines = canvas.draw_lines(edges[:, shown], array=scores[shown], cmap=_SHADES, lw=widths)
    canvas.draw_nodes(color=SLATE, s=canvas.node_area / 3)
    return _with_color_bar(canvas.ax, lines, label)


def _with_color_bar(ax: Axes, shaded: Any, label: str) -> Axes:
    bar = ax.figure.colorbar(shaded, ax=ax, location="bottom", shrink=0.6, pad=0.01)
    bar.set_label(label, parse_math=False)
    return ax
