import json
import os
from dataclasses import asdict
from datetime import datetime

import numba
import pytest
import torch

pytest.importorskip("pandas")
pytest.importorskip("matplotlib")
from neuromap_pyg.experiments.cell import Cell, Component
from neuromap_pyg.experiments.execution.stopwatch import Stopwatch
from neuromap_pyg.experiments.report import charts, tables, write_report
from neuromap_pyg.experiments.store import Store


def cell(seed=0, name="graph", mu=0.1):
    dataset = Component(name, "load", {"mu": mu}, ["mu"])
    return Cell(dataset, None, Component("cut", "Cut"), seed, "cpu", "1")


def record(cell, ami):
    row = {"ami": ami, "seconds": 1.0, "given_k": True}
    outcome = {"status": "timeout"} if ami is None else {"status": "ok", "rows": [row]}
    return {"key": cell.key, "cell": asdict(cell), "started": "", **outcome}


def test_summary_gives_mean_deviation_missing_seeds_and_the_published_figure():
    records = [record(cell(seed), ami) for seed, ami in enumerate([0.4, 0.5, 0.6, None])]
    table = tables.summary(tables.results_frame(records), {"graph mu=0.1": {"cut": [44, 4]}})
    assert table.frame.iloc[0].to_dict() == {
        "Data set": "graph mu=0.1",
        "Method": "cut *",
        "AMI": "50.0 ± 10.0",
        "Seconds": "1",
        "Published AMI": "44.0 ± 4.0",
        "Deviations off": "+1.5",
        "Seeds": "3, 1 timeout",
    }
    assert "true number of clusters" in table.note


def test_names_stay_text_in_every_format(tmp_path):
    records = [record(cell(name=r"=a|<b>&\x_%"), -0.01)]
    write_report(Store(tmp_path), records, {"title": "<script>"})
    csv, markdown, latex, html = (
        (tmp_path / name).read_text(encoding="utf-8")
        for name in ("results.csv", "results.md", "results.tex", "report.html")
    )
    assert csv.splitlines()[1].startswith(r"'=a|<b>&\x_% mu=0.1,cut,0,-0.01,")
    assert r"| =a\|\<b\>\&\\x\_% mu=0.1 |" in markdown
    assert r"=a\textbar{}\textless{}b\textgreater{}\&\textbackslash{}x\_\%" in latex
    assert "&lt;b&gt;&amp;" in html
    assert "<h1>&lt;script&gt;</h1>" in html


def test_curves_plot_the_mean_at_each_grid_point():
    points = [(0, 0.1, 1.0), (1, 0.1, 0.8), (0, 0.5, 0.3), (1, 0.5, None)]
    results = tables.results_frame([record(cell(seed, mu=mu), ami) for seed, mu, ami in points])
    (axes,) = charts.curves(results, "mu", ["ami", "codelength"]).axes
    assert axes.lines[0].get_xydata().ravel() == pytest.approx([0.1, 90, 0.5, 30])


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    store = Store(tmp_path)
    store.write("results.csv", "earlier")

    def disk_full(file):
        raise OSError("disk full")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        store.write("results.csv", "half")
    assert [file.read_text() for file in tmp_path.iterdir() if file.is_file()] == ["earlier"]


def test_what_counts_as_done(tmp_path):
    store, now = Store(tmp_path), datetime.now()
    store.save(cell(), {"status": "timeout", "time_limit": 5}, now)
    assert [store.is_done(cell(), limit) for limit in (5, 6, None)] == [True, False, False]
    store.save(cell(), {"status": "failed"}, now)
    assert not store.is_done(cell(), None)
    store.save(cell(), {"status": "ok"}, now)
    assert store.is_done(cell(), None)
    assert not store.is_done(cell(mu=0.2), None)
    later = store.load(cell().key) | {"version": 2}
    (tmp_path / "cells" / f"{cell().key}.json").write_text(json.dumps(later))
    with pytest.raises(OSError, match="later release"):
        store.load(cell().key)


def test_the_clock_stops_for_the_compiler_and_a_cold_fit_is_repeated():
    kernel, ticks, runs = numba.njit(lambda x: x + 1), [], []
    stopwatch = Stopwatch(0, torch.device("cpu"), ticks.append)

    def work():
        runs.append(torch.rand(()))
        return kernel(1)

    assert stopwatch.measure(work)[0] == 2
    assert len(runs) == 2
    assert runs[0] == runs[1]
    assert ticks.count(None) > 2  # once at the end of each fit, and for the compiler
    stopwatch.measure(work)
    assert len(runs) == 3
