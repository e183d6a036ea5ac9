"""A result is reused only while its code, its inputs and its files are as they were."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import neuromap_pyg

pytestmark = pytest.mark.usefixtures("no_charts")
OWN = ["dataset=karate", "method._target_=own.Parity"]
HELPED = ["dataset=karate", "method._target_=helped.Method"]
METHOD = """
import importlib
from pathlib import Path

import torch


class Method:
    def fit_predict(self, data):
        modulus = importlib.import_module("helpers.deep").MODULUS
        if Path("edit").exists():
            Path("edit").replace("helpers/deep.py")
        return torch.arange(data.num_nodes) % modulus
"""


@pytest.fixture
def helped(command):
    """Runs a method whose helper is imported late, by name, from a namespace package."""
    Path("helpers").mkdir()
    Path("helpers/deep.py").write_text("MODULUS = 2")
    Path("helped.py").write_text(METHOD)

    def run(*arguments):
        outcome = command(*HELPED, *arguments)
        for name in ("helped", "helpers", "helpers.deep"):
            sys.modules.pop(name, None)
        return outcome

    return run


def clusters(run):
    return [int(row["num_clusters"]) for row in run.rows]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_changed_helper_runs_again(helped, workers):
    assert clusters(helped(f"workers={workers}")) == [2]
    Path("unrelated.py").write_text("")
    assert "1 of 1 results are there" in helped().text
    Path("helpers/deep.py").write_text("MODULUS = 11")
    assert clusters(helped()) == [11]


@pytest.mark.parametrize("workers", [0, 1])
def test_a_helper_saved_during_the_fit_runs_again(helped, workers):
    Path("edit").write_text("MODULUS = 11")
    os.utime("edit", (1e9, 1e9))  # as on a file system whose clock lags
    assert clusters(helped(f"workers={workers}")) == [2]
    assert clusters(helped()) == [11]


def test_a_copy_of_a_project_looks_at_its_own_helper(helped, tmp_path, tmp_path_factory):
    helped()
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("elsewhere") / "copy")
    sys.path.remove(str(tmp_path))
    os.chdir(copy)
    Path("helpers/deep.py").write_text("MODULUS = 11")
    assert "Resuming" not in helped().text


def test_results_of_earlier_code_are_not_averaged_with_new_ones(helped):
    helped("seeds=2")
    Path("helpers/deep.py").write_text("MODULUS = 11")
    earlier, new = helped("seeds=1").rows
    assert earlier["method"].startswith("Method (earlier code")
    assert (new["method"], new["num_clusters"]) == ("Method", "11")


def test_an_outdated_result_does_not_stand_in_for_one_still_to_do(helped):
    helped()
    Path("helpers/deep.py").write_text("MODULUS = 11")
    run = helped("workers=1", "stop_after=0.01")
    assert run.status == 1
    assert "1 results are still to do" in run.text


def test_nor_does_it_in_a_sweep(helped):
    sweep = ["seed=0,1", "--multirun"]
    helped(*sweep)
    Path("helpers/deep.py").write_text("MODULUS = 11")
    helped("seed=0")
    run = helped("workers=1", "stop_after=0.01", *sweep)
    assert (run.status, clusters(run)) == (1, [11])
    assert "1 results are still to do" in run.text
    run = helped(*sweep)
    assert (run.status, clusters(run)) == (0, [11, 11])


def test_a_report_says_that_the_code_has_changed(helped):
    assert "has changed" not in helped().text
    Path("helpers/deep.py").write_text("MODULUS = 11")
    run = helped("report_only=true")
    warning = "1 of 1 results come from code that has changed"
    assert warning in run.text
    assert warning in (run.folder / "report.html").read_text(encoding="utf-8")


def test_a_timeout_stands_until_the_code_changes(command):
    Path("pause.py").write_text("import time\ndef pause(): time.sleep(600)")
    Path("slow.py").write_text("from pause import pause as Slow")
    arguments = ["dataset=karate", "method._target_=slow.Slow", "workers=1", "time_limit=0.2"]
    assert command(*arguments).rows[0]["status"] == "timeout"
    assert "Resuming" in command(*arguments).text
    Path("pause.py").write_text("from own import Parity as pause")
    assert "Resuming" not in command(*arguments, "stop_after=0.01").text


def test_the_users_helpers_do_not_concern_the_packages_methods(helped, command):
    helped()
    command("dataset=karate", "method=louvain")
    Path("helpers/deep.py").write_text("MODULUS = 11")
    assert "Resuming" in command("dataset=karate", "method=louvain").text


def test_a_changed_package_runs_again(command, tmp_path):
    command(*OWN)
    source, package = Path(neuromap_pyg.__file__).parent, tmp_path / "neuromap_pyg"
    # In the working folder, the copy hides the installed package.
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    check = f"""
import neuromap_pyg, pathlib
from neuromap_pyg.experiments.cell import Cell
from neuromap_pyg.experiments.store import Store
assert neuromap_pyg.__file__.startswith({str(package)!r})
store = Store(pathlib.Path("out"))
print(store.is_done(Cell.from_dict(store.records()[0]["cell"]), None))
"""

    def is_done():
        return subprocess.check_output([sys.executable, "-c", check], text=True).strip()

    assert is_done() == "True"
    with (package / "metrics" / "__init__.py").open("a") as file:
        file.write("# edited\n")
    assert is_done() == "False"


@pytest.mark.parametrize("damage", ["folder", "labels.npy", "communities.tree", "truncate"])
def test_a_cell_with_missing_files_runs_again(command, damage):
    arguments = [*OWN, "export=true"]
    (files,) = command(*arguments).folder.glob("cells/*/")
    before = {path: path.read_bytes() for path in files.iterdir()}
    if damage == "folder":
        shutil.rmtree(files)
    elif damage == "truncate":
        (files / "communities.csv").write_text("node")
    else:
        (files / damage).unlink()
    assert command(*arguments).status == 0
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_a_file_named_deep_inside_the_options_counts_as_an_input(command):
    arguments = [*OWN, "method.then={tables:[table.txt]}"]
    Path("table.txt").write_text("1")
    command(*arguments)
    assert "Resuming" in command(*arguments).text
    Path("table.txt").write_text("2")
    assert "Resuming" not in command(*arguments).text
