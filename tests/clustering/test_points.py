import pytest
import torch
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_mutual_info_score as ami
from torch_geometric.data import Data

from neuromap_pyg.clustering import Leiden, MapEquationSearch, Ncut, Neuromap, StructureWarning
from neuromap_pyg.transforms import NearestNeighborGraph


def blobs(count, width, number):
    centers = 12 * torch.eye(number, width) + 12 * (torch.arange(number) >= width)[:, None]
    x, y = make_blobs(count, centers=centers.numpy(), random_state=0)
    return torch.tensor(x).float(), y


@pytest.mark.parametrize(
    ("count", "width", "number"),
    [(45, 2, 3), (300, 2, 2), (600, 5, 2), (400, 40, 4), (300, 200, 3)],
)
def test_blobs_stay_whole(count, width, number, device):
    x, y = blobs(count, width, number)
    model = Neuromap().fit(Data(x=x.to(device)))
    assert model.labels_.device == x.to(device).device
    assert ami(y, model.labels_.cpu()) == pytest.approx(1)
    assert torch.equal(model.assignments_.argmax(1), model.labels_)


def test_touching_blobs_are_parted_in_their_valleys():
    centers = [[0, 0], [5, 0], [2.5, 4.4]]
    x, y = make_blobs(1200, centers=centers, random_state=0)
    by_true_centers = torch.cdist(torch.tensor(x).float(), torch.tensor(centers)).argmin(1)
    labels = Neuromap().fit_predict(Data(x=torch.tensor(x)))
    assert labels.max() == 2
    assert ami(y, labels) > 0.85 * ami(y, by_true_centers)


def test_the_cuts_of_one_gaussian_come_with_a_warning():
    with pytest.warns(StructureWarning, match="no better than chance"):
        Neuromap().fit(Data(x=blobs(400, 2, 1)[0]))


@pytest.mark.parametrize("count", [None, 10])
def test_digits_are_found_and_new_ones_predicted(count, tmp_path):
    x, y = load_digits(return_X_y=True)
    seen, new = Data(x=torch.tensor(x[::2])), Data(x=torch.tensor(x[1::2]))
    model = Neuromap(count).fit(seen)
    assert ami(y[::2], model.labels_) > 0.8
    assert count in (None, len(model.labels_.unique()))
    assert torch.equal(model.predict(seen), model.labels_)
    predicted = model.predict(new)
    assert ami([*y[::2], *y[1::2]], torch.cat([model.labels_, predicted])) > 0.8
    model.save(tmp_path / "model.pt")
    assert torch.equal(Neuromap.load(tmp_path / "model.pt").predict(new), predicted)


def test_a_single_new_point_joins_its_blob(device):
    x, y = blobs(120, 3, 3)
    model = Neuromap().fit(Data(x=x[1:].to(device)))
    expected = model.labels_[list(y[1:]).index(y[0])]
    assert model.predict(Data(x=x[:1].to(device))).tolist() == [expected]
    with pytest.raises(ValueError, match="reads 3 features, but x has 2"):
        model.predict(Data(x=x[:, :2].to(device)))


@pytest.mark.parametrize("method", [Leiden(), MapEquationSearch(), Ncut(3)], ids=repr)
def test_every_method_sees_the_transforms_graph(method):
    data = Data(x=blobs(150, 4, 3)[0])
    assert torch.equal(method.fit_predict(data), method.fit_predict(NearestNeighborGraph()(data)))


def test_sparse_counts_are_clustered_by_their_words():
    y = torch.arange(150) % 3
    is_topical = y[:, None] == torch.arange(600) % 3
    x = torch.rand(150, 600, generator=torch.Generator().manual_seed(0)) < 0.005 + 0.15 * is_topical
    for form in (x, x.float().to_sparse()):
        assert ami(y, Neuromap().fit_predict(Data(x=form))) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::neuromap_pyg.clustering.StructureWarning")
@pytest.mark.parametrize("width", [1, 40])
@pytest.mark.parametrize("count", [1, 2, 50])
def test_equal_points_are_one_cluster(count, width):
    assert Neuromap().fit_predict(Data(x=torch.ones(count, width))).tolist() == [0] * count


def test_bad_points_are_named():
    with pytest.raises(ValueError, match="finite"):
        Leiden().fit(Data(x=torch.tensor([[0.0], [torch.inf]])))
    with pytest.raises(ValueError, match="holds no points"):
        Leiden().fit(Data(x=torch.ones(0, 3)))


@pytest.mark.parametrize("form", [torch.Tensor.clone, torch.Tensor.numpy])
def test_whole_numbers_beyond_float32_keep_their_distances(form):
    near = (10 * blobs(150, 2, 3)[0]).long()
    near, far = Data(x=near), Data(x=form(near + 2**32))
    assert ami(Neuromap().fit_predict(near), Neuromap().fit_predict(far)) > 0.95
    steps = torch.tensor([0, 1, 3, 7]) + 2**32
    linked = NearestNeighborGraph(k=1)(Data(x=form(steps)))
    assert linked.edge_index.tolist() == [[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]
