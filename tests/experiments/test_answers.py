"""What a method is given, and what is made of its answer."""

from pathlib import Path

import networkx
import pytest
import torch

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
