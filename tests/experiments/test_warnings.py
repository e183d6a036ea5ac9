import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("no_charts")

DOUBTER = """
import warnings

import torch


class Doubt(UserWarning):
    pass


class Doubter:
    def __init__(self, seed=0, fails=False):
        self.seed, self.fails = seed, fails

    def fit_predict(self, data):
        for _ in range(2):
            warnings.warn("no better than chance: <b>z</b>\\n*low*", Doubt)
        if self.seed == 1:
            warnings.warn("the links were set aside")
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.warn("an old interface", DeprecationWarning)
        if self.fails:
            raise ValueError("no luck")
        self.feature_weight_, self.unrefined_labels_ = 0.25, None
        return torch.arange(data.num_nodes) % 2
"""
ARGUMENTS = ("dataset=karate", "method._target_=doubter.Doubter", "seeds=2")


@pytest.fixture(autouse=True)
def doubter(command):
    Path("doubter.py").write_text(DOUBTER)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_warning_shows_once_as_text_wherever_the_result_does(command, workers):
    for again in ([], [], ["report_only=true"]):
        run = command(*ARGUMENTS, f"workers={workers}", *again)
        assert run.status == 0
        shown = {
            "<b>z</b> *low*": run.text,
            r"\<b\>z\</b\> \*low\*": (run.folder / "results.md").read_text("utf-8"),
            "&lt;b&gt;z&lt;/b&gt; *low*": (run.folder / "report.html").read_text("utf-8"),
        }
        for ending, text in shown.items():
            assert text.count("chance") == 1
            assert f"Doubter on karate: no better than chance: {ending}" in text
            assert "Doubter on karate (1 of 2 seeds): the links were set aside" in text
            assert "old interface" not in text
    assert [(row["feature_weight"], row["stage"]) for row in run.rows] == [("0.25", "")] * 2


def test_a_fit_that_fails_keeps_its_warnings(command):
    run = command(*ARGUMENTS, "method.fails=true")
    assert run.status == 1
    assert "Warning: Doubter on karate: no better than chance" in run.text


def test_results_stored_without_warnings_open(command):
    for path in command(*ARGUMENTS).folder.glob("cells/*.json"):
        record = json.loads(path.read_text("utf-8"))
        del record["warnings"]
        path.write_text(json.dumps(record))
    run = command(*ARGUMENTS)
    assert (run.status, len(run.rows)) == (0, 2)
    assert "Warning" not in run.text + (run.folder / "results.md").read_text("utf-8")
