"""Contraction, and what else is found on a level, against SciPy."""

import random

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.moves.order import at_random, light_first
from neuromap_pyg.functional import compute_flow
from tests.graphs import random_graph


def matrix_of(level):
    start, stop, col, weight = level.links
    entries = np.concatenate([np.arange(a, b, dtype=int) for a, b in zip(start, stop, strict=True)])
    row = np.arange(len(level)).repeat((stop - start).astype(int))
    values = np.broadcast_to(weight, col.shape) if len(weight) == 1 else weight
    return scipy.sparse.csr_array((values[entries], (row, col[entries])), (len(level),) * 2)


@pytest.fixture(params=[(40, 60, True), (9000, 60_000, False), (9000, 60_000, True)], ids=str)
def level(request):
    size, links, weighted = request.param
    graph = random_graph(0, size, links, directed=weighted, weighted=weighted)
    return Level.of_flow(compute_flow(*graph, size))


@pytest.mark.parametrize("share", [0, 0.05, 1])
def test_contraction_sums_the_links_between_modules(level, share):
    labels = compact(
        np.random.default_rng(0).integers(int(share * len(level)) or 1, size=len(level))
    )
    coarse, parent = level.contract(level.partition(labels))
    member = scipy.sparse.csr_array((np.ones(len(level)), (np.arange(len(level)), labels)))
    expected = member.T @ matrix_of(level) @ member
    inside = expected.diagonal() - member.T @ matrix_of(level).diagonal()
    expected -= scipy.sparse.diags_array(expected.diagonal())
    assert np.array_equal(parent, labels)
    assert abs(matrix_of(coarse) - expected).max() < 1e-15
    assert coarse.link_counts.total == expected.count_nonzero()
    leaving = member.T @ level.nodes["exit"] - inside / 2
    np.testing.assert_allclose(coarse.nodes["exit"], leaving, atol=1e-13)


def test_the_links_within_labels_and_their_components(level):
    labels = np.random.default_rng(0).integers(9, size=len(level))
    links = matrix_of(level).tocoo()
    links.data *= labels[links.row] == labels[links.col]
    links.eliminate_zeros()
    kept = level.within(labels)
    assert abs(matrix_of(kept) - links).max() == 0
    assert np.array_equal(kept.components(), connected_components(links)[1])


def test_a_partition_takes_over_unions_in_its_own_rows(level):
    labels = np.arange(len(level)) // 3
    partition = level.partition(labels)
    coarse, parent = level.contract(partition)
    above = partition.contracted(parent, len(coarse))
    above.overwrite(coarse.partition(np.arange(len(coarse)) // 4))
    assert above.cost() == pytest.approx(level.partition(labels // 4).cost(), abs=1e-12)
    assert np.array_equal(np.flatnonzero(above.modules["size"]), above.used())


def test_orders_visit_each_node_once(level):
    for order in at_random, light_first:
        assert sorted(order(level, random.Random(0))) == list(range(len(level)))
    through = (level.nodes["exit"] + level.nodes["enter"])[light_first(level, random.Random(0))]
    assert (np.maximum.accumulate(through) <= 1.25 * abs(through) + 1e-18).all()
