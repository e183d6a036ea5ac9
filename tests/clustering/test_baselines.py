"""Each classical baseline against a dense, obvious form of its definition."""

import sys

import pytest
import torch
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_mutual_info_score as ami
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg._kernels.solvers.subspace import leading_eigenpairs
from neuromap_pyg._kernels.sparse.propagate import Propagator
from neuromap_pyg.clustering import (
    NMFR,
    EmbeddingKMeans,
    Infomap,
    LabelPropagation,
    Leiden,
    Louvain,
    Ncut,
)
from neuromap_pyg.clustering._baselines.embedding_kmeans import ssgc_embedding, svd_embedding
from neuromap_pyg.clustering._baselines.nmfr import factorize
from neuromap_pyg.functional import codelength, compute_flow
from tests.graphs import dense_adjacency, random_graph


def planted(sizes, inside=0.4, between=0.02, directed=False, seed=0):
    truth = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    chance = torch.where(truth[:, None] == truth, inside, between)
    links = torch.rand(chance.shape, generator=torch.Generator().manual_seed(seed)) < chance
    links = links if directed else links.triu(1) | links.triu(1).T
    return links.double(), truth


def random_matrix(seed, directed):
    return dense_adjacency(*random_graph(seed, 120, 220, directed=directed), 120)


def normalized(matrix, added=0.0):
    left, right = ((matrix.sum(dim) + added).rsqrt().nan_to_num(posinf=0) for dim in (1, 0))
    return left[:, None] * matrix * right


def modularity_terms(matrix, resolution=1.0):
    matrix = matrix / matrix.sum()
    return matrix - resolution * matrix.sum(1, keepdim=True) * matrix.sum(0)


def assert_same_geometry(found, expected, tolerance):
    """Equal up to a rotation of the columns."""
    found, expected = found.cpu().double(), expected @ expected.T
    assert (found @ found.T - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("resolution", [0.5, 1.0, 3.0])
def test_leiden_leaves_connected_clusters_that_no_move_or_merge_improves(directed, resolution):
    matrix = random_matrix(0, directed)
    labels = Leiden(resolution, iterations=20).fit_predict(matrix)
    count = int(labels.max()) + 1
    assert connected_components((matrix * (labels[:, None] == labels)).numpy())[0] == count
    terms = modularity_terms(matrix, resolution)
    terms, member = (terms + terms.T).fill_diagonal_(0), torch.eye(count + 1).double()[labels]
    pull = terms @ member
    assert (pull <= pull.gather(1, labels[:, None]) + 1e-9).all()
    assert ((member.T @ pull).fill_diagonal_(0) <= 1e-9).all()


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("method", [Louvain, Leiden])
def test_modularity_is_as_high_as_networkx_finds(method, directed):
    networkx = pytest.importorskip("networkx")
    pytest.importorskip("sknetwork")
    matrix = random_matrix(1, directed).fill_diagonal_(0)
    graph = networkx.from_numpy_array(matrix.numpy(), create_using=networkx.DiGraph)
    community = networkx.community
    expected = community.modularity(graph, community.louvain_communities(graph, seed=0))
    labels = method().fit_predict(matrix)
    assert (modularity_terms(matrix) * (labels[:, None] == labels)).sum() > expected - 0.015
    assert method(5.0).fit_predict(matrix).max() > labels.max()


@pytest.mark.parametrize("directed", [False, True])
def test_label_propagation_ends_with_every_node_on_a_heaviest_label(directed):
    matrix = random_matrix(2, directed)
    labels = LabelPropagation().fit_predict(matrix)
    votes = (matrix + matrix.T).fill_diagonal_(0) @ torch.eye(120).double()[labels]
    assert torch.equal(votes.gather(1, labels[:, None]).flatten(), votes.amax(1))
    assert labels.max() > 5


def test_label_propagation_breaks_ties_evenly():
    """Node 6 hangs between two triangles."""
    matrix = torch.block_diag(*[torch.full((3, 3), 5.0)] * 2, torch.zeros(1, 1))
    matrix[6, [0, 3]] = 1
    runs = torch.stack([LabelPropagation(seed=seed).fit_predict(matrix) for seed in range(200)])
    assert 70 < (runs[:, 6] == runs[:, 0]).sum() < 130


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("markov_time", [1.0, 1.5])
def test_infomap_is_given_the_flow_that_we_score(directed, markov_time):
    pytest.importorskip("infomap")
    matrix = random_matrix(3, directed)
    method = Infomap(markov_time=markov_time).fit(matrix)
    flow = compute_flow(matrix, markov_time=markov_time)
    assert method.codelength_ == pytest.approx(codelength(flow, method.labels_).item(), abs=1e-8)


def test_missing_infomap_says_how_to_add_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "infomap", None)
    with pytest.raises(ImportError, match="pip install infomap"):
        Infomap().fit(torch.eye(3))


@pytest.mark.parametrize("copies", [1, 3])
def test_eigenvectors_match_a_dense_solver_even_where_values_repeat(copies, device):
    matrix = torch.block_diag(*[planted([30, 40], seed=1)[0]] * copies)
    q = Propagator.symmetric(to_graph(matrix.to(device)).outgoing).matrix()
    values, vectors = leading_eigenpairs(q, 2 * copies, seed=0)
    expected = torch.linalg.eigh(normalized(matrix))
    torch.testing.assert_close(
        values.cpu().double(), expected.eigenvalues.flip(0)[: 2 * copies], atol=1e-4, rtol=0
    )
    assert_same_geometry(vectors, expected.eigenvectors[:, -2 * copies :], 0.01)


def test_ncut_cuts_a_long_path_in_the_middle(device):
    node = torch.arange(999, device=device)
    labels = Ncut(2, device=device).fit_predict(torch.stack([node, node + 1]))
    (cut,) = labels.diff().nonzero().flatten().tolist()
    assert abs(cut - 499) < 10


@pytest.mark.parametrize("method", [Ncut, NMFR, EmbeddingKMeans])
def test_small_components_do_not_take_the_clusters(method, device):
    matrix, truth = planted([40, 50, 60])
    matrix = torch.block_diag(matrix, *[1 - torch.eye(2)] * 10, torch.zeros(3, 3))
    labels = method(3, device=device).fit_predict(matrix)
    assert labels.is_cpu
    assert ami(truth, labels[:150]) == pytest.approx(1)


@pytest.mark.parametrize("method", [Ncut, NMFR])
def test_k_components_are_the_k_clusters(method, device):
    rings = [torch.eye(size).roll(1, 0) for size in (20, 50, 90)]
    labels = method(3, device=device).fit_predict(torch.block_diag(*rings))
    assert ami([0] * 20 + [1] * 50 + [2] * 90, labels) == pytest.approx(1)


def test_nmfr_follows_the_dense_update(device):
    matrix, truth = planted([20, 25, 30], 0.3, 0.05)
    start = torch.where(torch.arange(75) % 4 == 0, (truth + 1) % 3, truth)
    similarity = torch.linalg.inv(torch.eye(75) - 0.8 * normalized(matrix))
    w = torch.eye(3).double()[start] + 0.2
    w /= torch.linalg.matrix_norm(w, 2)
    for _ in range(30):
        p, r = 3 * similarity / similarity.sum() @ w, w.square().sum(1, keepdim=True) * w
        w = (w * (p + w @ w.T @ r) / (r + w @ w.T @ p)).clamp(min=1e-10)
        w /= torch.linalg.matrix_norm(w, 2)
    q = Propagator.symmetric(to_graph(matrix.to(device)).outgoing).matrix()
    found = factorize(q, start.to(device), 3, 0.8, 30)
    torch.testing.assert_close(found.cpu().double(), w, atol=2e-3, rtol=0)


def test_svd_embedding_matches_a_dense_svd_and_sees_direction(device):
    matrix, _ = planted([30, 30, 30], directed=True)
    u, s, vh = torch.linalg.svd(normalized(matrix, 0.3 * matrix.sum() / 90))
    expected = torch.cat([u[:, :3] * s[:3], vh[:3].T * s[:3]], 1)
    assert_same_geometry(svd_embedding(to_graph(matrix.to(device)), 3, 0), expected, 0.01)
    # Each group links to the next one only.
    cycle = planted([30, 30, 30], between=0.0, directed=True)[0].roll(30, 1)
    labels = EmbeddingKMeans(3, "svd", device=device).fit_predict(cycle)
    assert ami(torch.arange(90) // 30, labels) == pytest.approx(1)


@pytest.mark.parametrize(
    ("width", "density", "layout"),
    [(12, 1, None), (600, 1, None), (600, 0.03, None), (600, 0.03, torch.sparse_csr)],
)
def test_ssgc_embedding_matches_the_formula(width, density, layout, device):
    matrix, truth = planted([30, 30, 30])
    generator = torch.Generator().manual_seed(0)
    topics = torch.randn(3, width, generator=generator)
    topics *= torch.rand(3, width, generator=generator) < density
    x = topics[truth] * (1 + torch.rand(90, width, generator=generator))
    step = normalized(matrix + torch.eye(90))
    walk = sum(torch.linalg.matrix_power(step, power) for power in range(1, 5))
    u, s, _ = torch.linalg.svd((0.05 * torch.eye(90) + 0.95 / 4 * walk) @ x.double())
    x = x if layout is None else x.to_sparse(layout=layout)
    found = ssgc_embedding(to_graph(matrix.to(device)).outgoing, x.to(device), 3, 4, 0)
    assert_same_geometry(found, u[:, :3] * s[:3].sqrt(), 1e-3)


def test_auto_embedding_uses_features_where_there_are_any(device):
    truth = torch.arange(30) % 3
    data = Data(x=torch.eye(3)[truth], edge_index=torch.empty(2, 0, dtype=torch.long))
    assert ami(truth, EmbeddingKMeans(3, device=device).fit_predict(data)) == pytest.approx(1)
    data.x[0, 0] = torch.nan
    with pytest.raises(ValueError, match="finite"):
        EmbeddingKMeans(3, device=device).fit(data)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Ncut(2, regularization=-1), "regularization"),
        (NMFR(2, alpha=1), "alpha"),
        (Leiden(-1), "resolution"),
        (EmbeddingKMeans(2, "node2vec"), "embedding"),
        (EmbeddingKMeans(2, "ssgc"), "features"),
    ],
)
def test_bad_settings(method, message):
    with pytest.raises(ValueError, match=message):
        method.fit(torch.ones(4, 4))
