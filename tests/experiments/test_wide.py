from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch
from neuromap_pyg.experiments import wide
from neuromap_pyg.experiments.cell import Cell, Component
from neuromap_pyg.experiments.feature_baselines import FeatureKMeans, FeatureLeiden
from neuromap_pyg.experiments.report import comparison, tables
from sklearn.metrics import adjusted_mutual_info_score
from torch_geometric.data import Data

from neuromap_pyg.datasets import planted_graph

pytestmark = pytest.mark.usefixtures("no_charts")

WIDE = ("experiment=wide", "folder=my graphs")
PARITY = "method._target_=own.Parity"


def save(name, num_nodes=60, features=False, **changes):
    """Three planted classes under the ids 0, 2 and 4; the first ten nodes have none."""
    data = planted_graph(num_nodes, 5 * num_nodes, 3, 8, mixing=0.05)
    y = np.where(np.arange(num_nodes) < 10, -1, 2 * data.y.numpy())
    arrays = {"edge_index": data.edge_index.numpy(), "y": y} | changes
    if features:
        x = scipy.sparse.csr_array(np.eye(3)[data.y] + (data.x.numpy()[:, :3] > 1))
        arrays |= {f"x_{key}": getattr(x, key) for key in ("data", "indices", "indptr", "shape")}
    Path("my graphs").mkdir(exist_ok=True)
    np.savez(f"my graphs/{name}.npz", **{k: v for k, v in arrays.items() if v is not None})
    return y


def test_each_setting_runs_its_methods_on_the_graphs_that_allow_it(command):
    pytest.importorskip("infomap")
    save("plain")
    save("rich", features=True)
    save("points", features=True, edge_index=None)
    save("typed", node_type=np.arange(60) % 2)
    run = command(*WIDE)
    assert run.status == 0
    ran = {}
    for row in run.rows:
        if row["stage"] != "gradient":
            ran.setdefault(row["dataset"], []).append(row["method"])
        assert row["given_k"] == str(row["dataset"].endswith("_k"))
        assert row["num_classes"] == "3"
    links = ["neuromap", "leiden", "infomap", "infomap_top_level"]
    links_k = ["neuromap_known_k", "ncut", "kmeans_spectral"]
    assert ran == {
        "plain setting=links": links,
        "plain setting=links_k": links_k,
        "points setting=points": ["neuromap", "leiden", "infomap", "leiden_feature_knn"],
        "points setting=points_k": ["neuromap_known_k", "ncut", "kmeans_features"],
        "typed setting=typed": ["neuromap", "leiden", "infomap"],
        "typed setting=typed_k": ["neuromap_known_k", "ncut"],
        "rich setting=links": links,
        "rich setting=links_k": links_k,
        "rich setting=features": ["neuromap", "leiden", "leiden_feature_knn"],
        "rich setting=features_k": ["neuromap_known_k", "ncut", "kmeans_features", "kmeans_ssgc"],
    }
    again = command("report_only=true")
    files = [(run.folder / name).read_text("utf-8") for name in ("results.md", "report.html")]
    for text in (run.text, again.text, *files):
        assert all(title in text for title in wide.SETTINGS.values())
        assert text.count("Best peer") == len(wide.SETTINGS)


def test_a_method_sees_no_labels_and_is_scored_on_the_labelled_nodes(command):
    y = save("rich", features=True, pos=np.ones((60, 2)))
    run = command(*WIDE, PARITY)
    assert [row["grid_setting"] for row in run.rows] == ["links", "features"]
    seen = list(dict.fromkeys(Path("calls.txt").read_text().splitlines()))
    assert seen == ["0 edge_index num_nodes", "0 edge_index num_nodes x"]
    expected = adjusted_mutual_info_score(y[10:], np.arange(10, 60) % 2)
    assert float(run.rows[0]["ami"]) == pytest.approx(expected)


def test_what_is_left_out_is_said_and_not_tried_again(command):
    save("fine")
    save("large", 90)
    save("many", y=np.arange(60))
    save("points", features=True, edge_index=None)
    save("typed", node_type=np.arange(60) % 2)
    save("unlabelled", y=None)
    arguments = (*WIDE, "methods=[leiden,ncut]", "max_nodes=60", "max_classes=3", "seeds=2")
    arguments += ("settings=[links,links_k]",)
    command(*arguments)
    run = command(*arguments)
    assert run.status == 0
    assert "Resuming: 11 of 11" in run.text
    for text in (run.text, (run.folder / "results.md").read_text("utf-8")):
        assert "left out on large: more nodes than max_nodes=60" in text
        assert "left out on many setting=links_k: more classes than max_classes=3" in text
        assert "left out on points: none of the chosen settings fits it" in text
        assert "left out on typed: none of the chosen settings fits it" in text
        assert "left out on unlabelled: no classes" in text


def test_a_changed_file_runs_again_and_counts_once(command):
    save("kept")
    save("changed")
    command(*WIDE, PARITY)
    save("changed", y=np.arange(60) % 2)
    for run in (command(*WIDE, PARITY), command("report_only=true")):
        assert len(run.rows) == 3
        assert ["changed", "100.0", "100.0"] in [line.split() for line in run.text.splitlines()]
        assert "Mean of 2" in run.text


def test_a_broken_file_fails_alone(command):
    save("fine")
    save("broken", y=np.arange(5))
    run = command(*WIDE, PARITY)
    assert run.status == 1
    assert [row["status"] for row in run.rows] == ["failed", "ok"]
    assert "but the nodes are 0 to 4" in run.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["experiment=wide"], "add folder="),
        (["experiment=wide", "folder=absent"], "holds .npz files"),
        ([*WIDE, "dataset=karate"], "not from dataset="),
        ([*WIDE, "settings=[pixels]"], "settings must list some of"),
        ([*WIDE, "max_nodes=many"], "max_nodes must be"),
        ([*WIDE, "compare.links=[ncut]"], "ncut does not fit compare.links"),
        ([*WIDE, "method=ncut", "settings=[links]"], "no chosen method fits"),
    ],
)
def test_mistakes_get_a_short_message(command, arguments, message):
    save("fine")
    run = command(*arguments)
    assert run.status == 1
    assert message in run.text


def record(graph, method, seed, ami):
    dataset = Component(graph, wide.LOADER, {"setting": "links"}, ["setting"])
    target = f"neuromap_pyg.clustering.{method.title()}"
    cell = Cell(dataset, None, Component(method, target), seed, "cpu", "1")
    rows = [{"ami": ami}, {"ami": 0.0, "stage": "gradient"}]
    outcome = {"status": "timeout"} if ami is None else {"status": "ok", "rows": rows}
    return {"key": cell.key, "cell": asdict(cell), "started": "", **outcome}


def test_the_comparison_gives_means_the_best_peer_and_the_losses():
    by_graph = {
        "close": {"leiden": [0.54], "infomap": [0.2], "neuromap": [0.4, 0.6]},
        "lost": {"leiden": [0.1], "infomap": [0.4], "neuromap": [0.3]},
        "partial": {"leiden": [0.8], "infomap": [None], "neuromap": [0.9]},
    }
    records = [
        record(graph, method, seed, ami)
        for graph, by_method in by_graph.items()
        for method, by_seed in by_method.items()
        for seed, ami in enumerate(by_seed)
    ]
    compared = comparison.compared_results(records, tables.results_frame(records))
    (table,) = comparison.comparisons(compared)
    assert list(table.frame) == ["Graph", "neuromap", "leiden", "infomap", "Best peer"]
    assert table.frame.to_numpy().tolist() == [
        ["close", "50.0", "54.0", "20.0", "54.0"],
        ["lost", "30.0", "10.0", "40.0", "40.0"],
        ["partial", "90.0", "80.0", "–", "80.0"],
        ["Mean of 2", "40.0", "32.0", "30.0", "47.0"],
    ]
    assert "leave out partial" in table.note
    assert "its best peer on 1 of 3 graphs: lost (10.0 behind infomap)." in table.note


@pytest.mark.parametrize("method", [FeatureKMeans(3), FeatureLeiden()])
@pytest.mark.parametrize("width", [12, 90])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_feature_baselines_find_classes_that_only_the_features_show(method, width, sparse):
    y = torch.arange(60) % 3
    is_typical = y[:, None] == torch.arange(width) % 3
    x = is_typical * (1 + torch.rand(60, width, generator=torch.Generator().manual_seed(0)))
    ring = torch.stack([torch.arange(60), torch.arange(60).roll(1)])
    labels = method.fit_predict(Data(x=x.to_sparse() if sparse else x, edge_index=ring))
    assert adjusted_mutual_info_score(y, labels) == pytest.approx(1)
