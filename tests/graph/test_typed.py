import networkx
import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_mutual_info_score as ami
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.transforms import ToUndirected

from neuromap_pyg import metrics
from neuromap_pyg._graph.convert import to_graph
from neuromap_pyg.clustering import Leiden, Neuromap, StructureWarning, by_name, markov_time_sweep
from neuromap_pyg.clustering._neuromap.inputs.typed import _balanced
from neuromap_pyg.clustering._neuromap.links import candidates
from neuromap_pyg.clustering.base import graph_and_features
from neuromap_pyg.datasets import read_graph, write_communities
from neuromap_pyg.nn import CommunityPooling, MapEquationLoss, MapEquationPooling

BUYS, KNOWS = ("user", "buys", "item"), ("user", "knows", "user")
MATRIX = torch.tensor(
    [[0, 1, 0, 2, 0], [0, 0, 0, 3, 0], [0, 0, 0, 0, 4], [2, 3, 0, 0, 0], [0, 0, 4, 0, 0.0]]
)


def small():
    """The graph of MATRIX: three users and two items."""
    data = HeteroData()
    data["user"].num_nodes, data["item"].x = 3, torch.tensor([[5.0], [6.0]])
    data[BUYS].edge_index = torch.tensor([[0, 1, 2], [0, 0, 1]])
    data[BUYS].edge_weight = torch.tensor([2.0, 3, 4])
    data[KNOWS].edge_index = torch.tensor([[0], [1]])
    return data


def shop(mixing=0.1, purchases=8, signal=None):
    """Users and items of four tastes. Only the users have features, if any."""
    generator = torch.Generator().manual_seed(0)
    user = torch.arange(240).repeat(purchases)
    item = torch.randint(120, user.shape, generator=generator)
    is_typical = torch.rand(user.shape, generator=generator) > mixing
    data = HeteroData()
    data["user"].y, data["item"].y = torch.arange(240) % 4, torch.arange(120) % 4
    data[BUYS].edge_index = torch.stack([user, item.where(~is_typical, item // 4 * 4 + user % 4)])
    if signal is not None:
        noise = torch.randn(240, 20, generator=generator)
        data["user"].x = noise + signal * torch.eye(20)[data["user"].y]
    return data


def dense(data):
    return torch.tensor(to_graph(data).outgoing.to_scipy().toarray()).float()


def test_types_follow_each_other_and_links_between_them_run_both_ways(device):
    assert torch.equal(dense(small().to(device)), MATRIX)


def test_a_reverse_relation_counts_once_and_another_one_adds():
    data = small()
    del data[KNOWS]
    expected = dense(data)
    assert torch.equal(dense(ToUndirected()(data)), expected)
    data["item", "suits", "user"].edge_index = torch.tensor([[1], [0]])
    expected[0, 4] = expected[4, 0] = 1
    assert torch.equal(dense(data), expected)


def test_a_relation_weight_multiplies_its_links():
    data, expected = small(), MATRIX.clone()
    data[KNOWS].relation_weight = expected[0, 1] = 0.25
    assert torch.equal(dense(data), expected)


@pytest.mark.parametrize("sparse", [False, True])
def test_each_type_has_columns_of_its_own(sparse):
    data = small()
    data["user"].x = torch.ones(3, 2).to_sparse() if sparse else np.ones((3, 2))
    expected = torch.block_diag(torch.ones(3, 2), data["item"].x)
    assert torch.equal(graph_and_features(data)[1].to_dense(), expected)


@pytest.mark.parametrize(
    ("key", "name", "value", "cause"),
    [
        (BUYS, "edge_index", torch.tensor([[0, 1, 2], [0, 0, 2]]), "2 nodes of the type 'item'"),
        (BUYS, "edge_index", torch.tensor([[0, 1, 2], [0, 0, -1]]), "negative node id"),
        (BUYS, "edge_weight", torch.tensor([1.0, -1, 1]), "non-negative"),
        (KNOWS, "relation_weight", -1, "relation_weight .* non-negative"),
        ("user", "x", torch.ones(2, 2), r"x of 'user' must have shape \[3, F\]"),
    ],
)
def test_bad_input_is_named(key, name, value, cause):
    data = small()
    data[key][name] = value
    with pytest.raises(ValueError, match=cause):
        Leiden().fit(data)


def test_two_sides_in_a_plain_data_are_not_misread():
    data = Data(x_s=torch.ones(2, 1), x_t=torch.ones(2, 1), edge_index=torch.eye(2).long())
    with pytest.raises(ValueError, match="HeteroData"):
        Leiden().fit(data)


def test_the_loss_and_the_layers_take_dictionaries(device):
    data, matrix = small().to(device), MATRIX.to(device)
    s = torch.rand(5, 2, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    by_type = {"item": s[3:], "user": s[:3]}
    expected = MapEquationLoss(matrix, from_logits=True)(s)
    for loss in (
        MapEquationLoss(data, from_logits=True)(by_type),
        MapEquationLoss(from_logits=True)(by_type, data),
        MapEquationPooling(data, from_logits=True)(by_type, by_type).loss,
    ):
        torch.testing.assert_close(loss, expected)
        gradients = (torch.autograd.grad(each, s, retain_graph=True) for each in (loss, expected))
        torch.testing.assert_close(*gradients)
    pool = CommunityPooling(2, 3).to(device)
    torch.testing.assert_close(pool(by_type, data).x, pool(s, matrix).x)
    with pytest.raises(ValueError, match="2 rows for the node type 'item'"):
        MapEquationLoss(data)({"user": s[:3]})
    with pytest.raises(ValueError, match="one by one"):
        MapEquationLoss(Batch.from_data_list([data, data]))


@pytest.mark.parametrize("method", [Neuromap(), Neuromap(4), Leiden()], ids=repr)
def test_users_share_their_clusters_with_their_items(method, device):
    data = shop()
    labels = method.fit_predict(data.clone().to(device))
    assert list(labels) == ["user", "item"]
    found = torch.cat([labels["user"], labels["item"]]).cpu()
    assert ami(torch.arange(360) % 4, found) > 0.95


def test_regions_stand_in_for_the_weak_modules_of_a_large_graph(monkeypatch):
    monkeypatch.setattr(candidates, "_MAX_TWO_MODE_NODES_WITH_RIVALS", 0)
    monkeypatch.setattr(candidates, "is_weak", lambda *_: True)
    monkeypatch.delattr(candidates, "best_of_rivals")
    data = shop()
    assert ami(data["user"].y, Neuromap().fit_predict(data)["user"]) > 0.95


def test_features_of_one_type_place_what_few_links_cannot(device):
    data = shop(mixing=0.2, purchases=2, signal=4)
    with pytest.warns(StructureWarning, match="no better than chance"):
        alone = Neuromap(4, feature_weight=0).fit_predict(data)
    model = Neuromap(4).fit(data.clone().to(device))
    assert model.used_features_
    assert ami(data["user"].y, model.labels_["user"].cpu()) > 0.2 + ami(
        data["user"].y, alone["user"]
    )


def test_noise_in_the_features_is_set_aside():
    data = shop(signal=0)
    with pytest.warns(StructureWarning, match="features were set aside"):
        assert ami(data["user"].y, Neuromap().fit_predict(data)["user"]) > 0.95


def test_each_pair_of_types_weighs_as_much_as_it_has_nodes():
    graph, _ = graph_and_features(small())
    expected = MATRIX * 5 / 18
    expected[0, 1] = 2
    torch.testing.assert_close(dense(_balanced(graph, graph.node_type)), expected)


@pytest.mark.parametrize("heavy", ["item", "tag"])
def test_relation_weights_decide_between_relations(heavy):
    data, user = HeteroData(), torch.arange(64)
    groups = {"item": user % 4, "tag": user // 16}
    for kind, group in groups.items():
        data["user", "has", kind].edge_index = torch.stack([user, group])
    data["user", "has", heavy].relation_weight = 20
    assert ami(groups[heavy], Neuromap().fit_predict(data)["user"]) == pytest.approx(1)


def test_a_two_mode_file_goes_the_same_way(tmp_path):
    data = shop()
    links = data[BUYS].edge_index + torch.tensor([[0], [240]])
    node_type = (np.arange(360) >= 240).astype(int)
    np.savez(tmp_path / "shop.npz", edge_index=links, node_type=node_type, directed=False)
    read = read_graph(tmp_path / "shop.npz")
    assert graph_and_features(read)[0].node_type.tolist() == node_type.tolist()
    expected = torch.cat(list(Neuromap().fit_predict(data).values()))
    assert torch.equal(Neuromap().fit_predict(read), expected)


def test_types_that_all_link_within_themselves_leave_a_data_plain():
    data = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 3]]), node_type=torch.arange(4) // 2)
    assert graph_and_features(data)[0].node_type is None


def test_results_by_type_are_scored_written_and_saved(tmp_path):
    data = shop()
    model = Neuromap().fit(data)
    labels, flat = model.labels_, torch.cat(list(model.labels_.values()))
    parts = [set((flat == each).nonzero().flatten().tolist()) for each in flat.unique()]
    expected = networkx.community.modularity(networkx.Graph(dense(data).numpy()), parts)
    assert metrics.modularity(data, labels) == pytest.approx(expected)
    known = {"item": data["item"].y}
    assert metrics.ami(known, labels) == pytest.approx(ami(known["item"], labels["item"]))
    assert by_name(data, labels)["item", 7] == labels["item"][7]
    (path,) = write_communities(tmp_path, data, labels, formats="csv")
    assert len(path.read_text("utf-8-sig").splitlines()) == 361
    assert model.memberships().to_dense()[torch.arange(360), flat].all()
    assert markov_time_sweep(data, [1, 2]).labels.shape == (2, 360)
    model.save(tmp_path / "model.pt")
    torch.testing.assert_close(Neuromap.load(tmp_path / "model.pt").predict(data), labels)


@pytest.mark.parametrize("is_first", [False, True])
def test_a_reverse_without_weights_adds_nothing(is_first):
    data, forward = small(), small()[BUYS]
    if is_first:
        del data[BUYS]
    data["item", "rev_buys", "user"].edge_index = forward.edge_index.flip(0)
    data[BUYS].update(forward)
    assert to_graph(data).outgoing.to_scipy().toarray().tolist() == MATRIX.tolist()


def test_a_types_classes_may_be_texts():
    labels = {"user": torch.tensor([0, 0, 1]), "item": torch.tensor([0, 1])}
    assert metrics.ami({"user": np.array(["new", "new", "old"])}, labels) == 1
