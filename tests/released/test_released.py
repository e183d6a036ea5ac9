"""What users of earlier releases wrote and stored keeps working."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Batch, Data

from neuromap_pyg import Neuromap
from neuromap_pyg.datasets import load_dataset
from neuromap_pyg.functional import Flow, codelength, compute_flow
from neuromap_pyg.transforms import LiftedData

HERE = Path(__file__).parent


def each(pattern):
    paths = [path for path in sorted(HERE.glob(f"*/{pattern}")) if path.name != "expected.pt"]
    assert paths, f"no release has {pattern}"
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


# The karate club's features are an identity matrix.
@pytest.mark.filterwarnings("ignore:the features were set aside")
@each("examples/*.py")
def test_an_example_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path))


@each("models/*.pt")
def test_a_saved_model_predicts_the_same_labels(path):
    expected = torch.load(path.with_name("expected.pt"), weights_only=True)[path.stem]
    labels = Neuromap.load(path).predict(
        Data(**expected["graph"], num_nodes=len(expected["labels"]))
    )
    assert torch.equal(labels, expected["labels"])


@each("models/*.pt")
def test_a_model_of_version_one_gains_levels_and_a_feature_weight(path):
    if torch.load(path, weights_only=True)["version"] > 1:
        pytest.skip("it was saved with them")
    model = Neuromap.load(path)
    assert [level.tolist() for level in model.levels_] == [model.labels_.tolist()]
    assert model.feature_weight_ == (None if model.used_features_ else 0)
    assert model.get_params()["feature_weight"] == "auto"


@each("transformed.pt")
def test_importing_the_transforms_is_enough_to_load_their_results(path):
    script = (
        "import sys, torch, neuromap_pyg.transforms; torch.load(sys.argv[1], weights_only=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 0


@each("transformed.pt")
def test_transformed_data_batches_and_gives_its_flow(path):
    data = torch.load(path, weights_only=True)
    assert isinstance(data, LiftedData)
    batch = Batch.from_data_list([data, data])
    offset = torch.tensor([[data.num_nodes], [data.num_hyperedges]])
    expected = torch.cat([data.hyperedge_index, data.hyperedge_index + offset], 1)
    assert torch.equal(batch.hyperedge_index, expected)

    bits = codelength(compute_flow(data.edge_index, num_nodes=data.num_nodes), data.y).item()
    assert codelength(Flow.from_data(data), data.y).item() == pytest.approx(bits)
    assert codelength(Flow.from_data(batch), batch.y).tolist() == pytest.approx([bits, bits])


@each("datasets")
def test_cached_data_sets_open(path, tmp_path):
    root = shutil.copytree(path, tmp_path / "data")
    for raw in root.glob("*/*/raw/*"):
        raw.write_bytes(b"")  # so the values can only come from the cache
    rings = load_dataset("tu/RINGS", root, download=False)
    assert [(ring.num_nodes, ring.num_edges, ring.y.item()) for ring in rings] == [
        (3, 6, 0),
        (4, 8, 1),
    ]
    arxiv = load_dataset("ogbn-arxiv", root, download=False)
    assert arxiv[0].edge_index.tolist() == [[0, 1, 2, 3], [1, 2, 3, 0]]
    assert arxiv[0].x.flatten().tolist() == [0.5, 1.5, 2.5, 3.5]
    assert arxiv.get_idx_split()["train"].tolist() == [0, 1]
