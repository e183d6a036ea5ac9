"""Split labels into their connected parts."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel


@kernel
def pieces(ptr: np.ndarray, col: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The connected parts of each label, numbered in the order of their first nodes."""
    piece = np.full(len(labels), -1)
    stack = np.empty(len(labels), np.int64)
    count = 0
    for first in range(len(labels)):
        if piece[first] >= 0:
            continue
        piece[first] = count
        stack[0], size = first, 1
        while size:
            size -= 1
            i = stack[size]
            for entry in range(ptr[i], ptr[i + 1]):
                j = col[entry]
                if piece[j] < 0 and labels[j] == labels[i]:
                    piece[j] = count
                    stack[size] = j
                    size += 1
        count += 1
    return piece
