"""`known` and `previous` as files keyed by node name."""

import csv
from pathlib import Path

import networkx
import pytest

pytestmark = [
    pytest.mark.usefixtures("no_charts"),
    pytest.mark.filterwarnings("default::UserWarning"),
]


def write_graph(name, graph):
    Path(name).write_text("source,target\n" + "".join(f"n{u},n{v}\n" for u, v in graph.edges))


def answer(run):
    assert run.status == 0, run.text
    with (run.folder / "communities.csv").open(encoding="utf-8-sig") as file:
        return {row["node"]: int(row["cluster"]) for row in csv.DictReader(file)}


@pytest.mark.parametrize("method", ["neuromap", "map_equation_search"])
def test_yesterdays_answer_is_todays_start(command, method):
    graph = networkx.ring_of_cliques(4, 5)
    write_graph("monday.csv", graph)
    Path("known.csv").write_text("node,cluster\nn2,30\nn7,10\nn12,50\nn17,20\n")
    arguments = f"method={method}", "dataset.path=monday.csv", "method.known=known.csv"
    monday = answer(command(*arguments, output="monday"))
    assert monday == {f"n{node}": [30, 10, 50, 20][node // 5] for node in graph}

    graph.remove_nodes_from(range(10, 15))
    graph.add_edges_from([(0, 20), *networkx.complete_graph(range(20, 25)).edges])
    write_graph("tuesday.csv", networkx.Graph(list(graph.edges)[::-1]))
    arguments = "dataset.path=tuesday.csv", "method.previous=monday/communities.csv"
    run = command(f"method={method}", *arguments)
    assert answer(run) == {f"n{node}": monday.get(f"n{node}", 51) for node in graph}
    assert "born: 51; split: none; merged: none; vanished: 50" in " ".join(run.text.split())


def test_named_classes_are_numbered_and_other_methods_are_skipped(command):
    write_graph("edges.csv", networkx.ring_of_cliques(2, 5))
    Path("known.tsv").write_text("n2\tred\nn7\tblue\n")
    run = command("dataset.path=edges.csv", "methods=[neuromap,leiden]", "method.known=known.tsv")
    assert answer(run) == {f"n{node}": 1 - node // 5 for node in range(10)}
    text = " ".join(run.text.split())
    assert "blue is 0, red is 1" in text
    assert "it takes no known labels" in text


def test_a_word_has_one_id_in_both_files(command):
    write_graph("edges.csv", networkx.ring_of_cliques(3, 5))
    rows = [f"n{node},{['blue', 'green', 'red'][node // 5]}\n" for node in range(15)]
    Path("previous.csv").write_text("node,cluster\n" + "".join(rows))
    Path("known.csv").write_text("node,cluster\nn12,red\n")
    files = "method.known=known.csv", "method.previous=previous.csv"
    run = command("dataset.path=edges.csv", "method=neuromap", *files)
    assert answer(run) == {f"n{node}": node // 5 for node in range(15)}


def test_two_kinds_of_node_that_share_ids_keep_their_clusters(command):
    pairs = [(user, item) for user in range(12) for item in range(12) if user // 4 == item // 4]
    Path("buys.csv").write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i in pairs))
    Path("known.csv").write_text("node,cluster\nuser 0,8\nitem 4,3\nitem 8,5\n")
    arguments = "method=neuromap", "dataset.path=buys.csv", "dataset.bipartite=true"
    first = answer(command(*arguments, "method.known=known.csv", output="first"))
    kinds = "user", "item"
    assert first == {f"{kind} {id}": [8, 3, 5][id // 4] for kind in kinds for id in range(12)}
    assert answer(command(*arguments, "method.previous=first/communities.csv")) == first


def test_an_edited_file_is_fitted_again_and_unnamed_nodes_go_by_number(command):
    for id in 4, 6:
        Path("known.csv").write_text(f"node,cluster\n0,{id}\n33,9\n")
        arguments = "dataset=karate", "method=neuromap", "method.num_clusters=2", "export=true"
        run = command(*arguments, "method.known=known.csv")
        assert run.status == 0
    tables = [path.read_text("utf-8-sig") for path in run.folder.glob("communities*.csv")]
    assert {table.splitlines()[2].split(",")[1] for table in tables} == {"4", "6"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node,cluster\nn1,0\nm2,1\n", "'m2' is no node of the graph"),
        ("node,cluster\nn1,0\nn1,1\n", "'n1' has a row already"),
        ("node,cluster\nx,0\ny,1\n", "no row names a node"),
        (None, "known.csv"),
    ],
)
def test_a_bad_file_is_refused(command, text, cause):
    write_graph("edges.csv", networkx.ring_of_cliques(2, 5))
    if text is not None:
        Path("known.csv").write_text(text)
    run = command("dataset.path=edges.csv", "method=neuromap", "method.known=known.csv")
    assert run.status == 1
    assert cause in " ".join(run.text.split())
