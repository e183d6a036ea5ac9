import networkx
import pytest
import torch
from torch_geometric.data import Data

from neuromap_pyg.clustering import MapEquationSearch, Neuromap, StructureWarning
from neuromap_pyg.datasets import lfr_graph
from neuromap_pyg.metrics import ami
from tests.clustering.guidance.checks import METHODS, blocks, check_consistent, equal_blocks
from tests.clustering.neuromap.graphs import nested, seeded, undirected

IDS = torch.tensor([7, 3, 40, 0, 12, 5])
NO_CHANGES = {"born": [], "split": {}, "merged": {}, "vanished": []}
SETTINGS = pytest.mark.parametrize(
    ("method", "features"), [(Neuromap, False), (Neuromap, True), (MapEquationSearch, False)]
)


def rewired(data, share):
    edges = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    count = round(share * edges.size(1))
    kept = edges[:, torch.randperm(edges.size(1), generator=seeded())[count:]]
    added = torch.randint(data.num_nodes, (2, count), generator=seeded(1))
    return undirected(torch.cat([kept, added], 1), data.y, data.x)


@SETTINGS
def test_ids_with_gaps_stay_in_every_result(method, features, device, tmp_path):
    y = equal_blocks(6)
    data, previous = blocks(y, features=features).to(device), IDS[y].to(device)
    model = method().fit(data, previous=previous)
    assert torch.equal(model.labels_, previous)
    assert model.changes_ == NO_CHANGES
    assert getattr(model, "used_features_", False) == features
    check_consistent(model, data, tmp_path)
    assert model.fit(data).changes_ is None
    assert model.labels_.max() == 5


@METHODS
@pytest.mark.parametrize("kind", ["lfr", "nested", "lattice"])
def test_ids_outlast_a_small_change_at_any_scale(method, kind):
    if kind == "lattice":
        edges = networkx.convert_node_labels_to_integers(networkx.grid_2d_graph(30, 30)).edges
        data = undirected(torch.tensor(list(edges)).T, torch.zeros(900))
    else:
        data = lfr_graph(1000, 14, 50, 0.3) if kind == "lfr" else nested(40, 20, 8, 0.35, 0.02)
    previous, today = method().fit_predict(data), rewired(data, 0.02)
    warm = method().fit(today, previous=previous)
    assert (warm.labels_ == previous).double().mean() >= 0.97
    if method is MapEquationSearch:
        assert warm.codelength_ < 1.02 * method().fit(today).codelength_


@SETTINGS
def test_nodes_follow_their_links_and_new_nodes_join(method, features):
    y = equal_blocks(6)
    previous = IDS[y]
    previous[::20], previous[5::10] = IDS[(y[::20] + 1) % 6], -1
    model = method().fit(blocks(y, features=features), previous=previous)
    assert torch.equal(model.labels_, IDS[y])
    assert model.changes_ == NO_CHANGES


@SETTINGS
def test_births_splits_merges_and_departures_are_told(method, features, tmp_path):
    before = torch.repeat_interleave(torch.tensor([60, 40, 20, 40, 40, 40, 40]))
    today = torch.repeat_interleave(torch.tensor([35, 25, 60, 40, 40, 40, 40, 30]))
    previous = dict(enumerate((10 * before).tolist())) | {"gone": 99}
    data = blocks(today, 0.05, 8, features)
    model = method().fit(data, previous=previous)
    assert ami(today, model.labels_) == pytest.approx(1)
    offshoot, newborn = model.labels_[[35, -1]].tolist()
    assert {offshoot, newborn} == {100, 101}
    assert model.changes_ == {
        "born": [newborn],
        "split": {0: [offshoot]},
        "merged": {10: [20]},
        "vanished": [99],
    }
    check_consistent(model, data, tmp_path)


@METHODS
def test_a_community_of_old_nodes_from_many_clusters_is_born(method):
    before = equal_blocks(6, 50)
    today = before.index_fill(0, torch.arange(0, 300, 10), 6)
    model = method().fit(blocks(today, 0.05, 8), previous=before)
    assert torch.equal(model.labels_, today)
    assert model.changes_ == NO_CHANGES | {"born": [6]}


def test_a_coarse_cluster_that_came_apart_splits():
    rings = [networkx.ring_of_cliques(12, 4) for _ in range(5)]
    previous = torch.tensor([0, 0, 1, 2, 3]).repeat_interleave(48)
    model = Neuromap().fit(networkx.disjoint_union_all(rings), previous=previous)
    assert model.changes_ == NO_CHANGES | {"split": {0: [4]}}
    assert ami(equal_blocks(5, 48), model.labels_) == pytest.approx(1)


@SETTINGS
@pytest.mark.parametrize("start", ["random", "none", "few", "one cluster"])
def test_a_useless_start_does_not_spoil_the_result(method, features, start):
    y = equal_blocks(4)
    previous = {
        "random": torch.randint(4, y.shape, generator=seeded()),
        "none": torch.full_like(y, -1),
        "few": torch.where(torch.arange(len(y)) % 10 == 0, IDS[y], -1),
        "one cluster": torch.zeros_like(y),
    }[start]
    labels = method().fit_predict(blocks(y, 0.05, 8, features), previous=previous)
    assert ami(y, labels) == pytest.approx(1)
    assert start != "few" or torch.equal(labels, IDS[y])


@pytest.mark.parametrize("count", [3, 5, 6])
def test_a_given_count_holds(count):
    y = equal_blocks(6)
    previous = torch.where(y < 5, IDS[y], -1)
    labels = Neuromap(count).fit_predict(blocks(y), previous=previous)
    assert len(labels.unique()) == count
    assert count < 5 or torch.equal(labels[y < 5], previous[y < 5])


def test_names_carry_the_ids_to_a_graph_in_another_order():
    graph = networkx.relabel_nodes(networkx.ring_of_cliques(4, 5), lambda node: f"n{node}")
    previous = {f"n{node}": 9 - node // 5 for node in range(20)}
    today = networkx.Graph(list(graph.edges)[::-1])
    today.remove_node("n2")
    today.add_edges_from([("new", "n7"), ("new", "n8")])
    labels = Neuromap().fit_predict(today, previous=previous)
    assert labels.tolist() == [previous.get(node, 8) for node in today]


def test_a_tree_grows_on_the_kept_modules(tmp_path):
    edges = torch.tensor(list(networkx.ring_of_cliques(30, 5).edges)).T
    previous = 3 * equal_blocks(30, 5)
    data = undirected(edges, previous)
    model = MapEquationSearch(hierarchy=True).fit(data, previous=previous)
    assert torch.equal(model.labels_, previous)
    assert model.codelength_ < 1.01 * MapEquationSearch(hierarchy=True).fit(data).codelength_
    assert len(model.levels_) > 1
    check_consistent(model, data, tmp_path)


def test_a_file_from_before_guidance_opens(tmp_path):
    data = blocks(equal_blocks(4))
    model = Neuromap().fit(data)
    model.save(tmp_path / "model.pt")
    content = torch.load(tmp_path / "model.pt") | {"version": 2}
    del content["arguments"]["min_cluster_size"], content["arguments"]["max_cluster_size"]
    del content["results"]["changes_"]
    torch.save(content, tmp_path / "model.pt")
    loaded = Neuromap.load(tmp_path / "model.pt")
    assert loaded.changes_ is None
    assert torch.equal(loaded.predict(data), model.labels_)


@pytest.mark.parametrize("gap", [100_000, 1_000_000])
def test_high_ids_give_sparse_assignments(gap):
    y = equal_blocks(4)
    for data in blocks(y), blocks(y, features=True):
        model = Neuromap().fit(data, previous=y * gap)
        assert model.assignments_.is_sparse
        assert torch.equal(model.memberships(1).indices()[1], y * gap)


def test_features_that_do_not_tell_the_clusters_are_set_aside():
    y = equal_blocks(6)
    data = blocks(y)
    data.x = torch.randn(len(y), 20, generator=seeded())
    with pytest.warns(StructureWarning, match="do not tell the previous clusters"):
        assert torch.equal(Neuromap().fit_predict(data, previous=y), y)


@METHODS
def test_a_graph_without_links_keeps_its_ids(method):
    data = Data(edge_index=torch.empty(2, 0, dtype=torch.long), num_nodes=4)
    assert method().fit_predict(data, previous=[4, 4, 2, -1]).tolist() == [4, 4, 2, 5]


@pytest.mark.parametrize("name", ["known", "previous"])
@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], r"shape \(20,\)"),
        (torch.zeros(20), "integer ids"),
        (torch.ones(20, dtype=torch.bool), "integer ids"),
        ({0: "red"}, "integer ids"),
        ([-2] * 20, "only -1"),
        ([2**40] * 20, "number the clusters below"),
        ({"0": 1}, "no node of the graph"),
    ],
)
def test_bad_labels_are_refused(name, labels, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        Neuromap().fit(networkx.ring_of_cliques(4, 5), **{name: labels})


@pytest.mark.parametrize("name", ["known", "previous"])
@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"encoder": "gcn"}, "encoder"),
        ({"refine": True}, "refine=True"),
        ({"refine": False}, "refine=False"),
        ({"scale": {"distributed": True}}, "distributed"),
    ],
)
def test_options_that_cannot_be_guided_are_refused(name, options, word, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    with pytest.raises(ValueError, match=f"{name} does not combine with .*{word}"):
        Neuromap(**options).fit(networkx.ring_of_cliques(4, 5), **{name: [0] * 20})
