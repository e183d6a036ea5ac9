"""Node features from the leading eigenvectors, against a dense decomposition."""

import networkx
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close
from torch_geometric.utils import from_networkx

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.sparse.propagate import Propagator
from neuromap_pyg.clustering.eigen import _stretched, structural_features
from neuromap_pyg.datasets import planted_graph
from tests.graphs import random_graph

GRAPHS = {
    "loops, weights and a lone node": lambda: to_graph(*random_graph(0, directed=False), 30),
    "star": lambda: to_graph(from_networkx(networkx.star_graph(40))),
    "path": lambda: to_graph(from_networkx(networkx.path_graph(40))),
    "clique and tail": lambda: to_graph(from_networkx(networkx.lollipop_graph(12, 30))),
    "planted": lambda: to_graph(planted_graph(300, 2400, 4)),
}


def dense(matrix):
    return torch.tensor(matrix.to("cpu").to_scipy().toarray())


@pytest.mark.parametrize("kind", GRAPHS)
def test_the_stretched_spectrum_nearly_fills_the_solvers_range(place, kind):
    links = GRAPHS[kind]().outgoing.to(place)
    matrix = Propagator.symmetric(links, added_degree=float(links.row_sums().mean())).matrix()
    before, after = dense(matrix), dense(_stretched(matrix))
    assert_close(after / after.sum(), before / before.sum(), atol=0, rtol=1e-6)
    low, high = (torch.linalg.eigvalsh(each).abs().max() for each in (before, after))
    assert low <= high <= 1 + 1e-6
    # Power iteration swings between a star's two sides, which leaves its bound loose.
    assert high > 0.95 or kind == "star"


def test_the_features_are_those_of_the_exact_eigenvectors(place):
    links = to_graph(planted_graph(300, 2400, 4, mixing=0.1)).outgoing
    degree = dense(links).sum(1)
    scale = (degree + degree.mean()).rsqrt()
    values, vectors = torch.linalg.eigh(scale[:, None] * dense(links) * scale)
    expected = normalize(vectors[:, -4:] * (values[-4:] - values[-5]))
    expected = normalize(expected - expected.mean(0)).float()
    rows = structural_features(links.to(place), 4, seed=0).cpu()
    assert_close(rows @ rows.T, expected @ expected.T, atol=0.02, rtol=0)  # signs are free


@pytest.mark.parametrize("ends", [[], [0, 1]], ids=["no links", "one edge"])
def test_nodes_without_links_get_zeros(place, ends):
    edge_index = torch.tensor([ends, ends[::-1]], dtype=torch.long, device=place)
    rows = structural_features(to_graph(edge_index, num_nodes=5).outgoing, 8, seed=0)
    assert rows.shape == (5, 5)
    assert rows.isfinite().all()
    assert not rows[len(ends) :].any()
