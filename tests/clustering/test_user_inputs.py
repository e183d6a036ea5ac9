from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCN
from torch_geometric.transforms import LocalDegreeProfile

from neuromap_pyg.clustering import NMFR, MapEquationSearch, Ncut, Neuromap, StructureWarning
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
    with pytest.warns(StructureWarning, match="the features were set aside"):
        assert ami(data.y, Neuromap().fit_predict(data)) > 0.9


def test_fits_of_an_own_module_in_threads_equal_a_lone_fit():
    data, module = planted_graph(120, 700, 3, 8), GCN(8, 16, 2, 3, dropout=0.5)

    def history(_):
        return Neuromap(encoder=module, training={"epochs": 10, "restarts": 2}).fit(data).history_

    expected, state = history(0), torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(history, range(3))) == [expected] * 3
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("factor", [1e-60, 1e60])
def test_weights_of_very_different_sizes_keep_the_features(factor):
    data = planted_graph(300, 2400, 3, 20, mixing=0.1, signal=3)
    data.edge_weight = torch.full((data.num_edges,), factor, dtype=torch.float64)
    data.edge_weight[(data.edge_index < 5).any(0)] *= 1e-50
    model = Neuromap(3).fit(data)
    assert model.used_features_
    assert ami(data.y, model.labels_) > 0.9
    assert torch.equal(model.predict(data), model.labels_)
