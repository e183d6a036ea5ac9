import random
import tracemalloc
from types import SimpleNamespace

import networkx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx, to_torch_coo_tensor

pytest.importorskip("matplotlib")
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist, squareform

from neuromap_pyg import plot
from neuromap_pyg.plot import _layout
from neuromap_pyg.plot._canvas import GREY
from neuromap_pyg.transforms import CentralityLifting


@pytest.fixture
def ax():
    axes = Figure(figsize=(2, 2)).add_subplot()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture
def barbell():
    return from_networkx(networkx.barbell_graph(4, 1))


def test_nodes_of_a_cluster_share_a_colour(barbell, ax, device):
    barbell.node_names = [r"$\bad{$", *"abcdefgh"]
    labels = torch.tensor([7] * 5 + [2] * 4, device=device)
    plot.plot_communities(barbell.to(device), labels, ax=ax)
    edges, nodes = ax.collections
    assert len(edges.get_segments()) == 14
    colors = nodes.get_facecolors()
    assert (colors[:5] == colors[0]).all()
    assert (colors[5:] != colors[0]).any(1).all()


def test_a_large_graph_is_drawn_as_its_largest_clusters(ax):
    generator = torch.Generator().manual_seed(0)
    data = Data(
        edge_index=torch.randint(30_000, (2, 60_000), generator=generator), num_nodes=30_000
    )
    plot.plot_communities(data, torch.arange(30_000) % 400, ax=ax)
    assert len(ax.collections[-1].get_paths()) == _layout.MAX_DISCS
    assert sum(len(collection.get_paths()) for collection in ax.collections) < 1000
    assert "400 clusters" in ax.texts[-1].get_text()


def test_discs_do_not_overlap_and_hold_their_nodes():
    random = np.random.default_rng(0)
    labels = random.zipf(1.5, 2000) % 60
    discs = _layout.cluster_discs(random.integers(2000, size=(2, 5000)), np.ones(5000), labels)
    assert discs.sizes.tolist() == sorted(np.unique(labels, return_counts=True)[1], reverse=True)
    radii = np.sqrt(discs.sizes)
    assert (pdist(discs.centers) > squareform(radii[:, None] + radii, checks=False)).all()
    offsets = _layout.grouped_layout(discs, np.zeros(2000)) - discs.centers[discs.of_node]
    assert (np.hypot(*offsets.T) <= radii[discs.of_node]).all()


def test_a_shared_node_is_two_slices(barbell, ax):
    shares = torch.tensor([[1.0, 0]] * 4 + [[0.75, 0.25]] + [[0, 1.0]] * 4)
    plot.plot_memberships(barbell, shares.to_sparse(), ax=ax)
    slices = ax.collections[-1].get_paths()
    assert len(slices) == 10

    def area(path):
        x, y = (path.vertices[:-1] - path.vertices[0]).T
        return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1))

    assert area(slices[4]) / area(slices[5]) == pytest.approx(3, rel=0.05)


def test_gaps_in_the_ids_cost_no_memory_and_change_no_colour(barbell, ax):
    def colors(ids):
        index = torch.stack([torch.arange(9), torch.tensor(ids)])
        shares = torch.sparse_coo_tensor(index, torch.ones(9), check_invariants=True)
        return plot.plot_memberships(barbell, shares, ax=ax).collections[-1].get_facecolor()

    expected = colors([0] * 5 + [1] * 4)
    tracemalloc.start()
    found = colors([3] * 5 + [2_000_000] * 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
    assert np.array_equal(found, expected)


def test_node_size_grows_with_the_score(barbell, ax):
    scores = torch.tensor([3.0, 1, 4, 0, 5, 9, 2, 6, 7])
    pos = torch.stack([scores, torch.arange(9.0)], 1)
    nodes = plot.plot_node_scores(barbell, scores, pos=pos, ax=ax).collections[-1]
    assert (np.diff(nodes.get_sizes()[nodes.get_offsets()[:, 0].argsort()]) > 0).all()


def test_each_edge_has_its_own_score(barbell, ax):
    pos = torch.arange(9.0)[:, None].repeat(1, 2)
    lines = plot.plot_edge_scores(barbell, barbell.edge_index.sum(0), pos=pos, ax=ax).collections[0]
    assert [segment[:, 0].sum() for segment in lines.get_segments()] == lines.get_array().tolist()


def test_an_outline_encloses_its_hyperedge(barbell, ax):
    lifted = CentralityLifting(ratio=0.2, num_nearest=1)(barbell)
    pos = np.random.default_rng(0).random((9, 2))
    outlines = plot.plot_hyperedges(lifted, pos=pos, ax=ax).collections[1].get_paths()
    assert len(outlines) == 2
    assert all(outlines[edge].contains_point(pos[node]) for node, edge in lifted.hyperedge_index.T)


def test_sweep(ax):
    sweep = SimpleNamespace(markov_times=[1, 2], num_clusters=[9, 3], stability=[0.5, 1])
    assert plot.plot_sweep(sweep, ax=ax).lines[0].get_xydata().tolist() == [[1, 9], [2, 3]]


@pytest.mark.parametrize("num_nodes", [1, 3, 400])
def test_graphs_without_edges(num_nodes, ax):
    data = Data(edge_index=torch.empty(2, 0, dtype=torch.long), num_nodes=num_nodes)
    plot.plot_communities(data, range(num_nodes), ax=ax)
    plot.plot_node_scores(data, torch.zeros(num_nodes), ax=ax)
    plot.plot_edge_scores(data, torch.zeros(0), ax=ax)
    assert len(np.unique(ax.collections[-1].get_offsets(), axis=0)) == num_nodes


def test_bad_input_names_its_cause(barbell, ax):
    with pytest.raises(ValueError, match=r"labels must have shape \[9\]"):
        plot.plot_communities(barbell, [0, 1], ax=ax)
    with pytest.raises(ValueError, match="finite"):
        plot.plot_node_scores(barbell, torch.full((9,), torch.nan), ax=ax)
    with pytest.raises(ValueError, match="CentralityLifting"):
        plot.plot_hyperedges(barbell, ax=ax)


@pytest.mark.parametrize(
    "convert",
    [networkx.Graph, networkx.to_scipy_sparse_array, networkx.to_numpy_array, from_networkx],
)
def test_every_form_of_a_graph_gives_the_same_lines(convert, ax):
    graph, pos = convert(networkx.path_graph(3)), [[0, 0], [1, 0], [2, 0]]
    lines = plot.plot_edge_scores(graph, [1, 2, 3, 4], pos=pos, ax=ax).collections[0]
    assert [ends[:, 0].tolist() for ends in lines.get_segments()] == [
        [0, 1],
        [1, 0],
        [1, 2],
        [2, 1],
    ]


@pytest.mark.parametrize("missing", [-1, np.nan, None])
def test_unlabelled_nodes_are_grey_and_no_cluster(barbell, ax, missing):
    plot.plot_communities(barbell, [missing] * 5 + [0, 0, 1, 1], ax=ax)
    is_grey = (ax.collections[-1].get_facecolors()[:, :3] == GREY).all(1)
    assert is_grey.tolist() == [True] * 5 + [False] * 4
    assert ax.texts[-1].get_text() == "2 clusters"


def test_sparse_memberships_stay_sparse(ax):
    size, nodes = 400, np.arange(400)
    dense_bytes = size * 200_000 * 8
    shares = scipy.sparse.coo_array((np.ones(size), (nodes, nodes % 7)), (size, 200_000))
    for form in (
        shares,
        to_torch_coo_tensor(torch.tensor(np.stack(shares.coords)), size=shares.shape),
    ):
        tracemalloc.start()
        plot.plot_memberships(networkx.cycle_graph(size), form, ax=ax)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < dense_bytes / 10
        assert len(ax.collections[-1].get_paths()) == size


def test_dictionaries_go_by_the_nodes_of_a_networkx_graph(ax):
    graph = networkx.DiGraph([("b", "c"), ("a", "c"), ("a", "b")])
    pos = {"a": (1, 0), "b": (2, 0), "c": (4, 1)}
    scores = {(first, last): pos[first][0] + pos[last][0] for first, last in graph.edges}
    lines = plot.plot_edge_scores(graph, scores, pos=pos, ax=ax).collections[0]
    assert [ends[:, 0].sum() for ends in lines.get_segments()] == lines.get_array().tolist()
    dots = plot.plot_node_scores(graph, {"c": 4, "a": 1, "b": 2}, pos=pos, ax=ax).collections[-1]
    assert dots.get_offsets()[:, 0].tolist() == dots.get_array().tolist()
    assert {text.get_text(): tuple(text.xy) for text in ax.texts} == pos


def test_a_label_is_plain_text(barbell, ax):
    plot.plot_node_scores(barbell, range(9), label="a_$x_$y", ax=ax).figure.draw_without_rendering()
    assert ax.figure.axes[-1].get_xlabel() == "a_$x_$y"


@pytest.mark.parametrize("num_nodes", [9, 400])
def test_no_global_state_is_touched(num_nodes, ax):
    def state():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().tolist(), pyplot.get_fignums()

    before = state()
    plot.plot_node_scores(networkx.cycle_graph(num_nodes), range(num_nodes), ax=ax)
    with pytest.raises(ValueError, match="pos must be finite"):
        plot.plot_communities(networkx.path_graph(2), [0, 0], pos=np.full((2, 2), np.nan))
    assert state() == before
