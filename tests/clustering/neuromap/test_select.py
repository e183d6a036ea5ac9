import pytest

from neuromap_pyg.clustering._neuromap.select import select


@pytest.mark.parametrize(
    ("scores", "tolerance", "place"),
    [
        ([0.5, 0.99, 1.0], 0.02, 1),
        ([0.5, 0.97, 1.0], 0.02, 2),
        ([0.5, 1.0, 1.0], 0.0, 1),
        ([-1.01, -1.0], 0.02, 0),
        ([-1.03, -1.0], 0.02, 1),
    ],
)
def test_the_first_that_ties_with_the_highest_is_kept(scores, tolerance, place):
    assert select(range(len(scores)), scores.__getitem__, tolerance) == place


def test_a_lone_option_is_not_scored():
    assert select(["only"], lambda _: pytest.fail("it was scored")) == "only"
