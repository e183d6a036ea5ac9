import pytest
import torch

from neuromap_pyg._graph.features import is_constant, to_features


def changed(x, place, value):
    x = x.clone()
    x[place] = value
    return x


SAME = torch.tensor([0.0, 2, 0, -1]).repeat(5000, 1)
CASES = {
    "equal rows": SAME,
    "zeros": torch.zeros(3, 4),
    "one row": SAME[:1],
    "another value in the last row": changed(SAME, (-1, 1), 3),
    "one entry more": changed(SAME, (9, 0), 1),
    "the same values in other columns": changed(SAME, 9, torch.tensor([2.0, 0, 0, -1])),
    "an empty first row": changed(SAME, 0, 0),
    "identity": torch.eye(4),
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_constant_features_have_one_distinct_row(case, sparse):
    x = CASES[case]
    given = to_features(x.to_sparse()) if sparse else x
    assert is_constant(given) == (len(x.unique(dim=0)) == 1)


def test_a_stored_zero_is_a_zero():
    x = torch.sparse_coo_tensor([[0, 1, 1], [0, 0, 2]], [1.0, 1, 0], (2, 3))
    assert is_constant(to_features(x))
