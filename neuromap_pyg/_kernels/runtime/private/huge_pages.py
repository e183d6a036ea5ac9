"""Large CPU tensors in NumPy's memory, for which NumPy asks Linux for huge pages.

They spare most page faults and a gather's TLB misses. Without them the loss and its gradient take
1.8 to 2.5 times as long from 10 MB of assignments on.
"""

import numpy as np
import torch
from torch import Tensor


def new_matrix(like: Tensor, num_rows: int, num_cols: int) -> Tensor:
    """An uninitialised matrix with the dtype and device of `like`."""
    num_bytes = num_rows * num_cols * like.element_size()
    if not like.is_cpu or num_bytes < 1 << 22:  # NumPy's own threshold
        return like.new_empty(num_rows, num_cols)
    memory = np.empty(num_bytes + 64, np.uint8)
    aligned = memory[-memory.ctypes.data % 64 :][:num_bytes]
    return torch.frombuffer(aligned.data, dtype=like.dtype).view(num_rows, num_cols).detach()
