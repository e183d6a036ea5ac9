"""What every exported clusterer promises. A new method is picked up by being exported."""

import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
import torch
from sklearn.base import clone, is_clusterer
from torch_geometric.data import Data

from neuromap_pyg import clustering
from neuromap_pyg.datasets import planted_graph
from tests.graphs import dense_adjacency, random_graph

METHODS = [
    name
    for name in clustering.__all__
    if inspect.isclass(method := getattr(clustering, name))
    and issubclass(method, clustering.Clusterer)
    and not inspect.isabstract(method)
]
LIBRARIES = {"Infomap": "infomap", "Louvain": "sknetwork"}
IGNORE_DIRECTION = {"EmbeddingKMeans", "LabelPropagation", "NMFR", "Ncut"}
# On random and degenerate graphs, Neuromap rightly doubts its clusters.
WITHOUT_STRUCTURE = pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")


@pytest.fixture(params=METHODS)
def make(request):
    """`make(k)` builds the method, with k clusters if it takes a count."""
    if request.param in LIBRARIES:
        pytest.importorskip(LIBRARIES[request.param])
    method = getattr(clustering, request.param)
    accepted = inspect.signature(method).parameters

    def build(k, epochs=3, restarts=1, **options):
        training = {"epochs": epochs, "learning_rate": 0.02, "restarts": restarts}
        options = {"num_clusters": k, "device": "cpu", "training": training} | options
        return method(**{key: value for key, value in options.items() if key in accepted})

    return build


def messy(seed=0, **options):
    edge_index, weight = random_graph(seed, 40, 70, **options)
    return Data(edge_index=edge_index, edge_weight=weight, num_nodes=43)


def same_partition(a, b):
    return torch.equal(a[:, None] == a, b[:, None] == b)


def assert_labels(labels, num_nodes):
    assert labels.dtype == torch.int64
    assert labels.shape == (num_nodes,)
    assert labels.unique().tolist() == list(range(int(labels.max()) + 1))


def test_the_documented_methods_are_all_here():
    assert len(METHODS) >= 14


@pytest.mark.parametrize("directed", [False, True])
@WITHOUT_STRUCTURE
def test_labels_every_node_repeatably_and_changes_nothing(make, directed, device):
    data = messy(directed=directed)
    data.x = torch.rand(43, 5, generator=torch.Generator().manual_seed(0))
    data = data.to(device)
    before, rng_state = data.clone(), torch.get_rng_state()
    method = make(3, seed=5, device=device)
    labels = method.fit_predict(data)
    assert_labels(labels, 43)
    assert labels.device == data.x.device
    assert labels is method.labels_
    assert all(torch.equal(data[key], before[key]) for key in ("x", "edge_index", "edge_weight"))
    assert torch.equal(torch.get_rng_state(), rng_state)
    if device.type == "cpu":
        data.y = torch.arange(43) % 3
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(99)
            assert torch.equal(method.fit_predict(data), labels)


@WITHOUT_STRUCTURE
def test_gives_the_number_of_clusters_asked_for(make):
    method = make(7)
    labels = method.fit_predict(messy())
    assert_labels(labels, 43)
    if "num_clusters" in method.get_params():
        assert labels.max() == 6
        for count in (0, 44, 2.5):
            with pytest.raises(ValueError, match="num_clusters"):
                make(count).fit(messy())


@pytest.mark.parametrize("directed", [False, True])
def test_weights_decide_where_the_links_do_not(make, directed):
    """A ring lattice, whose even and odd nodes show as groups in the weights alone."""
    half, gap = torch.arange(16) % 2, (torch.arange(16)[:, None] - torch.arange(16)) % 16
    weight = torch.where(gap % 2 == 0, 1.0, 0.002) * (gap > 0) * (gap != 7) * (gap != 9)
    weight = weight.triu() + weight.tril() * (0.8 if directed else 1)
    method = make(2, epochs=40, restarts=3)
    labels = method.fit_predict(weight)
    assert_labels(labels, 16)
    assert same_partition(labels, half)


@WITHOUT_STRUCTURE
def test_direction_is_followed_or_both_ways_are_added(make):
    matrix = dense_adjacency(*random_graph(0, 150, 350), 150).triu()
    method = make(6)
    same = same_partition(method.fit_predict(matrix), method.fit_predict(matrix + matrix.T))
    assert same == (type(method).__name__ in IGNORE_DIRECTION)


@WITHOUT_STRUCTURE
def test_every_form_of_a_graph_gives_the_same_labels(make):
    networkx = pytest.importorskip("networkx")
    data = messy()
    matrix = scipy.sparse.csr_array((data.edge_weight.numpy(), data.edge_index.numpy()), (43, 43))
    named = networkx.from_scipy_sparse_array(matrix, create_using=networkx.DiGraph)
    named = networkx.relabel_nodes(named, lambda node: f"node {99 - node}")
    expected = make(3).fit_predict(data)
    learned = torch.from_numpy(matrix.toarray()).requires_grad_()
    for form in (matrix, named, learned):
        assert torch.equal(make(3).fit_predict(form), expected)


@WITHOUT_STRUCTURE
def test_works_with_scikit_learn_and_pickle(make):
    method = make(3, seed=2).fit(messy())
    copy = clone(method)
    assert copy.get_params() == method.get_params()
    assert not hasattr(copy, "labels_")
    assert copy.set_params(seed=np.int64(3)).seed == 3
    assert_labels(copy.fit_predict(messy()), 43)
    assert torch.equal(pickle.loads(pickle.dumps(method)).labels_, method.labels_)


@pytest.mark.parametrize(
    ("num_nodes", "links", "weight"),
    [(1, [], 1), (1, [(0, 0)], 1), (4, [], 1), (2, [(0, 1)], 1), (3, [(0, 1), (1, 0)], 0)],
    ids=["one node", "one loop", "no edges", "one arc", "zero weights"],
)
@WITHOUT_STRUCTURE
def test_degenerate_graphs(make, num_nodes, links, weight, device):
    edge_index = torch.tensor(links, dtype=torch.long).view(-1, 2).T
    weights = torch.full((len(links),), float(weight))
    data = Data(edge_index=edge_index, edge_weight=weights, num_nodes=num_nodes).to(device)
    assert_labels(make(min(2, num_nodes), device=device).fit_predict(data), num_nodes)


def test_bad_input_is_named(make):
    data = messy()
    with pytest.raises(ValueError, match="seed"):
        make(2, seed=-1).fit(data)
    with pytest.raises(ValueError, match="no nodes"):
        make(1).fit(torch.empty(2, 0, dtype=torch.long))
    with pytest.raises(TypeError, match="list"):
        make(1).fit([(0, 1)])
    data.edge_weight[3] = -1
    with pytest.raises(ValueError, match="negative"):
        make(2).fit(data)


def with_features(width):
    return planted_graph(90, 500, 3, width, mixing=0.15, signal=3)


@pytest.mark.parametrize("width", [3, 200])
def test_a_fit_neither_reads_nor_sets_global_state(make, width, monkeypatch):
    data = with_features(width)
    expected = make(3).fit_predict(data)
    states = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    torch.set_default_dtype(torch.float64)
    try:
        with monkeypatch.context() as patch, torch.autocast("cpu"):
            for setter in ("set_rng_state", "manual_seed", "set_default_dtype"):
                patch.delattr(torch, setter)  # to set and restore would still disturb a thread
            assert torch.equal(make(3).fit_predict(data), expected)
    finally:
        torch.set_default_dtype(torch.float32)
    assert states == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_fits_in_threads_equal_a_lone_fit(make):
    data = with_features(20)
    expected, state = make(3).fit_predict(data), torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: make(3).fit_predict(data), range(3)))
    assert all(torch.equal(labels, expected) for labels in results)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("unit", [1e-300, 1e-60, 2**-10, 1e60])
def test_the_unit_of_the_weights_does_not_matter(make, unit):
    data = with_features(20)
    expected = make(3).fit_predict(data)
    data.edge_weight = torch.full((data.num_edges,), unit, dtype=torch.float64)
    assert same_partition(make(3).fit_predict(data), expected)


def test_scikit_learn_knows_a_clusterer(make):
    assert is_clusterer(make(3))
