"""What every picture of a graph shares: its axes, colours, links, nodes and names."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import hsv_to_rgb

from neuromap_pyg._graph.convert import GraphLike, to_single_graph
from neuromap_pyg._graph.named import node_names
from neuromap_pyg._graph.typed import joined_by_type
from neuromap_pyg.metrics._labels import cluster_ids, in_node_order, labels_in_node_order, to_numpy
from neuromap_pyg.plot import _layout

GREY = (0.78, 0.8, 0.83)
SLATE = "#566070"
_MAX_SPRING_NODES = 300
_MAX_NAMED_NODES = 40
_MAX_LINES = 20_000


class Canvas:
    """A graph in NumPy arrays, and the axes that it is drawn on."""

    positions: np.ndarray  #: [N, 2], set by `place`

    def __init__(self, data: GraphLike, ax: Axes | None) -> None:
        self.graph = to_single_graph(data).to("cpu")
        self.num_nodes = self.graph.num_nodes
        if self.num_nodes == 0:
            raise ValueError("the graph has no nodes to draw")
        self.is_small = self.num_nodes <= _MAX_SPRING_NODES
        # In points², so that the nodes cover about the same share of any picture.
        self.node_area = np.clip(20_000 / self.num_nodes, 1, 150)
        self.data, self.names = data, node_names(data)
        links = self.graph.outgoing.to_scipy().tocoo()
        kept = links.row < links.col if self.graph.is_symmetric else links.row != links.col
        self.edges, self.weights = np.stack(links.coords)[:, kept], links.data[kept]
        self.strength = np.bincount(self.edges.ravel(), np.tile(self.weights, 2), self.num_nodes)
        self._given_ax = ax

    @cached_property
    def ax(self) -> Axes:
        """Made on first use, so that refused input leaves no empty figure open."""
        ax = self._given_ax or pyplot.subplots(figsize=(5.5, 5.5), layout="constrained")[1]
        ax.set_aspect("equal", adjustable="datalim")
        ax.set_axis_off()
        ax.margins(0.04)
        return ax

    @property
    def extent(self) -> float:
        return np.ptp(self.positions, axis=0).max() or 1

    def read_labels(self, labels: Any, name: str) -> np.ndarray:
        labels = joined_by_type(self.data, labels, name)
        ids = cluster_ids(labels_in_node_order(labels, self.names, name, self.num_nodes), name)
        return finite_array(ids, (self.num_nodes,), name).astype(int)

    def place(self, pos: Any, labels: np.ndarray | None = None, centers: Any = ()) -> None:
        """At `pos`, or else by springs in a small graph and in discs by community in a larger."""
        if pos is not None:
            points = np.atleast_2d(to_numpy(in_node_order(pos, self.names, "pos")))
            self.positions = finite_array(points[:, :2], (self.num_nodes, 2), "pos")
        elif self.is_small:
            self.positions = _layout.force_layout(self.edges, self.num_nodes)
        else:
            if labels is None:
                from neuromap_pyg.clustering import MapEquationSearch

                labels = MapEquationSearch().fit_predict(self.graph).numpy()
            discs = _layout.cluster_discs(self.edges, self.weights, labels)
            order = -self.strength.astype(float)
            order[list(centers)] = -np.inf
            self.positions = _layout.grouped_layout(discs, order)

    def draw_lines(self, ends: np.ndarray, **style: Any) -> LineCollection:
        lines = LineCollection(list(self.positions[ends.T]), zorder=1, **style)
        self.ax.add_collection(lines)
        return lines

    def draw_edges(self) -> None:
        shown = sample_lines(self.edges.shape[1])
        alpha = np.clip(7 / np.sqrt(len(shown) + 1), 0.04, 0.55)
        width = 0.9 if len(shown) < 1000 else 0.4
        self.draw_lines(self.edges[:, shown], colors=SLATE, alpha=alpha, lw=width)

    def draw_nodes(self, nodes: Any = slice(None), **style: Any) -> PathCollection:
        style = {"edgecolors": "white", "lw": 0.7 if self.is_small else 0, "zorder": 2, **style}
        return self.ax.scatter(*self.positions[nodes].T, **style)

    def draw_names(self, groups: np.ndarray) -> None:
        """Every name in a tiny graph; otherwise that of the strongest node in each large group."""
        if self.names is None or list(self.names) == list(range(self.num_nodes)):
            return
        nodes = np.argsort(-self.strength, kind="stable")
        if self.num_nodes > _MAX_NAMED_NODES:
            _, first = np.unique(_layout.rank_by_size(groups)[nodes], return_index=True)
            # About a name's width and height: one that would cover an earlier one is left out.
            room = self.extent * np.array([0.13, 0.04])
            apart: list[int] = []
            for node in nodes[first[:12]]:
                if (abs(self.positions[apart] - self.positions[node]) > room).any(1).all():
                    apart.append(node)
            nodes = np.array(apart)
        for node in nodes:
            name = str(self.names[node])
            self.ax.annotate(
                name if len(name) <= 20 else f"{name[:19]}…",
                self.positions[node],
                (0, 7),
                textcoords="offset points",
                ha="center",
                fontsize=8,
                parse_math=False,
                bbox={"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.7, "lw": 0},
            )

    def finish(self, caption: str) -> Axes:
        ax = self.ax
        ax.text(0.5, 0, caption, transform=ax.transAxes, ha="center", va="top", size=11, c=SLATE)
        ax.autoscale_view()
        return ax


def finite_array(values: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    array = to_numpy(values).astype(float)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {list(shape)}, not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but hold NaN or infinity")
    return array


def palette(count: int) -> np.ndarray:
    """`count` colours [count, 3], the first of them the easiest to tell apart."""
    first = colormaps["tab20"]([0, 2, 4, 6, 8, 18, 16, 12, 10, 1, 3, 5, 7, 9, 19, 11])[:, :3]
    step = np.arange(max(count - len(first), 0))
    more = np.column_stack([step * 0.381966 % 1, 0.38 + step % 3 * 0.17, 0.84 - step % 2 * 0.26])
    return np.concatenate([first, hsv_to_rgb(more)])[:count]


def sample_lines(count: int) -> np.ndarray:
    """Which of `count` lines to draw: the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, _MAX_LINES), replace=False))
