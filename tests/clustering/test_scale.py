import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from neuromap_pyg import Neuromap
from neuromap_pyg.clustering._neuromap.fitted import result
from neuromap_pyg.datasets import planted_graph


@pytest.fixture(scope="module")
def data():
    return planted_graph(1200, 9000, 5, 24, mixing=0.2)


@pytest.fixture(scope="module")
def plain(data):
    return Neuromap(5, device="cpu").fit(data)


@pytest.mark.parametrize(
    "options",
    [
        {"num_clusters": 5},
        {"num_clusters": 5, "feature_weight": 0.5},
        {"num_clusters": 5, "feature_weight": 1},
    ],
    ids=str,
)
def test_a_small_budget_gives_the_same_fit(options, device, data):
    whole, chunked = (
        Neuromap(**options, device=device, scale={"memory_budget": budget}).fit(data)
        for budget in (None, 100_000)
    )
    assert chunked.history_ == pytest.approx(whole.history_, abs=1e-4)
    assert torch.equal(chunked.labels_, whole.labels_)


def test_assignments_beyond_the_budget_keep_the_largest_shares(data, plain, monkeypatch):
    monkeypatch.setattr(result, "MAX_DENSE_ASSIGNMENTS", 0)
    lean = Neuromap(5, device="cpu", scale={"memory_budget": 23_000}).fit(data).assignments_
    least = plain.assignments_.amin(1, keepdim=True)
    expected = plain.assignments_ * (plain.assignments_ > least) / (1 - least)
    assert lean.is_sparse
    assert_close(lean.to_dense(), expected, atol=5e-3, rtol=0)


def test_memory_mapped_half_precision_features(device, data, tmp_path):
    np.save(tmp_path / "x.npy", data.x.half().numpy())
    mapped, loaded = data.clone(), data.clone()
    mapped.x = torch.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="c"))
    loaded.x = data.x.half().float()
    assert torch.equal(*(Neuromap(5, device=device).fit_predict(d) for d in (mapped, loaded)))


@pytest.mark.parametrize(
    "options", [{"num_clusters": 5}, {}, {"encoder": "gcn", "training": {"epochs": 25}}], ids=str
)
def test_a_killed_fit_resumes_to_the_same_result(device, data, options, tmp_path, monkeypatch):
    expected = Neuromap(**options, device=device).fit(data)
    scale, save, writes = {"checkpoint": tmp_path, "checkpoint_seconds": 0}, torch.save, []

    def save_until_killed(*args):
        writes.append(save(*args))
        if len(writes) == 24:
            raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", save_until_killed)
    with pytest.raises(KeyboardInterrupt):
        Neuromap(**options, device=device, scale=scale).fit(data)
    (left,) = tmp_path.iterdir()
    Neuromap(**options, device=device, seed=1, scale={"checkpoint": tmp_path}).fit(data)
    whole = left.read_bytes()
    for damaged in (b"", whole[:200] + bytes(8) + whole[208:]):
        left.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"{left.name} is damaged"):
            Neuromap(**options, device=device, scale=scale).fit(data)
    left.write_bytes(whole)

    steps, step = [], torch.optim.Adam.step
    monkeypatch.setattr(torch.optim.Adam, "step", lambda self: steps.append(step(self)))
    resumed = Neuromap(**options, device=device, scale=scale).fit(data)
    num_resumed = len(steps)
    Neuromap(**options, device=device).fit(data)
    assert len(steps) - 2 * num_resumed >= 20  # the epochs that it did not repeat
    assert resumed.history_ == pytest.approx(expected.history_, abs=1e-5)
    assert torch.equal(resumed.labels_, expected.labels_)
    assert not list(tmp_path.iterdir())


def test_two_ranks_equal_one_process_and_a_lost_rank_is_an_error(tmp_path):
    command = [sys.executable, "-m", "tests.clustering.two_ranks", str(tmp_path / "meeting")]
    ranks = [
        subprocess.Popen(
            [*command, rank],
            cwd=Path(__file__).parents[2],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=240) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    for stdout, stderr in outputs:
        assert "all equal" in stdout, stderr
    assert ranks[0].returncode == 1
    assert "RuntimeError" in outputs[0][1]


def test_bad_settings_are_named(data):
    with pytest.raises(ValueError, match="init_process_group"):
        Neuromap(scale={"distributed": True}).fit(data)
    with pytest.raises(ValueError, match="number of bytes"):
        Neuromap(scale={"memory_budget": "4 GB"}).fit(data)
