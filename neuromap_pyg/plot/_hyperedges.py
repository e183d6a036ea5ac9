"""The picture of a centrality lifting."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from scipy.spatial import ConvexHull
from torch_geometric.data import Data

from neuromap_pyg.plot._canvas import GREY, Canvas, palette, sample_lines

_MAX_OUTLINES = 30


def plot_hyperedges(data: Data, *, pos: Any = None, ax: Axes | None = None) -> Axes:
    """The hyperedges of `CentralityLifting`, each around its centre, which is a star.

    In a small graph up to 30 are outlines of their members, and otherwise spokes from the centre.
    A node has the colour of its smallest hyperedge, and in a large graph its place too.

    Args:
        data: A lifted graph, with `hyperedge_index` [2, I] and `center_index` [M].
        pos: The position of each node [N, 2].
        ax: The axes to draw on.

    Returns:
        The axes.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from neuromap_pyg.transforms import CentralityLifting
        >>> plot_hyperedges(CentralityLifting()(KarateClub()[0])).figure.savefig("lifted.png")
    """
    if not (hasattr(data, "hyperedge_index") and hasattr(data, "center_index")):
        raise ValueError("the graph has no hyperedges: apply CentralityLifting first")
    canvas = Canvas(data, ax)
    nodes, hyperedges = data.hyperedge_index.cpu().numpy()
    centers = data.center_index.cpu().numpy()
    home = np.full(canvas.num_nodes, -1)
    largest_first = np.argsort(-np.bincount(hyperedges)[hyperedges], kind="stable")
    home[nodes[largest_first]] = hyperedges[largest_first]  # the last, the smallest, stays
    canvas.place(pos, home, centers)
    colors = np.vstack([palette(len(centers)), GREY])
    if len(centers) <= _MAX_OUTLINES and canvas.is_small:
        canvas.draw_edges()
        margins = canvas.extent * (0.03 + 0.008 * (np.arange(len(centers)) % 4))
        outlines = [
            _outline(canvas.positions[nodes[hyperedges == index]], margin)
            for index, margin in enumerate(margins)
        ]
        fills = np.column_stack([colors, np.full(len(colors), 0.13)])
        canvas.ax.add_collection(PolyCollection(outlines, fc=fills, ec=colors, zorder=0))
    else:
        shown = sample_lines(len(nodes))
        spokes = np.stack([nodes, centers[hyperedges]])[:, shown]
        alpha = np.clip(8 / np.sqrt(len(shown)), 0.04, 0.8)
        canvas.draw_lines(spokes, colors=colors[hyperedges[shown]], lw=0.5, alpha=alpha)
    canvas.draw_nodes(c=colors[home], s=canvas.node_area * 0.7)
    star_area = max(3 * canvas.node_area, 40)
    canvas.draw_nodes(centers, c=colors[:-1], marker="*", s=star_area, edgecolors="#1c2430", lw=0.4)
    return canvas.finish(f"{len(centers):,} hyperedges; stars: their centres")


def _outline(points: np.ndarray, margin: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring = margin * np.column_stack([np.cos(angles), np.sin(angles)])
    padded = (points[:, None] + ring).reshape(-1, 2)
    return padded[ConvexHull(padded).vertices]
