"""Asynchronous label propagation."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel

_u64 = np.uint64
# Sums of the same weights in another order must still tie.
_TIE = 1 - 1e-12


@kernel
def vote(
    ptr: np.ndarray,
    col: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    draws: np.ndarray,
    labels: np.ndarray,
    waiting: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Give each node of `order` a heaviest label among its neighbours, unless it has one.

    `draws` in [0, 1) break ties. The neighbours of a node that changes become `waiting`.
    `votes` is scratch, and zero. A `weight` of length 1 holds for every link.
    """
    mask = _u64(0 if len(weight) == 1 else 2**63 - 1)
    near = np.empty(len(labels) + 1, np.uint32)
    for visit in range(len(order)):
        i = order[visit]
        first, last = _u64(ptr[i]), _u64(ptr[i + 1])
        count, most = _u64(0), 0.0
        for e in range(first, last):
            if col[e] != i and weight[e & mask] > 0:
                label = labels[col[e]]
                before = votes[label]
                near[count], votes[label] = label, before + weight[e & mask]
                count += _u64(before == 0.0)
                most = votes[label] if votes[label] > most else most
        content = votes[labels[i]] >= most * _TIE
        ties = _u64(0)
        for k in range(count):
            label = near[k]
            near[ties] = label
            ties += _u64(votes[label] >= most * _TIE)
            votes[label] = 0.0
        if not content:
            labels[i] = near[_u64(draws[visit] * ties)]
            for e in range(first, last):
                waiting[col[e]] = True
        waiting[i] = False
