"""How many clusters a head finds, and what happens when it affords no more."""

import pytest
import torch

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import StructureWarning
from neuromap_pyg.clustering._neuromap import cluster_count
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.datasets import lfr_graph, planted_graph
from neuromap_pyg.metrics import ami
from tests.clustering.neuromap.graphs import clustered_rows, count, nested, with_x


def many(number, width=32, noise=0.3, size=10):
    data = nested(number, size)
    return with_x(data, clustered_rows(data.y, width, noise))


@pytest.fixture
def low_ceiling(monkeypatch):
    monkeypatch.setattr(cluster_count, "_MAX_LOGITS", 0)


def test_hundreds_of_clear_communities_are_all_found():
    data = many(200)
    model = Neuromap().fit(data)
    assert model.used_features_
    assert count(model.labels_) == 200
    assert ami(data.y, model.labels_) > 0.99


def test_a_start_doubles_where_most_of_its_clusters_survive():
    data = many(100, width=3, noise=0.01)
    model = Neuromap().fit(data)
    assert model.used_features_
    assert ami(data.y, model.labels_) > 0.98


@pytest.mark.usefixtures("low_ceiling")
class TestAtTheCeiling:
    @pytest.mark.parametrize(("width", "noise"), [(32, 0.3), (3, 0.01)])
    def test_it_is_not_silent(self, width, noise):
        with pytest.warns(StructureWarning, match="more than the 64 clusters.*max_clusters"):
            labels = Neuromap(feature_weight=0.15).fit_predict(many(100, width, noise))
        assert count(labels) == CONSTANTS.width

    def test_the_links_take_over(self):
        data = many(100)
        with pytest.warns(StructureWarning, match="links tell more communities apart"):
            model = Neuromap().fit(data)
        assert model.feature_weight_ == 0
        assert count(model.labels_) == 100

    def test_links_with_no_more_communities_do_not_take_over(self):
        with pytest.warns(StructureWarning, match="more than the 55 clusters"):
            assert Neuromap().fit(many(55, size=20)).used_features_

    def test_max_clusters_raises_it(self):
        model = Neuromap(max_clusters=150).fit(many(100))
        assert model.used_features_
        assert count(model.labels_) == 100

    def test_a_cap_that_was_asked_for_is_no_news(self, recwarn):
        assert count(Neuromap(max_clusters=64, feature_weight=0.15).fit_predict(many(100))) == 64
        assert not recwarn.list

    def test_a_few_clusters_are_no_news(self, recwarn):
        data = planted_graph(1100, 6000, 4, 16, mixing=0.1, signal=8)
        assert count(Neuromap().fit_predict(data)) == 4
        assert not recwarn.list


def test_a_given_count_finds_small_communities_beside_large_ones():
    data = lfr_graph(600, 10, 40, 0.4)
    data.x = clustered_rows(data.y, noise=2)
    assert ami(data.y, Neuromap(count(data.y), feature_weight=0.15).fit_predict(data)) > 0.76


def test_clusters_beyond_the_natural_count_are_kept_alive():
    data = planted_graph(600, 3600, 4, 32, mixing=0.3, signal=3)
    model = Neuromap(6, feature_weight=0.15).fit(data)
    assert model.labels_.bincount().min() > 10
    assert torch.equal(model.predict(data), model.labels_)


def test_a_given_markov_time_is_the_one_trained_at():
    data = planted_graph(300, 1800, 4, 24, mixing=0.1, signal=4)
    model = Neuromap(markov_time=2).fit(data)
    assert model.used_features_
    assert model.markov_time_ == 2
    assert ami(data.y, model.labels_) > 0.95


def test_the_constants_fit_on_a_page():
    assert len(CONSTANTS._fields) <= 15
