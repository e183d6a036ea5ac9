"""Kernels without Numba's reference counting, for inner loops that allocate nothing.

Counting is atomic, so threads that pass the same arrays from function to function wait for each
other.
"""

from functools import partial

from neuromap_pyg._kernels.runtime.threads import kernel

bare_kernel = partial(kernel, _nrt=False, fastmath={"contract", "nnan", "ninf", "nsz"})
