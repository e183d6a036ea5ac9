"""Labels in the forms that users have, as cluster ids."""

from typing import Any

import numpy as np
from torch import Tensor


def cluster_ids(labels: Any) -> np.ndarray:
    """Labels as int64 ids 0..k−1 without gaps, and −1 for unlabelled nodes."""
    values = np.asarray(labels.detach().cpu() if isinstance(labels, Tensor) else labels)
    if values.ndim == 2 and values.shape[1] == 1:  # as OGB stores classes
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"labels must have shape [N], not {values.shape}; of soft assignments, take the argmax"
        )
    if values.dtype.kind not in "iufb":
        return np.unique(values, return_inverse=True)[1]
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), -1, values)
        if not (np.isfinite(values) & (values == np.floor(values))).all():
            raise ValueError("labels must be whole numbers, but some have a fraction")
    values = values.astype(np.int64, copy=False)
    if values.min(initial=0) < -1:
        raise ValueError(f"labels must be 0 or more, or -1 for none, but hold {values.min()}")
    if values.max(initial=0) > 4 * len(values):
        return np.unique(np.append(values, -1), return_inverse=True)[1][:-1] - 1
    used = np.zeros(values.max(initial=0) + 2, bool)  # the last place stands for −1
    used[values] = True
    ids = used.cumsum() - 1
    ids[-1] = -1
    return ids[values]
