"""How Numba kernels take link weights: an array of length 1 holds for every link.

An unweighted graph thus stores no value per link, and needs no second compilation of a kernel.
"""

import numpy as np
from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array, kernel

_ONE = np.ones(1, np.float32)


def kernel_weights(weight: Tensor | None, dtype: type | None = None) -> np.ndarray:
    """A `Csr`'s weights for a kernel: in `dtype`, or else as they are stored."""
    values = _ONE if weight is None else array(weight)
    return values.astype(dtype or values.dtype, copy=False)


@kernel(inline="always")
def weight_at(weight: np.ndarray, entry: int) -> float:
    return weight[np.uint64(entry) * np.uint64(len(weight) > 1)]
