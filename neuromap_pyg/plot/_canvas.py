"""What every picture of a graph shares: checked arrays, colours, links and nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import hsv_to_rgb
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_single_graph
from neuromap_pyg.plot import _layout

MAX_FORCE_NODES = 300
MAX_DRAWN_NODES = 20_000
MAX_DRAWN_EDGES = 20_000
GREY = (0.78, 0.8, 0.83)
INK = "#1c2430"
_MAX_NAMED_NODES = 40


@dataclass(frozen=True)
class Drawing:
    """A graph in NumPy arrays."""

    edges: np.ndarray  #: [2, E]
    weights: np.ndarray
    num_nodes: int
    names: list[str] | None

    @property
    def strength(self) -> np.ndarray:
        return np.bincount(self.edges.ravel(), np.tile(self.weights, 2), self.num_nodes)

    @property
    def node_area(self) -> float:
        """In points², so that the nodes cover about the same share of any picture."""
        return float(np.clip(20_000 / self.num_nodes, 1, 150))


def drawing_of(data: Any) -> Drawing:
    graph = to_single_graph(data).to("cpu")
    if graph.num_nodes == 0:
        raise ValueError("the graph has no nodes to draw")
    links = graph.outgoing
    edges = np.stack([links.rows().numpy(), links.col.numpy()])
    weights = np.ones(edges.shape[1]) if links.weight is None else to_array(links.weight)
    kept = edges[0] < edges[1] if graph.is_symmetric else edges[0] != edges[1]
    names = data.node_names if isinstance(data, Data) and "node_names" in data else None
    return Drawing(edges[:, kept], weights[kept], graph.num_nodes, names)


def to_array(values: Any, length: int | None = None, name: str = "", ndim: int = 1) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        values = values.double() if values.is_floating_point() else values
    array = np.asarray(values)
    if length is not None and (array.ndim != ndim or len(array) != length):
        shape = f"[{length}]" if ndim == 1 else f"[{length}, ...]"
        raise ValueError(f"{name} must have shape {shape}, not {list(array.shape)}")
    return array


def positions_of(
    data: Any, drawing: Drawing, pos: Any, labels: np.ndarray | None, centers: Any = ()
) -> np.ndarray:
    """`pos`, or else springs for a small graph and a disc for each community of a larger one."""
    if pos is not None:
        return to_array(pos, drawing.num_nodes, "pos", 2)[:, :2]
    if drawing.num_nodes <= MAX_FORCE_NODES:
        return _layout.force_layout(drawing.edges, drawing.num_nodes)
    if labels is None:
        from neuromap_pyg.clustering import MapEquationSearch

        labels = to_array(MapEquationSearch().fit_predict(data))
    discs = _layout.cluster_discs(drawing.edges, drawing.weights, labels)
    order = -drawing.strength.astype(float)
    order[list(centers)] = -np.inf
    return _layout.grouped_layout(discs, order)


def blank_axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(5.5, 5.5), layout="constrained").add_subplot()
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    ax.margins(0.04)
    return ax


def palette(count: int) -> np.ndarray:
    """`count` colours [count, 3], the first of them the easiest to tell apart."""
    first = colormaps["tab20"]([0, 2, 4, 6, 8, 18, 16, 12, 10, 1, 3, 5, 7, 9, 19, 11])[:, :3]
    step = np.arange(max(count - len(first), 0))
    more = np.column_stack([step * 0.381966 % 1, 0.38 + step % 3 * 0.17, 0.84 - step % 2 * 0.26])
    return np.concatenate([first, hsv_to_rgb(more)])[:count]


def sample(count: int, limit: int) -> np.ndarray:
    """Up to `limit` of the indices below `count`, the same ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, limit), replace=False))


def draw_edges(ax: Axes, positions: np.ndarray, edges: np.ndarray) -> None:
    edges = edges[:, sample(edges.shape[1], MAX_DRAWN_EDGES)]
    alpha = np.clip(7 / np.sqrt(edges.shape[1] + 1), 0.04, 0.55)
    width = 0.9 if edges.shape[1] < 1000 else 0.4
    lines = LineCollection(list(positions[edges.T]), colors="#566070", alpha=alpha, lw=width)
    lines.set_zorder(1)
    ax.add_collection(lines)


def draw_nodes(ax: Axes, positions: np.ndarray, **style: Any) -> Any:
    outline = 0.7 if len(positions) <= MAX_FORCE_NODES else 0
    style = {"edgecolors": "white", "lw": outline, "zorder": 2, **style}
    return ax.scatter(*positions.T, **style)


def draw_names(ax: Axes, positions: np.ndarray, drawing: Drawing, groups: np.ndarray) -> None:
    """Every name in a tiny graph; otherwise that of the strongest node in each large group."""
    if drawing.names is None:
        return
    nodes = np.argsort(-drawing.strength, kind="stable")
    if drawing.num_nodes > _MAX_NAMED_NODES:
        nodes = nodes[np.unique(_layout.rank_by_size(groups)[nodes], return_index=True)[1][:12]]
        # About a name's width and height: one that would cover an earlier one is left out.
        room, apart = np.ptp(positions, axis=0).max() * np.array([0.13, 0.04]), [nodes[0]]
        for node in nodes[1:]:
            if (abs(positions[apart] - positions[node]) > room).any(1).all():
                apart.append(node)
        nodes = np.array(apart)
    for node in nodes:
        name = str(drawing.names[node])
        ax.annotate(
            name if len(name) <= 20 else f"{name[:19]}…",
            positions[node],
            (0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.7, "lw": 0},
        )


def caption(ax: Axes, text: str) -> None:
    style: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 11, "color": "#566070"}
    ax.text(0.5, 0, text, transform=ax.transAxes, **style)
