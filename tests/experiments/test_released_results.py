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
