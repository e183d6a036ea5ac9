"""Seeded k-means in torch, on the device of its points."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._kernels.runtime.arrays import row_blocks, stratified_sample
from neuromap_pyg.clustering.base import check_cluster_count
from neuromap_pyg.clustering.labels import fill_empty_clusters

_MIN_SAMPLE, _SAMPLE_PER_CLUSTER = 30_000, 40
_GPU_CHECK_EVERY, _HALVE_EVERY = 5, 15


class KMeansResult(NamedTuple):
    labels: Tensor  #: int64 [N]; every id in 0..k-1 occurs
    centers: Tensor  #: [k, D]
    inertia: Tensor  #: the sum of squared distances to the nearest centre, a scalar


@torch.no_grad()
def kmeans(
    points: Tensor,
    num_clusters: int,
    *,
    seed: int = 0,
    restarts: int = 10,
    max_iter: int = 100,
    tol: float = 1e-4,
) -> KMeansResult:
    """Minimise Σ_i ‖x_i − c(i)‖² by greedy k-means++ (Arthur, Vassilvitskii, 2007) and Lloyd.

    The restarts run side by side, and the worse half of those still moving is dropped every 15
    steps. Beyond 30,000 points (or 40 per cluster) they run on a sample, and only the best goes
    on to all points, block by block, so the extra memory is O(N).

    Args:
        points: Dense [N, D]. The work is in float32 unless they are float64.
        num_clusters: The number k of clusters.
        seed: Fixes the result on a given device.
        restarts: The one with the lowest inertia is kept.
        max_iter: The most steps of Lloyd's algorithm.
        tol: Stop when the centres' squared shift is below this share of the mean variance.

    Returns:
        The `labels` [N], the `centers` [k, D] and the `inertia`.

    Example:
        >>> import torch
        >>> kmeans(torch.tensor([[0.0], [2.0], [9.0]]), 2).labels.bincount().sort().values
        tensor([1, 2])
    """
    if points.dim() != 2 or points.layout != torch.strided:
        raise ValueError(f"points must be a dense matrix [N, D], not {tuple(points.shape)}")
    k = check_cluster_count(num_clusters, len(points))
    restarts = check_positive(restarts, "restarts")
    generator = torch.Generator().manual_seed(seed)
    size = max(_MIN_SAMPLE, _SAMPLE_PER_CLUSTER * k)
    sample = stratified_sample(points, size, generator)
    sample = sample.to(torch.promote_types(points.dtype, torch.float32))
    # Distances come from inner products, which lose their digits far from the origin.
    origin = sample.mean(0)
    sample = sample - origin
    threshold = tol * sample.square().mean()

    with torch.autocast(points.device.type, enabled=False):
        centers = _seed_centers(sample, k, restarts, generator)
        centers, cost = _lloyd(sample, None, centers, max_iter, threshold)
        centers = centers.index_select(0, cost.argmin().view(1))
        if len(points) > size:
            centers, _ = _lloyd(points, origin, centers, max_iter, threshold)
        labels, distance = _nearest(points, origin, centers)
    inertia = distance.sum()
    if not inertia.isfinite():
        raise ValueError("points must be finite, but hold NaN, infinity or overflowing values")
    centers = centers[0] + origin
    nearest = labels.clone()
    fill_empty_clusters(labels, k, lambda _: -distance)
    moved = labels != nearest
    centers[labels[moved]] = points[moved].to(centers.dtype)
    return KMeansResult(labels, centers, inertia)


def _seed_centers(points: Tensor, k: int, restarts: int, generator: torch.Generator) -> Tensor:
    """Centres [R, k, D]: each is the best of a few points drawn by squared distance."""
    trials = 2 + int(math.log(k))
    draws = torch.rand(k, restarts, trials, generator=generator, dtype=points.dtype)
    draws = draws.to(points.device)
    squares = points.square().sum(1, keepdim=True)
    ones = torch.ones_like(squares)
    # One product of these two gives squared distances.
    left, right = torch.cat([-2 * points, ones, squares], 1), torch.cat([points, squares, ones], 1)
    runs = torch.arange(restarts, device=points.device)
    chosen = [(draws[0, :, 0] * len(points)).long().clamp_(max=len(points) - 1)]
    nearest = (left[chosen[0]] @ right.T).clamp_(min=0)
    for draw in draws[1:]:
        mass = nearest.cumsum(1)
        candidates = torch.searchsorted(mass, draw * mass[:, -1:]).clamp_(max=len(points) - 1)
        distance = (left[candidates] @ right.T).clamp_(max=nearest.unsqueeze(1))
        best = distance.sum(2).argmin(1)
        chosen.append(candidates[runs, best])
        nearest = distance[runs, best].clamp_(min=0)
    return points[torch.stack(chosen, 1)]


def _lloyd(
    points: Tensor, origin: Tensor | None, centers: Tensor, max_iter: int, threshold: Tensor
) -> tuple[Tensor, Tensor]:
    """The settled centres [R, k, D] and their costs [R], up to a constant."""
    cost = centers.new_zeros(len(centers))
    active = torch.arange(len(centers), device=centers.device)
    for step in range(1, max_iter + 1):
        current = centers[active]
        sums, counts = torch.zeros_like(current), current.new_zeros(current.shape[:2])
        total = current.new_zeros(len(current))
        for block in _blocks(points, current):
            block = block if origin is None else block - origin
            scores = _scores(block, current)
            lowest = scores.amin(1, keepdim=True)
            # A product with the indicator beats argmin and a scatter, and is deterministic on a
            # GPU. A point at an exact tie counts for both centres.
            member = scores.eq_(lowest)
            sums += member @ block
            counts += member.sum(2)
            total += lowest.sum((1, 2))
        moved = torch.where(counts.unsqueeze(2) > 0, sums / counts.unsqueeze(2), current)
        centers[active], cost[active] = moved, total
        if points.is_cpu or step % _GPU_CHECK_EVERY == 0:
            active = active[(moved - current).square().sum((1, 2)) > threshold]
            if len(active) == 0:
                break
        if step % _HALVE_EVERY == 0:
            active = active[cost[active].argsort(stable=True)[: (len(active) + 1) // 2]]
    return centers, cost


def _nearest(points: Tensor, origin: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's nearest of `centers` [1, k, D], and the squared distance to it."""
    labels, distance = [], []
    for block in _blocks(points, centers):
        block = block - origin
        lowest, label = _scores(block, centers)[0].min(0)
        labels.append(label)
        distance.append(lowest + block.square().sum(1))
    return torch.cat(labels), torch.cat(distance).clamp_(min=0)


def _blocks(points: Tensor, centers: Tensor) -> tuple[Tensor, ...]:
    return row_blocks(points, max(centers.size(0) * centers.size(1), points.size(1)))


def _scores(block: Tensor, centers: Tensor) -> Tensor:
    """‖c‖² − 2 c·x as [R, k, B]: the squared distance less ‖x‖²."""
    flat = centers.flatten(0, 1)
    scores = torch.addmm(flat.square().sum(1, keepdim=True), flat, block.T, alpha=-2)
    return scores.view(*centers.shape[:2], len(block))
