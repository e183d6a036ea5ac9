import csv
import os
import sys
import textwrap
import urllib.request

import pytest

OWN_METHODS = """
import os
import time
from pathlib import Path

import torch


class Parity:
    def __init__(self, modulus=2, seed=0, then=None):
        self.modulus, self.seed, self.then = modulus, seed, then

    def fit_predict(self, data):
        with open("calls.txt", "a") as calls:
            print(self.seed, *sorted(data.keys()), file=calls)
        if self.then == "raise":
            raise ValueError("no luck")
        if self.then == "crash":
            os._exit(3)
        if self.then == "hang":
            time.sleep(600)
        if Path(f"interrupt{self.seed}").exists():
            raise KeyboardInterrupt
        return torch.arange(data.num_nodes) % self.modulus
"""


class Outcome:
    def __init__(self, folder, status, text):
        self.folder, self.status, self.text = folder, status, text
        if (folder / "results.csv").exists():
            with (folder / "results.csv").open(encoding="utf-8") as file:
                self.rows = list(csv.DictReader(file))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `neuromap-pyg` in this process, in a folder that holds a user's own method."""
    pytest.importorskip("hydra")
    from neuromap_pyg.experiments.cli import main

    def offline(*args, **kwargs):
        raise OSError("no network in tests")

    monkeypatch.setattr(urllib.request, "urlopen", offline)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "meta_path", sys.meta_path.copy())
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # or a run here would set it for good
    monkeypatch.delenv("HYDRA_FULL_ERROR", raising=False)
    (tmp_path / "own.py").write_text(textwrap.dedent(OWN_METHODS))

    def run(*arguments, output="out"):
        defaults = ["workers=0", "pictures=false", "device=cpu", f"output={output}"]
        monkeypatch.setattr(sys, "argv", ["neuromap-pyg", *defaults, *arguments])
        status, message = 0, ""
        try:
            main()
        except SystemExit as stop:
            status, message = (1, stop.code) if isinstance(stop.code, str) else (stop.code, "")
        return Outcome(tmp_path / output, status, os.linesep.join([*capsys.readouterr(), message]))

    yield run
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture
def no_charts(monkeypatch):
    """Most of a small run's time is Matplotlib's."""
    pytest.importorskip("hydra")
    from neuromap_pyg.experiments.report import charts

    monkeypatch.setattr(charts, "quality_against_time", lambda results: None)
