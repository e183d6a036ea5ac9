"""The similarity formulas, in operators alone: they run on tensors and in Numba."""

from typing import Any

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import backend_for
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_evenly

SUM, JACCARD, OVERLAP, SORENSEN, COSINE = range(5)


def pair_score(formula: int, shared: Any, first: Any, second: Any) -> Any:
    """From what two neighbourhoods share, and their sizes. A zero denominator gives 0."""
    if formula == SUM:
        return shared
    if formula == JACCARD:
        whole = first + second - shared
    elif formula == OVERLAP:
        whole = first * (first <= second) + second * (second < first)
    elif formula == SORENSEN:
        whole = (first + second) / 2
    else:
        whole = (first * second) ** 0.5
    return shared / (whole + (whole == 0))


scalar_score = kernel(pair_score)


def score_all(formula: int, shared: Tensor, size: Tensor, pairs: Tensor) -> Tensor:
    """The score of each column of `pairs`. `shared` may be overwritten."""
    if backend_for(shared) != "numba":
        return pair_score(formula, shared, size[pairs[0]], size[pairs[1]])
    arrays = map(array, (shared, size, pairs))
    run_ranges(_score_pairs, split_evenly(pairs.size(1), 2), formula, *arrays)
    return shared


@kernel
def _score_pairs(
    start: int, stop: int, formula: int, shared: np.ndarray, size: np.ndarray, pairs: np.ndarray
) -> None:
    for pair in range(np.uint64(start), np.uint64(stop)):
        first, second = size[np.uint64(pairs[0, pair])], size[np.uint64(pairs[1, pair])]
        shared[pair] = scalar_score(formula, shared[pair], first, second)
