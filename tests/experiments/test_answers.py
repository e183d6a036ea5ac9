"""What a method is given, and what is made of its answer."""

from pathlib import Path

import networkx
import pytest
import torch

from tests.datasets.test_public import write_arxiv

pytestmark = pytest.mark.usefixtures("no_charts")
SPY = """
import networkx, torch
from torch_geometric.utils import from_networkx


def weighted_karate():
    return from_networkx(networkx.karate_club_graph())


class Spy:
    def fit_predict(self, data):
        torch.save((data.edge_index, data.edge_weight), "seen.pt")
        return torch.arange(data.num_nodes) % 2
"""


@pytest.mark.parametrize("transform", [[], ["transform=similarity"]])
def test_a_method_sees_a_data_sets_weights_and_similarity_cuts_no_link(command, transform):
    Path("spy.py").write_text(SPY)
    run = command("dataset._target_=spy.weighted_karate", "method._target_=spy.Spy", *transform)
    assert ", weighted" in run.text
    edge_index, weights = torch.load("seen.pt")
    graph, pairs = networkx.karate_club_graph(), edge_index.T.tolist()
    expected = [
        graph[u][v]["weight"] * (1 + jaccard if transform else 1)
        for u, v, jaccard in networkx.jaccard_coefficient(graph, pairs)
    ]
    assert weights.tolist() == pytest.approx(expected)


def infomaps_codelength(network, partition):
    infomap = pytest.importorskip("infomap")
    options = infomap.Options(no_infomap=True, cluster_data=str(partition))
    return infomap.run(network, options=options).codelength


def test_a_hierarchy_is_written_and_scored_whole(command):
    networkx.write_edgelist(networkx.ring_of_cliques(64, 4), "ring.txt", data=False)
    run = command("dataset.path=ring.txt", "method=map_equation_search", "method.hierarchy=true")
    (row,) = run.rows
    tree = run.folder / "communities.tree"
    paths = [line.split()[0] for line in tree.read_text().splitlines() if line[0] != "#"]
    assert {path.count(":") for path in paths} == {int(row["num_levels"])} != {1}
    assert float(row["codelength"]) == pytest.approx(infomaps_codelength("ring.txt", tree))
    flat = infomaps_codelength("ring.txt", run.folder / "communities.clu")
    assert float(row["codelength"]) < flat - 0.1


def test_infomap_matches_a_pajek_files_answer_to_its_nodes(command):
    """The labels are numbers too, but other ones than the ids."""
    graph = networkx.ring_of_cliques(4, 5)
    lines = ["*Vertices 20", *(f'{node + 1} "{node * 7 % 20 + 1}"' for node in range(20))]
    lines += ["*Edges", *(f"{u + 1} {v + 1}" for u, v in graph.edges)]
    Path("ring.net").write_text("\n".join(lines) + "\n")
    run = command("dataset.path=ring.net", "method=map_equation_search")
    for answer in ("communities.clu", "communities.tree"):
        bits = infomaps_codelength("ring.net", run.folder / answer)
        assert float(run.rows[0]["codelength"]) == pytest.approx(bits)


@pytest.mark.parametrize(
    ("choice", "direction"),
    [
        (["datasets=[ogbn_arxiv]"], "undirected"),
        (["datasets=[ogbn_arxiv]", "dataset.undirected=false"], "directed"),
        (["dataset=ogbn_arxiv_directed"], "directed"),
    ],
)
def test_arxiv_is_undirected_unless_asked(command, choice, direction):
    write_arxiv(Path("root/ogbn_arxiv_pyg"))
    run = command("experiment=ogb", "data_root=root", "method=louvain", "time_limit=null", *choice)
    assert run.status == 0
    assert f", {direction}," in run.text


def test_nodes_are_classified_on_ogbs_split(command):
    write_arxiv(Path("data/ogb/ogbn_arxiv"), num_edges=400, num_features=16)
    run = command("dataset=ogbn_arxiv", "method=gcn", "method.training.epochs=40")
    assert "10/10/40 for training, validation and test" in run.text
    assert float(run.rows[0]["test_score"]) > 0.7
