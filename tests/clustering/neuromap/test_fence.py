import torch

from neuromap_pyg.clustering._neuromap.embedding.fence import fit_fence
from tests.clustering.neuromap.graphs import seeded


def noise():
    return torch.randn(1000, 3, generator=seeded())


def test_ordinary_values_pass_unchanged():
    x = noise()
    assert torch.equal(fit_fence(x)(x), x)


def test_a_far_minority_is_pulled_in_and_stays_apart():
    x = noise()
    x[:50, 1] += 1000
    fenced = fit_fence(x)(x)
    assert torch.equal(fenced[50:], x[50:])
    assert 10 * x[50:, 1].max() < fenced[:50, 1].min() <= fenced[:50, 1].max() < 100


def test_a_repeated_wild_value_becomes_the_median():
    x = noise()
    x[:50, 1] = -9999
    fenced = fit_fence(x)(x)
    assert torch.equal(fenced[50:], x[50:])
    assert (fenced[:50, 1] == x[:, 1].median()).all()
