"""Entropy, and the mutual information that two partitions share by chance."""

import math

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel


def entropy_terms(count: np.ndarray, n: int) -> np.ndarray:
    """`−p ln p` for `p = count / n`."""
    return count / n * np.log(n / np.maximum(count, 1))


@kernel
def expected_information(
    sizes_a: np.ndarray, counts_a: np.ndarray, sizes_b: np.ndarray, counts_b: np.ndarray, n: int
) -> float:
    """E[I] in nats, for partitions of n nodes with `counts[i]` clusters of `sizes[i]` nodes.

    The overlap of two clusters is hypergeometric. Its probabilities are built outwards from the
    mode by their ratios until they vanish, which costs a few deviations, not the cluster's size.
    """
    total = 0.0
    for i in range(len(sizes_a)):
        for j in range(len(sizes_b)):
            a, b = float(sizes_a[i]), float(sizes_b[j])
            rest, mean = n - a - b, a * b / n
            mode = float((sizes_a[i] + 1) * (sizes_b[j] + 1) // (n + 2))
            mass, information = 1.0, mode * math.log(max(mode, 1.0) / mean)
            for step in (1.0, -1.0):
                k, weight = mode, 1.0
                while weight > 1e-22:
                    if step > 0:
                        weight *= (a - k) * (b - k) / ((k + 1) * (rest + k + 1))
                    else:
                        weight *= k * (rest + k) / ((a - k + 1) * (b - k + 1))
                    k += step
                    mass += weight
                    information += weight * k * math.log(max(k, 1.0) / mean)
            total += counts_a[i] * counts_b[j] * information / mass
    return total / n
