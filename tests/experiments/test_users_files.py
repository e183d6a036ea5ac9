"""The command never replaces a file that it did not write."""

from pathlib import Path

import numpy as np
import pytest

OWN = ["dataset=karate", "method._target_=own.Parity"]
EDGES = "a,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\n"
NAMES = [
    "report.html",
    "results.csv",
    "results.md",
    "results.tex",
    "communities.png",
    "quality_time.png",
    "curves.png",
    "communities.csv",
    "communities.tree",
    "config.yaml",
    "workers.log",
    ".hydra/config.yaml",
    "cells/notes.json",
]


def test_a_run_in_a_folder_full_of_the_users_files(command):
    for name in NAMES:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(EDGES if name == "results.csv" else '["private"]')
    before = {name: Path(name).read_bytes() for name in NAMES}
    arguments = ["dataset.path=results.csv", "method._target_=own.Parity", "pictures=true"]
    arguments += ["method.grid={modulus:[2]}", "report.curves={x:modulus,y:[codelength]}"]
    first = command(*arguments, "workers=1", output=".")
    assert first.status == 0
    assert "report-2.html, results-2.csv, communities-2.png" in first.text
    assert command(*arguments, "seeds=2", output=".").status == 0

    assert {name: Path(name).read_bytes() for name in NAMES} == before
    assert len(Path("results-2.csv").read_text().splitlines()) == 3
    assert not Path("results-3.csv").exists()
    assert Path("curves-2.png").exists()
    assert "private" not in Path("report-2.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_charts")
def test_an_edited_or_linked_file_is_the_users(command):
    folder = command(*OWN).folder
    edited = (folder / "results.md").read_text(encoding="utf-8") + "My remarks\n"
    (folder / "results.md").write_text(edited, encoding="utf-8")
    (folder / "results.tex").unlink()
    (folder / "results.tex").symlink_to("elsewhere.tex")
    run = command(*OWN, "seeds=2")
    assert "Left results.md as it is, and wrote results-2.md" in run.text
    assert (folder / "results.md").read_text(encoding="utf-8") == edited
    assert (folder / "results.tex").is_symlink()
    assert len(run.rows) == 2


@pytest.mark.usefixtures("no_charts")
def test_a_cell_that_runs_again_keeps_what_the_user_put_beside_its_files(command):
    (files,) = command(*OWN).folder.glob("cells/*/")
    (files / "notes.txt").write_text("mine")
    (files / "labels.npy").unlink()
    command(*OWN)
    assert sorted(path.name for path in files.iterdir()) == ["labels.npy", "notes.txt"]


@pytest.mark.usefixtures("no_charts")
def test_a_sweep_replaces_only_its_own_multirun_yaml(command):
    assert command(*OWN, "seed=0,1", "-m").status == 0
    assert len(command(*OWN, "seed=1,2", "-m").rows) == 3
    Path("multirun.yaml").write_text("mine")
    run = command(*OWN, "seed=0,1", "-m", output=".")
    assert run.status == 1
    assert "would replace multirun.yaml" in run.text
    assert Path("multirun.yaml").read_text() == "mine"


def test_a_table_of_features_is_clustered_under_its_names(command):
    x = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3)[np.arange(90) % 3]
    rows = [f"cell{i},{a},{b},{c},{'ABC'[i % 3]}" for i, (a, b, c) in enumerate(x)]
    Path("cells.csv").write_text("\n".join(["name,a,b,c,class", *rows]))
    run = command("dataset=file", "dataset.path=cells.csv", "dataset.format=points")
    assert run.status == 0
    assert "90 points without links" in run.text
    assert float(run.rows[0]["ami"]) == pytest.approx(1)
    assert float(run.rows[0]["modularity"]) > 0.5  # of the neighbour graph
    (answer,) = run.folder.glob("communities.csv")
    assert '"cell89"' in answer.read_text("utf-8-sig")
