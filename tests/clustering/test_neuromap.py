from contextlib import nullcontext

import networkx
import pytest
import torch
import torch_geometric.nn as pyg
from torch_geometric.data import Data

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import MapEquationSearch, StructureWarning, markov_time_sweep
from neuromap_pyg.datasets import lfr_graph, load_graph, planted_graph
from neuromap_pyg.metrics import ami, codelength, overlapping_nmi

N = 300
QUICK = {"epochs": 40, "learning_rate": 0.02}


@pytest.fixture
def data():
    torch.manual_seed(0)
    return planted_graph(N, 1800, 4, 24, mixing=0.1, signal=4)


def words(labels, width=400):
    topics = (torch.rand(int(labels.max()) + 1, width) < 0.1) * 0.2 + 0.01
    return torch.bernoulli(topics[labels])


def with_x(data, x):
    return Data(x=x, edge_index=data.edge_index, num_nodes=data.num_nodes)


FEATURES = {
    "dense": lambda data: data.x,
    "half": lambda data: data.x.half(),
    "offset and uneven units": lambda data: (data.x + 1000) * torch.logspace(-4, 4, 24),
    "tiny": lambda data: data.x.double() * 1e-12,
    "words": lambda data: words(data.y).long(),
    "sparse words": lambda data: words(data.y).to_sparse_csr(),
    "signed sparse": lambda data: (words(data.y) * torch.randn(400).sign()).to_sparse(),
    "one column": lambda data: data.y + 0.2 * torch.randn(N),
    "classes": lambda data: torch.nn.functional.one_hot(data.y).bool(),
    "noise": lambda data: torch.randn(N, 50),
    "identity": lambda data: torch.eye(N),
    "constant": lambda data: torch.ones(N, 1),
    "zeros": lambda data: torch.zeros(N, 200),
    "degree": lambda data: torch.bincount(data.edge_index[0], minlength=N),
    "none": lambda data: None,
}
USELESS = {"noise", "identity", "constant", "zeros", "degree"}


@pytest.mark.parametrize("count", [None, 4])
@pytest.mark.parametrize("kind", FEATURES)
def test_the_default_finds_planted_clusters_whatever_the_features(kind, count, data, device):
    given = with_x(data, FEATURES[kind](data)).to(device)
    set_aside = pytest.warns(StructureWarning, match="the features were set aside")
    with set_aside if kind in USELESS else nullcontext():
        model = Neuromap(count, device=device).fit(given)
    assert model.used_features_ == (kind not in {*USELESS, "none"})
    assert ami(data.y, model.labels_) > 0.9
    assert model.labels_.device == model.assignments_.device == given.edge_index.device
    assert torch.equal(model.assignments_.argmax(1), model.labels_)
    torch.testing.assert_close(model.assignments_.sum(1), torch.ones(N, device=device))
    assert model.codelength_ == pytest.approx(codelength(given, model.labels_), abs=1e-6)
    assert torch.equal(model.predict(given), model.labels_)
    assert model.unrefined_labels_ is None


def test_features_that_cut_across_the_communities_give_way_to_the_links():
    data = planted_graph(600, 2400, 6, mixing=0.1)
    twins = torch.arange(600).view(2, -1)  # linked, and of one category
    data.edge_index = torch.cat([data.edge_index, twins, twins.flip(0)], 1)
    data.x = torch.nn.functional.one_hot(torch.arange(600) % 300 % 20).float()
    with pytest.warns(StructureWarning, match="features were set aside.*links alone hold clearer"):
        model = Neuromap(6).fit(data)
    assert not model.used_features_
    assert ami(data.y, model.labels_) > 0.8


def test_a_few_mixed_clusters_are_found_from_the_links_alone():
    data = planted_graph(600, 4000, 3, mixing=0.3)
    assert ami(data.y, Neuromap(3).fit_predict(data)) > 0.6


def test_good_features_stay_in_use_on_a_nearly_random_graph():
    data = planted_graph(1000, 8000, 4, 16, mixing=0.62, signal=5)
    model = Neuromap(4).fit(data)
    assert model.used_features_
    assert ami(data.y, model.labels_) > 0.6


def test_a_few_heavily_mixed_clusters_are_counted():
    data = planted_graph(1000, 8000, 3, 32, mixing=0.5, signal=3)
    assert Neuromap().fit_predict(data).max() + 1 == 3


def test_features_keep_clusters_apart_that_the_map_equation_alone_would_merge():
    data = planted_graph(600, 6000, 4, 32, mixing=0.5, signal=4)
    assert MapEquationSearch().fit_predict(data).max() == 0
    model = Neuromap().fit(data)
    assert ami(data.y, model.labels_) > 0.8


@pytest.mark.parametrize("encoder", ["linear", "mlp", "gcn", "gin", "gat", "sage"])
def test_named_encoders_learn(encoder, data, device):
    model = Neuromap(max_clusters=8, encoder=encoder, training=QUICK, device=device).fit(data)
    assert ami(data.y, model.labels_) > 0.6
    assert model.labels_.is_cpu
    assert len(model.history_) == 40
    assert model.predictor_.network.t.item() != 0
    assert torch.equal(model.predict(data), model.labels_)


@pytest.mark.parametrize(
    "encoder", ["gcn", {"name": "mlp", "features": "adjacency"}, pyg.MLP([200, 8])]
)
def test_encoders_run_without_features(encoder, data):
    model = Neuromap(encoder=encoder, training=QUICK).fit(data.edge_index)
    assert ami(data.y, model.unrefined_labels_) > 0.5
    assert model.codelength_ <= codelength(data, model.unrefined_labels_) + 1e-6


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.nn.Linear(24, 6),
        lambda: pyg.GCN(-1, 16, 2, 6),
        lambda: pyg.Sequential("x, edge_index", [(pyg.SGConv(24, 6), "x, edge_index -> x")]),
    ],
)
def test_a_copy_of_the_users_module_is_trained(build, data):
    module = build()
    before = [p.clone() for p in module.parameters() if not torch.nn.parameter.is_lazy(p)]
    model = Neuromap(encoder=module, training=QUICK | {"restarts": 2}).fit(data)
    assert ami(data.y, model.labels_) > 0.6
    after = [p for p in module.parameters() if not torch.nn.parameter.is_lazy(p)]
    assert all(map(torch.equal, before, after))


def test_restarts_keep_the_lowest_loss(data):
    lowest = [
        min(Neuromap(encoder="linear", training={"epochs": 3, "restarts": r}).fit(data).history_)
        for r in (1, 2, 6)
    ]
    assert lowest[0] >= lowest[1] >= lowest[2]
    assert lowest[0] > lowest[2]


@pytest.mark.parametrize("options", [{}, {"encoder": "gcn", "training": {"epochs": 5}}])
def test_the_seed_alone_decides_and_the_global_state_is_untouched(options, data):
    state = torch.get_rng_state()
    first = Neuromap(**options, device="cpu").fit(data)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(7)
    data.y = None
    with torch.inference_mode(), torch.autocast("cpu"):
        data = data.clone()
        assert Neuromap(**options, device="cpu").fit(data).history_ == first.history_
    assert Neuromap(**options, device="cpu", seed=1).fit(data).history_ != first.history_


@pytest.mark.parametrize("count", [1, 11, 60])
@pytest.mark.parametrize(
    "options", [{}, {"refine": True}, {"encoder": "linear", "training": QUICK}]
)
@pytest.mark.filterwarnings("ignore:the features were set aside")
def test_num_clusters_is_exact_and_max_clusters_a_cap(count, options):
    data = planted_graph(60, 200, 4, 8, mixing=0.05, signal=4)
    model = Neuromap(count, **options).fit(data)
    assert model.labels_.unique().tolist() == list(range(count))
    assert torch.equal(model.assignments_.argmax(1), model.labels_)
    found = Neuromap(max_clusters=count, **options).fit_predict(data).max() + 1
    assert found <= min(count, 8)


@pytest.mark.parametrize("featured", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"num_clusters": 1}, {"encoder": "gin", "training": {"epochs": 2}}]
)
@pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")
def test_degenerate_graphs(featured, options):
    for adjacency in (
        torch.zeros(1, 1),
        torch.zeros(5, 5),
        torch.eye(4),
        1 - torch.eye(2),
        torch.ones(7, 7),
    ):
        size, index = len(adjacency), adjacency.nonzero().T
        data = Data(x=torch.randn(size, 3) if featured else None, edge_index=index, num_nodes=size)
        model = Neuromap(**options).fit(data)
        assert model.labels_.shape == (size,)
        torch.testing.assert_close(model.assignments_.sum(1), torch.ones(size))
        assert model.codelength_ == pytest.approx(codelength(data, model.labels_), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"num_clusters": 4}, {"refine": True}])
def test_isolated_nodes_are_placed_by_their_features(options, data):
    data.x += torch.nn.functional.one_hot(data.y, 24) * 4
    data.edge_index = data.edge_index[:, (data.edge_index >= 30).all(0)]
    assert ami(data.y, Neuromap(**options).fit_predict(data)) > 0.9


def test_without_links_the_features_decide(data):
    data.edge_index = data.edge_index[:, :0]
    assert ami(data.y, Neuromap(4).fit_predict(data)) > 0.8


def test_weights_count_and_their_unit_does_not():
    groups = torch.arange(24) // 8
    edge_index = (1 - torch.eye(24)).nonzero().T
    weight = torch.where(groups[edge_index].diff(dim=0)[0] == 0, 50.0, 1.0)
    for unit in (1e-15, 1, 1e15):
        for x in (None, torch.eye(3)[groups] + 0.3 * torch.randn(24, 3)):
            data = Data(x, edge_index, edge_weight=(weight * unit).requires_grad_(), num_nodes=24)
            assert ami(groups, Neuromap().fit_predict(data)) == pytest.approx(1)


def test_codelength_uses_the_flow_settings_at_markov_time_one():
    data, flow = planted_graph(100, 600, 3, 8, directed=True), {"recorded": True}
    model = Neuromap(markov_time=0.6, flow=flow).fit(data)
    assert model.markov_time_ == 0.6
    assert model.codelength_ == pytest.approx(codelength(data, model.labels_, **flow), abs=1e-6)


def test_the_node_between_two_groups_is_shared():
    links = "12 13 14 23 24 34 35 45 56 57 67 68 69 78 79 89"
    model = Neuromap().fit(networkx.Graph(list(map(tuple, links.split()))))
    assert model.codelength_ == pytest.approx(2.856844, abs=1e-6)
    assert model.assignments_[4].tolist() == pytest.approx([0.5, 0.5], abs=0.01)
    assert model.memberships().to_dense().sum(1).tolist() == [1, 1, 1, 1, 2, 1, 1, 1, 1]
    assert model.memberships(1).to_dense().sum(1).tolist() == [1] * 9


def test_memberships_beat_the_partition_on_overlapping_lfr(monkeypatch):
    data = lfr_graph(300, 14, 30, 0.1, num_overlapping=60)
    model = Neuromap().fit(data)
    hard = overlapping_nmi(data.memberships, model.labels_)
    assert overlapping_nmi(data.memberships, model.memberships()) > hard + 0.05
    monkeypatch.setattr(
        "neuromap_pyg.clustering._neuromap.fitted.memberships.MAX_DENSE_ASSIGNMENTS", 0
    )
    large = Neuromap().fit(data)
    assert large.assignments_.is_sparse
    assert torch.equal(large.memberships().indices(), model.memberships().indices())


def test_a_sweep_passes_from_cliques_to_groups_of_them():
    ring = networkx.ring_of_cliques(24, 4)
    sweep = markov_time_sweep(ring, [8, 0.8, 1])
    assert sweep.markov_times.tolist() == [0.8, 1, 8]
    assert sweep.num_clusters[0] == sweep.num_clusters[1] == 24 > sweep.num_clusters[2]
    assert sweep.stability[0] == pytest.approx(1)
    assert sweep.stability[2] == pytest.approx(ami(sweep.labels[1], sweep.labels[2]))
    assert sweep.codelengths[2] == pytest.approx(codelength(ring, sweep.labels[2]))


def test_the_progress_bar_is_optional(data, capsys):
    Neuromap().fit(data)
    assert capsys.readouterr().err == ""
    Neuromap(progress=True).fit(data)
    assert "loss=" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_clusters": N + 1}, "num_clusters must be"),
        ({"max_clusters": 0}, "max_clusters must be"),
        ({"num_clusters": 5, "max_clusters": 4}, "exceeds max_clusters"),
        ({"encoder": "gnn"}, "unknown encoder"),
        ({"encoder": {"width": 3}}, "hidden_channels"),
        ({"encoder": torch.nn.Linear(24, 5), "num_clusters": 4}, "5 output channels"),
        ({"encoder": torch.nn.Identity()}, "no parameters"),
        ({"markov_time": 0}, "markov_time must be"),
        ({"markov_time": "long"}, "markov_time must be"),
        ({"flow": {"markov_time": 2}}, "not a key of flow"),
        ({"refine": "yes"}, "refine must be"),
        ({"training": {"epochs": 0}}, "epochs must be"),
        ({"training": {"lr": 0.1}}, "learning_rate"),
    ],
)
def test_bad_arguments_are_named(options, message, data):
    with pytest.raises(ValueError, match=message):
        Neuromap(**options).fit(data)


@pytest.mark.parametrize("encoder", ["auto", "sage"])
def test_float64_as_torchs_default_changes_nothing(encoder, data):
    torch.set_default_dtype(torch.float64)
    try:
        found = [
            Neuromap(
                4, encoder=encoder, training=QUICK | {"epochs": 20, "restarts": 1}
            ).fit_predict(with_x(data, x))
            for x in (words(data.y), data.x[:, :4], None)
        ]
    finally:
        torch.set_default_dtype(torch.float32)
    assert min(ami(data.y, labels) for labels in found) > 0.5


def test_non_finite_features_are_refused(data):
    data.x[3, 3] = torch.nan
    with pytest.raises(ValueError, match="x must be finite"):
        Neuromap().fit(data)


@pytest.mark.parametrize(("name", "known", "unknown"), [("cora", 57, 50), ("citeseer", 43, 35)])
def test_quality_on_citation_graphs(name, known, unknown, data_root):
    data = load_graph(name, data_root("planetoid"), download=False)
    assert 100 * ami(data.y, Neuromap(int(data.y.max()) + 1).fit_predict(data)) > known
    assert 100 * ami(data.y, Neuromap().fit_predict(data)) > unknown
