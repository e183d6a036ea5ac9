"""What the first release wrote, and the `_target_`s that its configs named, keep working."""

import csv
import pkgutil
import shutil
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released" / "d95414b" / "results"


def released_rows():
    with (RELEASED / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_released_folder_reports_its_rows(command):
    shutil.copytree(RELEASED, "out", ignore=shutil.ignore_patterns("results.*"))
    run = command("report_only=true")
    assert run.status == 0
    assert run.rows == released_rows()
    assert (run.folder / "results.tex").read_text() == (RELEASED / "results.tex").read_text()
    assert "51.9 ± 6.8" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_a_released_folder_resumes_under_its_own_file_names(command):
    shutil.copytree(RELEASED, "out")
    Path("out/report.html").write_text("mine")
    run = command("dataset=karate", "method=louvain", "seeds=[1,2]", "device=auto")
    assert run.status == 0
    louvain = [(row["method"], row["seed"]) for row in run.rows if "louvain" in row["method"]]
    assert louvain == [("louvain (earlier code 0.1.0)", "0"), ("louvain", "1"), ("louvain", "2")]
    assert sorted(path.name for path in run.folder.glob("*-2.*")) == [
        "config-2.yaml",
        "report-2.html",
    ]
    assert Path("out/report.html").read_text() == "mine"
    assert "pictures=false" in Path("out/report-2.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["results.csv", "results.md", "results.tex"])
@pytest.mark.usefixtures("no_charts")
def test_a_released_file_that_the_user_added_to_is_kept(command, name):
    shutil.copytree(RELEASED, "out")
    edited = Path("out", name).read_bytes() + b"My remarks\n"
    Path("out", name).write_bytes(edited)
    assert command("report_only=true").status == 0
    assert Path("out", name).read_bytes() == edited


@pytest.mark.parametrize(
    "target",
    [
        "build.karate_club",
        "cli.SweepReport",
        "graph_models.PoolingClassifier",
        "node_models.GCN",
        "node_models.HypergraphNetwork",
    ],
)
def test_released_targets_resolve(target):
    assert callable(pkgutil.resolve_name(f"neuromap_pyg.experiments.{target}"))
