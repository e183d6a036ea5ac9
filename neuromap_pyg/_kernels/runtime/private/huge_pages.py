"""Large CPU tensors in NumPy's memory, for which NumPy asks Linux for huge pages.

They spare most page faults and a gather's TLB misses. Without them the loss and its gradient take
1.8 to 2.5 times as long from 10 MB of assignments on.
"""

import numpy as np
import torch
from torch import Tensor

_PAGE_BYTES = 1 << 21


def new_matrix(like: Tensor, num_rows: int, num_cols: int) -> Tensor:
    """An uninitialised matrix with the dtype and device of `like`."""
    num_bytes = num_rows * num_cols * like.element_size()
    if not like.is_cpu or num_bytes < _PAGE_BYTES:
        return like.new_empty(num_rows, num_cols)
    # Only whole, aligned pages can be huge. The margins reach NumPy's own threshold, too.
    memory = np.empty(num_bytes + -num_bytes % _PAGE_BYTES + _PAGE_BYTES, np.uint8)
    aligned = memory[-memory.ctypes.data % _PAGE_BYTES :][:num_bytes]
    return torch.from_numpy(aligned.reshape(num_rows, -1)).view(like.dtype)
