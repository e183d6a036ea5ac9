import pytest
import torch

from neuromap_pyg.datasets import planted_graph


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("num_nodes", "num_edges"), [(3000, 30_000), (60, 200), (5, 0)])
def test_it_is_simple_with_exact_counts(device, num_nodes, num_edges, directed):
    data = planted_graph(num_nodes, num_edges, 4, mixing=0.25, directed=directed, device=device)
    source, target = data.edge_index
    keys = source * num_nodes + target
    assert keys.device.type == device.type
    assert len(keys) == num_edges * (2 - directed)
    assert (keys.diff() > 0).all()
    assert (source != target).all()
    assert directed or torch.equal(keys, (target * num_nodes + source).sort().values)
    assert (data.y[source] != data.y[target]).sum() == len(keys) // 4
    assert data.y.unique().tolist() == [0, 1, 2, 3]


def test_degrees_are_heavy_tailed_and_features_alone_do_not_solve_it(device):
    data = planted_graph(20_000, 200_000, 47, 100, device=device)
    degree = data.edge_index[0].bincount()
    assert degree.max() > 20 * degree.median()
    assert (data.y.diff() == 0).double().mean() < 0.06
    centers = torch.stack([data.x[data.y == cluster].mean(0) for cluster in range(47)])
    assert 0.3 < (torch.cdist(data.x, centers).argmin(1) == data.y).double().mean() < 0.55


def test_the_seed_decides_the_graph(device):
    first, again, other = (planted_graph(99, 300, 3, 2, seed=s, device=device) for s in (1, 1, 2))
    assert all(torch.equal(first[key], again[key]) for key in ("edge_index", "x", "y"))
    assert not torch.equal(first.edge_index, other.edge_index)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [((10, 40, 2), "inside clusters"), ((100, 10, 1), "between clusters"), ((3, 1, 4), "<=")],
)
def test_impossible_counts_are_refused(counts, cause):
    with pytest.raises(ValueError, match=cause):
        planted_graph(*counts)
