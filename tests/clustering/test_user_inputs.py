import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import LocalDegreeProfile

from neuromap_pyg.clustering import NMFR, MapEquationSearch, Ncut, Neuromap
from neuromap_pyg.datasets import lfr_graph, planted_graph
from neuromap_pyg.metrics import ami


@pytest.mark.parametrize("method", [Ncut, NMFR])
def test_default_dtype_and_autocast_change_nothing(method):
    data = planted_graph(120, 700, 3, 4)
    expected = method(3, device="cpu").fit_predict(data)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            assert torch.equal(method(3, device="cpu").fit_predict(data), expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_the_node_count_is_pygs():
    edge_index = torch.tensor([[0, 1], [1, 0]])
    assert len(MapEquationSearch().fit_predict(Data(edge_index=edge_index))) == 2
    data = Data(edge_index=edge_index, node_age=torch.zeros(5))
    assert len(MapEquationSearch().fit_predict(data)) == 5


def test_a_networkx_self_loop_counts_once():
    graph = pytest.importorskip("networkx").Graph([(0, 1), (1, 1)])
    expected = MapEquationSearch().fit(torch.tensor([[0.0, 1], [1, 1]])).codelength_
    assert MapEquationSearch().fit(graph).codelength_ == pytest.approx(expected)


def test_degree_features_do_not_hide_well_mixed_communities():
    data = LocalDegreeProfile()(lfr_graph(1000, 14, 50, 0.6))
    assert ami(data.y, Neuromap().fit_predict(data)) > 0.9
