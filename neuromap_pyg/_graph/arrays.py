"""Users' values from NumPy, SciPy and pandas, as tensors."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor


def to_tensor(values: Any, name: str, device: torch.device | None = None) -> Tensor:
    """A tensor stays where it is. Other numbers become floats on `device`, sparse if they were."""
    if isinstance(values, Tensor):
        return values
    if scipy.sparse.issparse(values):
        entries = values.tocoo()
        index = torch.from_numpy(np.stack(entries.coords, dtype=np.int64))
        data = to_tensor(entries.data, name)
        matrix = torch.sparse_coo_tensor(index, data, entries.shape, check_invariants=True)
        return matrix.coalesce().to(device)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cSUmM":
            raise TypeError(f"they are of type {array.dtype}")
        is_narrow = array.dtype.kind in "biu" or array.dtype in (np.float16, np.float32)
        array = np.require(array, "float32" if is_narrow else "float64", ["C", "W"])
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    return torch.from_numpy(array).to(device)
