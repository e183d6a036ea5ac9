import runpy
import sys
from pathlib import Path

import pytest

SCRIPT = str(Path(__file__).parents[2] / "examples" / "mini_batch_clustering.py")


@pytest.mark.filterwarnings("ignore:Using 'NeighborSampler' without a 'pyg-lib'")
def test_it_finds_the_planted_clusters(monkeypatch, capsys):
    arguments = ["--nodes=2000", "--edges=30000", "--clusters=6", "--steps=100"]
    monkeypatch.setattr(sys, "argv", [SCRIPT, *arguments])
    runpy.run_path(SCRIPT, run_name="__main__")
    assert float(capsys.readouterr().out.rpartition("AMI: ")[2]) > 0.9
