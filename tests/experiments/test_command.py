import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import networkx
import numpy as np
import psutil
import pytest
import torch
from sklearn.metrics import adjusted_mutual_info_score

pytest.importorskip("hydra")
from neuromap_pyg.experiments.execution import execute

pytestmark = pytest.mark.usefixtures("no_charts")
OWN = ["dataset=karate", "method._target_=own.Parity"]
TRIANGLES = "from,to\n007,NA\nNA,Zoë\nZoë,007\n=1+1,<b>\n<b>,x\nx,=1+1\nx,NA\n"


def calls():
    return Path("calls.txt").read_text().splitlines()


def test_default_run(command):
    pytest.importorskip("infomap")
    run = command("pictures=true")
    assert run.status == 0
    rows = {(row["dataset"], row["method"]): row for row in run.rows}
    methods = ["neuromap", "louvain", "infomap", "ncut"]
    assert list(rows) == [(dataset, method) for dataset in ("karate", "lfr") for method in methods]
    assert all(float(rows["lfr", name]["ami"]) > 0.9 for name in methods)
    assert [name for name in methods if rows["lfr", name]["given_k"] == "True"] == ["ncut"]
    assert "ncut *" in run.text
    assert "(refined)" not in run.text
    assert (run.folder / "communities.png").stat().st_size > 50_000
    assert (run.folder / "report.html").read_text().count("data:image/png") == 8


def test_a_refined_fit_shows_both_stages(command):
    run = command("dataset=karate", "method=neuromap", "method.refine=true", "seeds=1")
    assert [row["method"] for row in run.rows] == ["neuromap", "neuromap (gradient only)"]
    assert "neuromap (refined)" in run.text


def test_scores_and_provenance_of_a_users_method(command):
    run = command(*OWN, "method.modulus=3", "seed=4")
    (row,) = run.rows
    sides = [club for _, club in networkx.karate_club_graph().nodes(data="club")]
    assert float(row["ami"]) == pytest.approx(adjusted_mutual_info_score(sides, np.arange(34) % 3))
    assert set(calls()) == {"4 edge_index num_nodes"}  # the seed arrives, and no labels
    record = json.loads((run.folder / "cells" / f"{row['key']}.json").read_text())
    assert record["cell"]["method"]["options"] == {"modulus": 3}
    assert {"torch", "numba"} <= set(record["environment"]["packages"])
    assert record["rows"][0]["peak_memory_mb"] > 50
    assert (np.load(run.folder / "cells" / row["key"] / "labels.npy") == np.arange(34) % 3).all()
    assert "own.Parity" in (run.folder / "config.yaml").read_text()


def test_a_users_config_file(command):
    Path("mine/dataset").mkdir(parents=True)
    Path("mine/dataset/ring.yaml").write_text(
        "_target_: networkx.ring_of_cliques\nnum_cliques: 4\nclique_size: 5\n"
    )
    run = command("datasets=[ring]", "method=map_equation_search", "--config-dir", "mine")
    assert [(row["dataset"], row["num_clusters"]) for row in run.rows] == [("ring", "4")]


def test_an_interrupted_run_resumes(command):
    Path("interrupt2").touch()
    first = command(*OWN, "seeds=4")
    assert first.status == 130
    assert [row["seed"] for row in first.rows] == ["0", "1"]
    assert "2 results are still to do" in first.text
    Path("interrupt2").unlink()
    Path("calls.txt").unlink()
    second = command(*OWN, "seeds=4")
    assert second.status == 0
    assert {line[0] for line in calls()} == {"2", "3"}
    assert second.rows[:2] == first.rows
    assert len(second.rows) == 4


def test_another_config_or_source_is_not_reused_or_averaged(command):
    command(*OWN, "method.modulus=2")
    run = command(*OWN, "method.modulus=5")
    found = {row["method"]: row["num_clusters"] for row in run.rows}
    assert found == {"Parity modulus=2": "2", "Parity modulus=5": "5"}
    Path("own.py").write_text(Path("own.py").read_text() + "# edited\n")
    assert len({row["method"] for row in command(*OWN, "method.modulus=5").rows}) == 3


def test_failures_cost_one_row_each(command):
    grid = "method.grid={then: [raise, crash, hang, null]}"
    run = command(*OWN, grid, "workers=2", "time_limit=2")
    assert run.status == 1
    assert [row["status"] for row in run.rows] == ["failed", "failed", "timeout", "ok"]
    assert all(text in run.text for text in ("no luck", "status 3", "time limit of 2 s"))
    assert "Traceback" not in run.text


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.usefixtures("command")
def test_a_signal_ends_the_workers_and_keeps_the_results(stop):
    arguments = [*OWN, "method.grid={then: [null, hang]}", "pictures=false", "output=out"]
    with psutil.Popen(
        [sys.executable, "-m", "neuromap_pyg.experiments", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    ) as process:
        assert process.stderr.readline().endswith(": ok\n")
        (worker,) = process.children()
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not worker.is_running()
    assert len(Path("out/results.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize("seconds", [0.001, 0.5])
def test_stop_after_ends_the_workers(command, seconds):
    run = command(*OWN, "method.then=hang", "seeds=3", "workers=2", f"stop_after={seconds}")
    assert run.status == 1
    assert "3 results are still to do" in run.text
    assert not any("execution.worker" in str(p.cmdline()) for p in psutil.Process().children())


@pytest.mark.parametrize(
    ("quota", "threads", "workers", "expected"),
    [(6, None, 1, 6), (6, None, 4, 1), (128, None, 2, 32), (6, 8, 2, 8)],
)
def test_workers_share_the_jobs_cores(monkeypatch, quota, threads, workers, expected):
    chosen = []
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(execute, "cpu_limit", lambda: quota)
    monkeypatch.setattr(execute, "threadpool_limits", chosen.append)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", chosen.append)
    execute.prepare_process([], threads, workers)
    assert chosen == [expected, expected]
    assert os.environ["OMP_NUM_THREADS"] == str(expected)


def test_a_sweep_has_one_report_and_one_status(command):
    run = command(*OWN, "method.then=null,raise", "seed=0,1", "--multirun")
    assert run.status == 1
    assert sorted(row["status"] for row in run.rows) == ["failed", "failed", "ok", "ok"]
    assert len(list(run.folder.glob("jobs/*/results.csv"))) == 4


def test_the_joblib_launcher(command):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    run = command("datasets=[karate]", "methods=[louvain]", *launcher, "--multirun")
    assert run.status == 0
    assert [row["num_clusters"] for row in run.rows] == ["4"]


def test_under_torchrun_the_first_rank_alone_writes(tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    launch += ["--local-addr=127.0.0.1", "-m", "neuromap_pyg.experiments"]
    graph = ["dataset=planted", "dataset.num_nodes=400", "dataset.num_edges=4000"]
    graph += ["dataset.num_clusters=4", "dataset.num_features=8", "dataset.mixing=0.1"]
    arguments = [*graph, "method=neuromap_known_k", "device=cpu", "pictures=false"]
    subprocess.run([*launch, *arguments], cwd=tmp_path, check=True, timeout=300)
    (folder,) = tmp_path.glob("outputs/*/*")
    (record,) = (json.loads(path.read_text()) for path in folder.glob("cells/*.json"))
    assert record["environment"]["processes"] == 2
    assert record["rows"][0]["ami"] > 0.9


def test_without_infomap_the_others_run(command, monkeypatch):
    monkeypatch.setattr(execute, "find_spec", lambda name: None)
    run = command("dataset=karate", "methods=[infomap,map_equation_search]")
    assert run.status == 0
    assert "pip install infomap" in run.text
    assert [row["status"] for row in run.rows] == ["skipped", "ok"]
    assert command("dataset=karate", "method=infomap", output="alone").status == 1


def test_a_refusal_says_how_to_type_its_keyword(command):
    Path("paid.csv").write_text("from,to,amount\na,b,3\nb,c,4\n")
    arguments = ["dataset.path=paid.csv", "method=louvain"]
    assert "dataset.KEYWORD=VALUE" in command(*arguments).text
    assert command(*arguments, "dataset.weight='amount'").status == 0


def test_a_file_to_its_answer(command):
    path = Path("=<i>Zoë's (1), $x$.csv")
    path.write_text(TRIANGLES, encoding="utf-8")
    arguments = [
        f"dataset.path={path}",
        "dataset.header=true",
        "methods=[map_equation_search,ncut]",
    ]
    run = command(*arguments, "pictures=true")
    assert run.status == 0
    assert "6 nodes" in run.text
    assert "method.num_clusters=K" in run.text
    with (run.folder / "communities.csv").open(encoding="utf-8-sig") as file:
        cluster = {row[0]: row[1] for row in list(csv.reader(file))[1:]}
    assert cluster["007"] == cluster["NA"] == cluster["Zoë"] != cluster["'=1+1"] == cluster["<b>"]
    assert run.rows[0]["dataset"] == f"'{path}"
    assert "<i>" not in (run.folder / "report.html").read_text(encoding="utf-8")

    before = {file: file.read_bytes() for file in run.folder.glob("communities.[cgt]*")}
    assert len(before) == 4
    command(*arguments)
    assert not (run.folder / "communities-2.csv").exists()
    path.write_text(TRIANGLES + "x,new\n", encoding="utf-8")
    assert "communities-2.csv" in command(*arguments).text
    assert "new" in (run.folder / "communities-2.csv").read_text(encoding="utf-8")
    assert all(file.read_bytes() == content for file, content in before.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset=corra", "choose from blogcatalog, citeseer"),
        ("methods=[luvain]", "louvain"),
        ("dataset=file", "dataset.path is required"),
        ("dataset.path=absent.csv", "absent.csv"),
        ("dataset=cora method=louvain", "ind.cora.x"),
        ("dataset=karate method=louvain method.resolutoin=2", "its options are resolution"),
        ("dataset=karate method=pool_none", "needs a set of graphs"),
        ("sedes=3", "no setting 'sedes'"),
        ("seeds=0", "seeds must be a count"),
        ("edges.csv", "KEY=VALUE"),
        ("time_limit=5", "needs a worker"),
        ("output=own.py", "own.py"),
        ("report_only=true", "no results"),
    ],
)
def test_mistakes_get_a_short_message(command, arguments, message):
    run = command(*arguments.split())
    assert run.status == 1
    assert message in run.text
    assert "Traceback" not in run.text
