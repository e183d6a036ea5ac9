"""Neuromap at a range of resolutions."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._graph.typed import joined_by_type
from neuromap_pyg.clustering._neuromap.estimator import Neuromap
from neuromap_pyg.metrics import ami

_MARKOV_TIMES = tuple(2 ** (step / 2) for step in range(-2, 7))


class ResolutionSweep(NamedTuple):
    """What `markov_time_sweep` returns, for T times."""

    markov_times: Tensor  #: [T], ascending
    labels: Tensor  #: [T, N]
    num_clusters: Tensor  #: [T]
    codelengths: Tensor  #: [T], all at Markov time 1
    stability: Tensor  #: [T], the mean AMI with the partitions at the neighbouring times


def markov_time_sweep(
    data: GraphLike, markov_times: Iterable[float] | None = None, **arguments: Any
) -> ResolutionSweep:
    """Fit `Neuromap(markov_time=t, **arguments)` at each time.

    A range of times with a steady count and a high stability is a scale that the graph really
    has (`Kheirkhahzadeh et al., 2016 <https://arxiv.org/abs/1511.01540>`__).

    Args:
        data: As for `Neuromap.fit`.
        markov_times: At least two; by default nine from 0.5 to 8.
        **arguments: Any other of `Neuromap`'s.

    Returns:
        A `ResolutionSweep`, which `plot.plot_sweep` draws.

    Example:
        >>> import networkx
        >>> markov_time_sweep(networkx.ring_of_cliques(4, 5), [1, 20]).num_clusters
        tensor([4, 1])
    """
    times = sorted({*map(float, _MARKOV_TIMES if markov_times is None else markov_times)})
    if len(times) < 2:
        raise ValueError(f"a sweep needs at least two different Markov times, not {times}")
    if "markov_time" in arguments:
        raise ValueError("a sweep sets markov_time itself: pass the times as markov_times")
    fits = (Neuromap(markov_time=time, **arguments).fit(data) for time in times)
    results = ((joined_by_type(data, fit.labels_, "labels"), fit.codelength_) for fit in fits)
    partitions, codelengths = zip(*results, strict=True)
    between = [ami(a, b) for a, b in pairwise(partitions)]
    stability = [(a + b) / 2 for a, b in pairwise([between[0], *between, between[-1]])]
    labels = torch.stack(partitions)

    def column(values: Iterable[float]) -> Tensor:
        return torch.tensor(list(values), dtype=torch.float64, device=labels.device)

    counts = labels.amax(1) + 1
    return ResolutionSweep(column(times), labels, counts, column(codelengths), column(stability))
