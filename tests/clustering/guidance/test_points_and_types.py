"""Guidance on points without links, and on a `HeteroData`."""

import pytest
import torch
from torch_geometric.data import Data

from neuromap_pyg.clustering import Neuromap, by_name
from tests.clustering.guidance.checks import METHODS, first_of_each
from tests.clustering.test_points import blobs
from tests.graph.test_typed import shop

IDS = torch.tensor([30, 7, 500, 12])


def points(width, device):
    """300 points to fit, their ids, and the same of 60 others."""
    x, y = blobs(360, width, 3)
    x, ids = x.to(device), IDS[y].to(device)
    return Data(x=x[:300]), ids[:300], Data(x=x[300:]), ids[300:]


def reloaded(model, folder):
    model.save(folder / "model.pt")
    return Neuromap.load(folder / "model.pt")


def assert_equal_by_type(labels, expected):
    assert {kind: ids.tolist() for kind, ids in labels.items()} == {
        kind: ids.tolist() for kind, ids in expected.items()
    }


@METHODS
def test_points_follow_the_known_ones(method, device):
    data, ids, _, _ = points(5, device)
    assert torch.equal(method().fit_predict(data, known=first_of_each(ids, 3)), ids)


@pytest.mark.parametrize("width", [2, 40])
@pytest.mark.parametrize("option", ["known", "previous"])
def test_new_points_get_the_given_ids(option, width, device, tmp_path):
    data, ids, others, their_ids = points(width, device)
    given = first_of_each(ids, 5 if option == "known" else 80)
    model = Neuromap().fit(data, **{option: given})
    assert torch.equal(model.labels_, ids)
    assert torch.equal(model.assignments_.argmax(1), ids)
    assert model.feature_weight_ == 1
    assert torch.equal(reloaded(model, tmp_path).predict(others), their_ids)


def test_new_points_join_the_pieces_of_their_blob(device):
    data, ids, others, their_ids = points(2, device)
    model = Neuromap(min_cluster_size=20, max_cluster_size=40).fit(data)
    sizes = model.labels_.bincount()
    assert 20 <= sizes.min() <= sizes.max() <= 40
    assert torch.equal(model.predict(data), model.labels_)
    blob_of = torch.empty_like(sizes).index_put_((model.labels_,), ids)
    assert torch.equal(blob_of[model.predict(others)], their_ids)


@METHODS
def test_the_known_nodes_of_one_type_name_the_clusters_of_all(method, device):
    data = shop(mixing=0.02).to(device)
    expected = {kind: IDS.to(device)[y] for kind, y in data.y_dict.items()}
    known = {"item": first_of_each(expected["item"], 3).tolist()}
    assert_equal_by_type(method().fit_predict(data, known=known), expected)


@pytest.mark.parametrize("signal", [None, 6])
@pytest.mark.parametrize("option", ["known", "previous", "max_cluster_size"])
def test_a_guided_typed_model_predicts_its_labels(option, signal, device, tmp_path):
    data = shop(mixing=0.02, signal=signal).to(device)
    expected = {kind: IDS.to(device)[y] for kind, y in data.y_dict.items()}
    model = Neuromap(feature_weight="auto" if signal is None else 0.3)
    if option == "max_cluster_size":
        labels = model.set_params(max_cluster_size=50).fit_predict(data)
        assert torch.cat(list(labels.values())).bincount().max() <= 50
    else:
        given = expected if option == "previous" else {"user": first_of_each(expected["user"], 3)}
        labels = model.fit_predict(data, **{option: given})
        assert_equal_by_type(labels, expected)
    assert model.used_features_ == (signal is not None)
    assert torch.equal(model.assignments_.argmax(1), torch.cat(list(labels.values())))
    assert_equal_by_type(reloaded(model, tmp_path).predict(data), labels)


def test_typed_nodes_that_come_and_go_are_told_by_name():
    data = shop(mixing=0.02)
    expected = {kind: IDS[y] for kind, y in data.y_dict.items()}
    previous = by_name(data, expected) | {("user", 999): 600}
    del previous["item", 5]
    model = Neuromap().fit(data, previous=previous)
    assert_equal_by_type(model.labels_, expected)
    assert model.changes_["vanished"] == [600]


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({"users": [0] * 240}, "none of the types"),
        ({"user": [0, 1]}, "must be 240 ids"),
        ({"user": {3: 0}}, r"from \(type, name\) to id"),
        ({"user": torch.ones(240, dtype=torch.bool)}, "integer ids"),
    ],
)
def test_bad_labels_of_types_are_refused(known, cause):
    with pytest.raises(ValueError, match=cause):
        Neuromap().fit(shop(), known=known)
