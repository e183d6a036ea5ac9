import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from neuromap_pyg.clustering.kmeans import kmeans


def blobs(size, k, noise, dim=8):
    generator = torch.Generator().manual_seed(size)
    truth = torch.arange(size) % k
    centers = torch.randn(k, dim, generator=generator)
    return centers[truth] + noise * torch.randn(size, dim, generator=generator), truth


def test_is_a_fixed_point_as_good_as_scikit_learns(device):
    points = blobs(600, 9, 0.8)[0].double()
    labels, centers, inertia = (part.cpu() for part in kmeans(points.to(device), 9, tol=0))
    distance = torch.cdist(points, centers).square()
    assert torch.equal(labels, distance.argmin(1))
    assert inertia.item() == pytest.approx(distance.amin(1).sum().item())
    means = torch.stack([points[labels == cluster].mean(0) for cluster in range(9)])
    torch.testing.assert_close(centers, means)
    assert inertia <= 1.01 * KMeans(9, n_init=10, random_state=0).fit(points.numpy()).inertia_


@pytest.mark.parametrize(("size", "offset"), [(300, 0), (300, 1e4), (40_000, 1e4)])
def test_recovers_blobs_far_from_the_origin_and_beyond_the_sample(size, offset, device):
    points, truth = blobs(size, 6, 0.05)
    labels = kmeans((points + offset).to(device), 6).labels
    assert adjusted_rand_score(truth, labels.cpu()) == 1


def test_the_sample_is_fair_to_points_shuffled_with_the_same_seed():
    points, truth = blobs(60_000, 6, 0.05)
    place = torch.randperm(60_000, generator=torch.Generator().manual_seed(0))
    order = truth.argsort()[place.argsort()]
    assert adjusted_rand_score(truth[order], kmeans(points[order], 6, seed=0).labels) == 1


def test_the_seed_fixes_the_result(device):
    points = blobs(200, 3, 5.0)[0].to(device)
    first, again, other = (kmeans(points, 12, seed=seed).labels for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("k", [1, 3, 8])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64])
def test_no_cluster_is_empty_among_equal_points(k, dtype, device):
    points = torch.tensor([[0, 0]] * 5 + [[1, 2]] * 3, dtype=dtype, device=device)
    assert kmeans(points, k).labels.unique().tolist() == list(range(k))


def test_bad_input(device):
    points = torch.ones(4, 2, device=device)
    with pytest.raises(ValueError, match="num_clusters"):
        kmeans(points, 5)
    with pytest.raises(ValueError, match="matrix"):
        kmeans(points[0], 1)
    points[1, 1] = torch.nan
    with pytest.raises(ValueError, match="finite"):
        kmeans(points, 2)
