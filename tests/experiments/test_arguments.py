"""Paths, separators and environments as users have them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("hydra")
from hydra.core.override_parser.overrides_parser import OverridesParser
from neuromap_pyg.experiments.arguments import as_override

METHOD = "method._target_=own.Parity"
EDGES = "a,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\n"


def parsed(argument, sweeping=False):
    return OverridesParser.create().parse_override(as_override(argument, sweeping))


@pytest.mark.parametrize("path", ["a b,c.csv", "it's", "C:\\data\\", "a\\'b", "2024", "é=[1]"])
def test_paths_survive_hydras_grammar(path):
    assert parsed(f"dataset.path={path}").value() == path


@pytest.mark.parametrize("sweeping", [False, True])
@pytest.mark.parametrize(
    "argument",
    [
        *(f"dataset.separator={mark}" for mark in ";,|\t "),
        "dataset.decimal=,",
        "dataset.decimal=.",
        "dataset.comments=#",
        "dataset.comments=",
        "dataset.weight=Weight (kg)",
        "dataset.source=Zoë",
        "method.alias=mine#2",
        "report.title=What's new?",
    ],
)
def test_text_needs_no_quotes(argument, sweeping):
    assert parsed(argument, sweeping).value() == argument.partition("=")[2]


def test_hydras_grammar_still_holds():
    assert parsed("dataset.weight=false").value() is False
    assert parsed("dataset.separator=null").value() is None
    assert parsed("dataset.separator=';'").value() == ";"
    assert parsed(r"dataset.separator=\t").value() == "\t"
    assert parsed("method.grid={a:[1,2]}").value() == {"a": [1, 2]}
    for paths in (["a.csv", "b.csv"], ["é.csv", "b (1).csv"]):
        sweep = parsed(f"dataset.path={','.join(paths)}", sweeping=True).value()
        assert [getattr(path, "text", path) for path in sweep.list] == paths


@pytest.mark.parametrize(
    "name",
    [
        "a_$x_$y.csv",
        "~lock.csv",
        "${a}\\${b}.csv",
        "'s {1}, ???.csv",
        "図 $\\z$.csv",
        os.fsdecode(b"caf\xe9.csv"),
    ],
)
def test_an_odd_name_reaches_every_file_of_the_report(command, name):
    Path(name).write_text(EDGES)
    run = command(f"dataset.path={name}", METHOD, "pictures=true")
    assert run.status == 0
    assert "6 nodes" in run.text
    assert "could not be drawn" not in run.text
    assert (run.folder / "communities.png").exists()


@pytest.mark.usefixtures("no_charts")
def test_semicolons_and_decimal_commas(command):
    Path("edges.txt").write_text("a;b;1,5\nb;c;2,5\n")
    run = command("dataset.path=edges.txt", "dataset.separator=;", "dataset.decimal=,", METHOD)
    assert "weighted (1.5 to 2.5)" in run.text


@pytest.mark.usefixtures("no_charts")
@pytest.mark.parametrize("mode", [[], ["--multirun"]])
def test_a_tilde_is_the_home_folder(command, monkeypatch, tmp_path, mode):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("home").mkdir()
    Path("home/edges.csv").write_text(EDGES)
    assert command("dataset.path=~/edges.csv", METHOD, *mode, output="~/run").status == 0
    assert Path("home/run/results.csv").exists()
    assert not Path("~").exists()
    for key in ("method.scale.checkpoint", "hydra.run.dir"):
        assert parsed(f"{key}=~/a b").value() == str(tmp_path / "home" / "a b")


@pytest.mark.usefixtures("no_charts")
@pytest.mark.parametrize("mode", [["workers=1"], ["seed=0,1", "--multirun"]])
def test_paths_keep_their_meaning_when_hydra_changes_the_folder(command, mode):
    Path("edges.csv").write_text(EDGES)
    run = command("dataset.path=edges.csv", METHOD, "hydra.job.chdir=true", *mode)
    assert run.status == 0
    assert {row["status"] for row in run.rows} == {"ok"}
    assert not list(run.folder.rglob("out"))


@pytest.mark.usefixtures("no_charts")
@pytest.mark.parametrize("rank", ["3", "first"])
def test_a_stray_rank_changes_nothing(command, monkeypatch, rank):
    monkeypatch.setenv("RANK", rank)
    monkeypatch.setenv("WORLD_SIZE", "many")
    run = command("dataset=karate", METHOD)
    assert [row["status"] for row in run.rows] == ["ok"]
    assert not Path("cells").exists()


@pytest.mark.usefixtures("command")
def test_a_graph_from_a_pipe():
    arguments = ["dataset.path=/dev/stdin", METHOD, "pictures=false", "output=out"]
    launch = [sys.executable, "-m", "neuromap_pyg.experiments", *arguments]
    assert "6 nodes, 7 edges" in subprocess.check_output(launch, input=EDGES, text=True)
