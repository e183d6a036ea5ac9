"""How the default weighs the features against the links."""

from unittest.mock import Mock

import networkx
import pytest
import torch
from sklearn.datasets import make_blobs
from torch_geometric.data import Data

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import StructureWarning
from neuromap_pyg.clustering._neuromap import cluster_count, job
from neuromap_pyg.clustering._neuromap.embedding import fence
from neuromap_pyg.clustering._neuromap.feature_candidates import FeatureSource
from neuromap_pyg.clustering._neuromap.links import walk
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.metrics import ami
from tests.clustering.neuromap.graphs import (
    blocks,
    clustered_rows,
    count,
    friendships,
    nested,
    random_links,
    seeded,
    with_x,
    words,
)


@pytest.fixture(scope="module")
def data():
    return planted_graph(400, 3200, 4, 32, mixing=0.2, signal=4)


@pytest.fixture(scope="module")
def fitted(data):
    return Neuromap().fit(data)


def planted(signal, mixing):
    return planted_graph(600, 3600, 4, 32, mixing=mixing, signal=signal)


@pytest.fixture
def large(monkeypatch):
    """Every graph counts as large."""
    monkeypatch.setattr(job, "_MAX_SMALL_LINKS", 0)


@pytest.fixture
def tried(monkeypatch):
    """The feature weights that a head was trained at."""
    weights, candidate = [], FeatureSource.candidate

    def noted(self, weight):
        weights.append(weight)
        return candidate(self, weight)

    monkeypatch.setattr(FeatureSource, "candidate", noted)
    return weights


FORMS = {
    "dense": lambda data: data.x.clone(),
    "uneven units": lambda data: data.x * torch.logspace(-3, 1, 32),
    "words": lambda data: words(data.y),
    "sparse words": lambda data: words(data.y),
}


@pytest.mark.parametrize("place", [(7,), (7, 3)], ids=["row", "cell"])
@pytest.mark.parametrize("form", FORMS)
def test_a_code_for_missing_values_does_not_discard_the_features(form, place):
    data = planted_graph(300, 1500, 4, 32, mixing=0.3, signal=6)  # the links do not suffice
    x = FORMS[form](data)
    x[place] = -9999
    data.x = x.to_sparse_csr() if form == "sparse words" else x
    model = Neuromap().fit(data)
    assert model.used_features_
    assert ami(data.y, model.labels_) > 0.9
    assert torch.equal(model.predict(data), model.labels_)


def test_the_class_as_one_integer_column_gives_all_classes():
    data = planted_graph(600, 3600, 10, mixing=0.3)
    model = Neuromap().fit(with_x(data, data.y))
    assert model.used_features_
    assert ami(data.y, model.labels_) == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"feature_weight": 0.5}], ids=str)
@pytest.mark.parametrize("width", [1, 300])
def test_constant_features_are_set_aside(width, options, data):
    with pytest.warns(StructureWarning, match="features were set aside: all nodes have the same"):
        model = Neuromap(**options).fit(with_x(data, torch.full((400, width), 0.1)))
    assert model.feature_weight_ == 0
    assert ami(data.y, model.labels_) > 0.95


@pytest.mark.parametrize("encoder", ["mlp", "gcn"])
def test_constant_features_do_not_give_a_named_encoder_one_cluster(encoder, data):
    model = Neuromap(4, encoder=encoder, training={"epochs": 40, "learning_rate": 0.02})
    with pytest.warns(StructureWarning, match="all nodes have the same"):
        model.fit(with_x(data, torch.ones(400, 3)))
    assert not model.used_features_
    assert ami(data.y, model.labels_) > 0.8


@pytest.mark.parametrize("method", ["fit", "fit_predict"])
def test_a_warning_points_at_the_callers_line(method, data):
    with pytest.warns(StructureWarning) as caught:
        getattr(Neuromap(), method)(with_x(data, torch.ones(400, 1)))
    assert caught[0].filename == __file__


def test_noise_is_set_aside(data):
    with pytest.warns(StructureWarning, match="features were set aside: linked nodes are no more"):
        model = Neuromap().fit(with_x(data, torch.randn(400, 50, generator=seeded())))
    assert (model.used_features_, model.feature_weight_) == (False, 0)
    assert ami(data.y, model.labels_) > 0.95


@pytest.mark.parametrize("form", ["dense", "sparse words", "two columns"])
def test_random_links_are_set_aside(form):
    data = random_links(400, 6)
    corners = torch.tensor([[0.0, 0], [0, 9], [9, 0], [9, 9]])
    data.x = {
        "dense": clustered_rows(data.y),
        "sparse words": words(data.y).to_sparse_csr(),
        "two columns": corners[data.y] + torch.randn(400, 2, generator=seeded()),
    }[form]
    with pytest.warns(StructureWarning, match="links were set aside") as caught:
        model = Neuromap(4).fit(data)
    assert len(caught) == 1
    assert model.feature_weight_ == 1
    assert ami(data.y, model.labels_) > 0.95


def test_absent_links_are_not_said_to_be_set_aside(data, recwarn):
    lonely = data.clone()
    lonely.edge_index = data.edge_index[:, :0]
    model = Neuromap().fit(lonely)
    assert model.feature_weight_ == 1
    assert ami(data.y, model.labels_) > 0.9
    assert not recwarn.list


def points(sizes, width, centers, seed=1):
    """Gaussian blobs as the features of nodes without links."""
    x, y = map(torch.tensor, make_blobs(sizes, width, centers=centers, random_state=seed))
    return Data(x=x.float(), edge_index=torch.empty(2, 0, dtype=torch.long), y=y)


@pytest.mark.parametrize("degree", [0, 8], ids=["no links", "random links"])
@pytest.mark.parametrize(("width", "number"), [(5, 2), (8, 3), (6, 5), (50, 4)])
def test_a_few_blobs_are_found_without_help_from_the_links(width, number, degree, recwarn):
    data = points(600, width, number)
    data.edge_index = random_links(600, degree).edge_index
    model = Neuromap().fit(data)
    assert model.feature_weight_ == 1
    assert count(model.labels_) == number
    assert ami(data.y, model.labels_) > 0.95
    said = [str(each.message).partition(":")[0] for each in recwarn]
    assert said == ["the links were set aside"] * (degree > 0)


def test_a_far_minority_is_not_taken_for_wild_values(monkeypatch):
    data = points([480, 470, 50], 2, [[0, 0], [6, 0], [3, 60]], seed=0)
    labels = Neuromap(3).fit_predict(data)
    assert count(labels[data.y == 2]) == 1
    monkeypatch.setattr(fence, "_REACH", 1e9)
    assert ami(data.y, labels) > max(ami(data.y, Neuromap(3).fit_predict(data)) - 0.03, 0.7)


def test_one_gaussian_of_correlated_columns_is_set_aside_beside_strong_links():
    data, generator = blocks([100] * 10, 6, 4), seeded()
    data.x = torch.randn(1000, 3, generator=generator) @ torch.randn(3, 32, generator=generator)
    with pytest.warns(StructureWarning, match="features were set aside"):
        model = Neuromap().fit(data)
    assert model.feature_weight_ == 0
    assert ami(data.y, model.labels_) > 0.8


@pytest.mark.parametrize("number", [100, 300])
def test_the_class_as_one_column_does_not_hide_hundreds_of_communities(number):
    data = nested(number, 20, to_any=0.17, links=6)
    with pytest.warns(StructureWarning, match="links tell more communities apart"):
        labels = Neuromap().fit_predict(with_x(data, data.y.float().unsqueeze(1)))
    assert count(labels) == number
    assert ami(data.y, labels) > 0.99


def test_pagerank_does_not_vouch_for_random_links():
    data = random_links(1000, 8)
    graph = networkx.empty_graph(1000)
    graph.add_edges_from(data.edge_index.T.tolist())
    data.x = torch.tensor(list(networkx.pagerank(graph).values())).unsqueeze(1)
    with pytest.warns(StructureWarning) as caught:
        Neuromap().fit(data)
    assert sum("no better than chance" in str(each.message) for each in caught) == 1


def test_noisy_features_are_averaged_over_mixed_but_clear_links():
    data = planted(signal=1.5, mixing=0.4)
    model = Neuromap(4).fit(data)
    assert model.feature_weight_ == 0.05
    assert ami(data.y, model.labels_) > 0.65


@pytest.mark.parametrize(
    ("number", "width", "mixing", "signal", "weight"),
    [(20, 64, 0.6, 2, 0.05), (4, 32, 0.45, 1, 0.05), (4, 32, 0.6, 2, 0.15)],
    ids=["many clusters", "few clusters", "links near chance"],
)
def test_of_two_candidates_from_noisy_features_the_truer_is_kept(
    number, width, mixing, signal, weight, tried
):
    data = planted_graph(3000, 21_000, number, width, mixing=mixing, signal=signal, seed=1)
    model = Neuromap().fit(data)
    assert sorted(tried) == [0.05, 0.15]
    assert model.feature_weight_ == weight
    assert ami(data.y, model.labels_) > 0.45  # the other's is about 0.25


@pytest.mark.parametrize("size", [1, 5, 12, 40])
def test_a_handful_of_nodes_is_predicted_as_it_was_fitted(size, data, fitted):
    generator, hits = seeded(), []
    for _ in range(10):
        nodes = torch.randperm(400, generator=generator)[:size].sort().values
        hits.append(fitted.predict(data.subgraph(nodes)) == fitted.labels_[nodes])
    assert torch.cat(hits).float().mean() >= 0.9


def test_noise_on_random_links_is_no_better_than_chance():
    data = with_x(random_links(300, 6), torch.randn(300, 20, generator=seeded()))
    with pytest.warns(StructureWarning) as caught:
        Neuromap().fit(data)
    assert sum("no better than chance" in str(each.message) for each in caught) == 1


@pytest.mark.parametrize("mixing", [0.65, 0.9], ids=["nearly random", "between unlike nodes"])
def test_features_beat_misleading_links(mixing):
    data = planted(5, mixing)
    with pytest.warns(StructureWarning, match="links were set aside"):
        model = Neuromap().fit(data)
    assert model.feature_weight_ == 1
    assert count(model.labels_) == 4
    assert ami(data.y, model.labels_) > 0.95


def test_faint_features_are_not_left_alone_though_the_links_are_no_clearer():
    data = planted(signal=1.5, mixing=0.5)
    model = Neuromap().fit(data)
    assert 0 < model.feature_weight_ < 1
    assert ami(data.y, model.labels_) > 0.35


def test_communities_of_chance_do_not_displace_the_features():
    data = planted_graph(400, 1000, 4, 32, mixing=0.5, signal=6)
    model = Neuromap().fit(data)
    assert 0 < model.feature_weight_ < 1
    assert ami(data.y, model.labels_) > 0.85


def test_steps_between_clean_features_beat_averaging_over_mixed_links():
    data = planted(signal=4, mixing=0.5)
    model = Neuromap().fit(data)
    assert model.feature_weight_ == 0.15
    averaged = Neuromap(feature_weight=0.05).fit_predict(data)
    assert ami(data.y, model.labels_) > 0.9 > 0.7 > ami(data.y, averaged)


def test_noisy_features_are_averaged_over_clean_links():
    data = planted(signal=1, mixing=0.1)
    model = Neuromap().fit(data)
    assert model.feature_weight_ == 0.05
    assert ami(data.y, model.labels_) > 0.95


@pytest.mark.parametrize("number", [1, 12])
def test_a_count_that_the_graph_lacks_is_not_blamed_on_the_features(number, data):
    model = Neuromap(number).fit(data)
    assert model.used_features_
    assert count(model.labels_) == number


def test_clean_features_need_one_head(data, tried):
    assert ami(data.y, Neuromap().fit_predict(data)) > 0.95
    assert tried == [0.15]


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("columns", [9, 34])
def test_tied_attributes_that_cut_across_friendships_are_set_aside(columns, size, request):
    if size == "large":
        request.getfixturevalue("large")
    data = friendships()
    with pytest.warns(StructureWarning, match="features were set aside.*links alone hold clearer"):
        labels = Neuromap().fit_predict(with_x(data, data.x[:, :columns]))
    assert count(labels) == 8
    assert ami(data.y, labels) > 0.9


@pytest.mark.usefixtures("large")
class TestOnALargeGraph:
    @pytest.mark.parametrize(
        ("signal", "mixing", "weights", "is_searched"),
        [(4, 0.1, [0.15], False), (1, 0.1, [0.05], False), (4, 0.5, [0.15], True)],
        ids=["clean features", "clean links", "neither"],
    )
    def test_only_what_may_win_is_tried(
        self, signal, mixing, weights, is_searched, tried, monkeypatch
    ):
        search = Mock(wraps=walk.best_trial)
        monkeypatch.setattr(walk, "best_trial", search)
        data = planted(signal, mixing)
        model = Neuromap().fit(data)
        assert (tried, search.called) == (weights, is_searched)
        assert model.feature_weight_ == weights[-1]
        assert ami(data.y, model.labels_) > 0.9

    def test_the_links_still_take_over_at_the_ceiling(self, monkeypatch):
        monkeypatch.setattr(cluster_count, "_MAX_LOGITS", 0)
        data = nested(100, 10)
        with pytest.warns(StructureWarning, match="links tell more communities apart"):
            labels = Neuromap().fit_predict(with_x(data, clustered_rows(data.y)))
        assert count(labels) == 100


@pytest.mark.parametrize(
    ("weight", "winners"),
    [(0, ["links"]), (0.05, ["links"]), (0.5, ["links", "features"]), (1, ["features"])],
)
def test_a_given_feature_weight_decides_between_two_truths(weight, winners):
    data = nested(4, 100, to_any=0.05, links=8)
    truths = {"links": data.y, "features": torch.arange(400) % 4}
    data.x = clustered_rows(truths["features"]) + 0.3 * clustered_rows(data.y, seed=1)
    model = Neuromap(4, feature_weight=weight).fit(data)
    assert (model.feature_weight_, model.used_features_) == (weight, weight > 0)
    assert max(ami(truths[winner], model.labels_) for winner in winners) > 0.95


def test_a_given_weight_keeps_features_that_the_links_know_nothing_of():
    data = random_links(400, 6)
    data.x = clustered_rows(data.y, noise=1)
    assert ami(data.y, Neuromap(feature_weight=0.5).fit_predict(data)) > 0.95


def test_at_the_ends_of_the_weight_the_other_side_is_not_read(data):
    assert torch.equal(
        Neuromap(feature_weight=0).fit_predict(data), Neuromap().fit_predict(with_x(data, None))
    )
    other = with_x(random_links(400, 6), data.x)
    assert torch.equal(*(Neuromap(feature_weight=1).fit_predict(each) for each in (data, other)))


@pytest.mark.parametrize("weight", [-0.1, 1.5, float("nan"), "half", None])
def test_a_feature_weight_out_of_range_is_named(weight, data):
    with pytest.raises(ValueError, match="feature_weight must be 'auto' or from 0 to 1"):
        Neuromap(feature_weight=weight).fit(data)


def test_a_feature_weight_needs_features_and_the_default_encoder(data):
    with pytest.raises(ValueError, match="needs node features"):
        Neuromap(feature_weight=0.5).fit(data.edge_index)
    with pytest.raises(ValueError, match="an encoder weighs the features itself"):
        Neuromap(encoder="gcn", feature_weight=0.5).fit(data)
    model = Neuromap(encoder="gcn", feature_weight=0, training={"epochs": 2}).fit(data)
    assert (model.used_features_, model.feature_weight_) == (False, 0)
