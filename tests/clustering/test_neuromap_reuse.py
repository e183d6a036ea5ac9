"""Predicting with a fitted Neuromap, saving it and loading it."""

import networkx
import numpy as np
import pytest
import torch
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering import Architecture, Training
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.metrics import ami

QUICK = Training(epochs=30, learning_rate=0.02)
with torch.random.fork_rng():
    torch.manual_seed(0)
    OWN_MODULE = GCN(24, 16, 2, 8)
OPTIONS = [
    {"num_clusters": np.int64(4)},
    {"encoder": Architecture("gin", 16), "max_clusters": 8, "training": QUICK},
    {"encoder": OWN_MODULE, "training": QUICK},
    {"refine": True, "flow": {"teleportation": 0.2}},
]


@pytest.fixture(scope="module")
def data():
    return planted_graph(400, 4000, 4, 24, mixing=0.05, signal=4)


@pytest.mark.parametrize("options", OPTIONS)
def test_new_nodes_get_the_fitted_ids(options, data, device):
    model = Neuromap(**options, device=device).fit(data.subgraph(torch.arange(300)))
    predicted = model.predict(data)
    assert (predicted[:300] == model.labels_).float().mean() > 0.95
    assert ami(data.y, predicted) > ami(data.y[:300], model.labels_) - 0.05 > 0.6


def test_a_new_graph_gets_the_fitted_ids(data):
    first, second = data.subgraph(torch.arange(200)), data.subgraph(torch.arange(200, 400))
    model = Neuromap().fit(first)
    assert ami(data.y, torch.cat([model.labels_, model.predict(second)])) > 0.9
    with pytest.raises(ValueError, match="has no x"):
        model.predict(second.edge_index)
    with pytest.raises(ValueError, match="reads 24 features, but x has 3"):
        model.predict(Data(second.x[:, :3], second.edge_index))


def test_without_features_labels_spread_along_links_and_other_graphs_are_refused(data):
    model = Neuromap().fit(data.edge_index)
    chain = torch.tensor([[7, 401], [401, 400]])
    grown = Data(edge_index=torch.cat([data.edge_index, chain], 1), num_nodes=403)
    own = model.labels_[7].item()
    assert model.predict(grown).tolist() == [*model.labels_.tolist(), own, own, -1]
    for other in (planted_graph(500, 4000, 4, seed=1), planted_graph(50, 200, 2)):
        with pytest.raises(ValueError, match="first 400 nodes"):
            model.predict(other)


@pytest.mark.parametrize("options", OPTIONS)
def test_a_saved_model_is_plain_and_predicts_the_same(options, data, tmp_path, device):
    model = Neuromap(**options, device=device).fit(data.subgraph(torch.arange(300)))
    model.save(tmp_path / "model.pt")
    assert torch.load(tmp_path / "model.pt", weights_only=True)["version"] == 3
    own = GCN(24, 16, 2, 8) if isinstance(options.get("encoder"), GCN) else None
    state = torch.get_rng_state()
    loaded = Neuromap.load(tmp_path / "model.pt", encoder=own, device=device)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(loaded.predict(data), model.predict(data))
    assert torch.equal(loaded.assignments_, model.assignments_)
    assert (loaded.codelength_, loaded.history_) == (model.codelength_, model.history_)
    assert loaded.fit_predict(data).shape == (400,)
    if own is not None:
        with pytest.raises(ValueError, match="your own module"):
            Neuromap.load(tmp_path / "model.pt")


def test_a_version_one_file_opens(tmp_path):
    """Written out by hand, so that renaming a stored field fails here."""
    reduction = {
        "center": torch.zeros(2),
        "scale": torch.ones(2),
        "basis": torch.eye(2),
        "counts": False,
    }
    embedding = {
        "kind": "embedding",
        "reduction": {"kind": "reduction", **reduction, "phase": None},
        "projection": {"kind": "projection", "center": torch.zeros(2), "basis": torch.eye(2)},
        "centers": torch.zeros(1, 2),
    }
    head = {"weight": torch.eye(2), "bias": torch.zeros(2)}
    results = {
        "predictor_": {"kind": "embedding_predictor", "embedding": embedding, **head},
        "labels_": torch.tensor([1, 1, 0]),
        "used_features_": True,
    }
    content = {"arguments": {"encoder": "auto"}, "results": results}
    torch.save({"format": "neuromap_pyg.Neuromap", "version": 1, **content}, tmp_path / "m.pt")
    data = Data(torch.tensor([[0.0, 5], [1, 2], [1, 0]]), torch.tensor([[0], [1]]))
    assert Neuromap.load(tmp_path / "m.pt").predict(data).tolist() == [1, 1, 0]


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "model.pt"
    for content, message in [
        ({"weight": torch.ones(1)}, "not a saved Neuromap"),
        (Neuromap(), "not a saved Neuromap"),
        ({"format": "neuromap_pyg.Neuromap", "version": 4}, "version 4"),
    ]:
        torch.save(content, path)
        with pytest.raises(ValueError, match=message):
            Neuromap.load(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="damaged"):
        Neuromap.load(path)


def test_a_failed_save_leaves_the_earlier_file(data, tmp_path):
    with pytest.raises(NotFittedError):
        Neuromap().save(tmp_path / "model.pt")
    model = Neuromap(4, scale={"checkpoint": tmp_path / "checkpoints"}).fit(data)
    model.save(tmp_path / "model.pt")
    model.extra_ = (value for value in ())  # cannot be pickled
    with pytest.raises(TypeError):
        model.save(tmp_path / "model.pt")
    assert [path.name for path in tmp_path.glob("model*")] == ["model.pt"]
    assert torch.equal(Neuromap.load(tmp_path / "model.pt").labels_, model.labels_)


@pytest.mark.parametrize("inside", [0.2, 0.9])
def test_another_graph_with_the_same_blocks_is_refused(inside):
    rates = [[inside, 0.01], [0.01, inside]]
    fitted, other = (networkx.stochastic_block_model([60, 60], rates, seed=s) for s in (0, 1))
    model = Neuromap().fit(fitted)
    with pytest.raises(ValueError, match="first 120 nodes"):
        model.predict(other)
    fitted.remove_edge(*next(iter(fitted.edges)))
    fitted.add_edges_from([(0, 119), (120, 5)])
    grown = 7 * networkx.to_numpy_array(fitted)
    assert model.predict(grown).tolist() == [*model.labels_.tolist(), model.labels_[5]]


def test_the_same_links_with_other_weights_are_refused():
    blocks = 1 + 20 * np.kron(np.eye(2), np.ones((15, 15)))
    fitted, other = (blocks * np.random.default_rng(seed).random((30, 30)) for seed in (0, 1))
    with pytest.raises(ValueError, match="first 30 nodes"):
        Neuromap().fit(fitted).predict(other)


def test_damage_to_any_byte_is_named_or_harmless(tmp_path):
    graph, path = networkx.ring_of_cliques(3, 4), tmp_path / "model.pt"
    model = Neuromap().fit(graph)
    model.save(path)
    whole, refused = path.read_bytes(), []
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            loaded = Neuromap.load(path)
        except ValueError as error:
            refused.append(str(error))
        else:
            assert torch.equal(loaded.predictor_.labels, model.labels_)
            assert torch.equal(loaded.assignments_, model.assignments_)
    assert set(refused) == {f"{path} is damaged, or is not a saved Neuromap"}
