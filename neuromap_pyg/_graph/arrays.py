"""Users' values from NumPy, SciPy and pandas, as tensors."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

_EXACT_IN_FLOAT32 = 1 << 24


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
        is_whole = array.dtype.kind in "biu"
        is_narrow = _fits_float32(array) if is_whole else array.dtype in (np.float16, np.float32)
        array = np.require(array, "float32" if is_narrow else "float64", ["C", "W"])
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    return torch.from_numpy(array).to(device)


def as_floats(values: Tensor) -> Tensor:
    """Dense `values` in float32, or in float64 where that would lose digits."""
    if values.is_floating_point():
        return values.to(torch.promote_types(values.dtype, torch.float32))
    return values.float() if _fits_float32(values) else values.double()


def _fits_float32(whole_numbers: Tensor | np.ndarray) -> bool:
    """Whether float32 tells them apart, as it does not Unix times."""
    if 0 in whole_numbers.shape:
        return True
    return max(int(whole_numbers.max()), -int(whole_numbers.min())) <= _EXACT_IN_FLOAT32
