"""What every file format is read into, and how node names become numbers."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuromap_pyg.datasets.text_table import Table


@dataclass
class Links:
    """The links of a file, one per row, as it lists them."""

    names: list[str]
    ends: np.ndarray  #: int64 [2, rows], positions in `names`
    weight: np.ndarray | None
    directed: bool | None  #: what the file says of itself
    format: str
    notes: list[str] = field(default_factory=list)
    attributes: dict[str, list[str]] = field(default_factory=dict)  #: of nodes; "" if missing
    ids: list[str] | None = None  #: the file's own ids, where the names are something else


def match_key(name: str) -> str:
    """Equal for names that differ only in surrounding spaces or in how accents are stored."""
    return unicodedata.normalize("NFC", name.strip())


def number_integers(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids, ascending, and `ends` as positions among them."""
    import pandas as pd

    if ends.min(initial=0) < 0 or ends.max(initial=0) > 4 * ends.size:
        codes, ids = pd.factorize(ends.ravel(), sort=True)
        return ids, codes.reshape(ends.shape)
    used = np.zeros(ends.max(initial=0) + 1, bool)
    used[ends] = True
    ids = np.flatnonzero(used)
    if len(ids) and ids[-1] - ids[0] + 1 == len(ids):
        return ids, ends - ids[0] if ids[0] else ends
    return ids, (used.cumsum() - 1).take(ends)


def number_names(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct names of `cells`, and each cell's position among them.

    Whole numbers come in ascending order, other names in order of appearance.
    """
    import pandas as pd

    codes, distinct = pd.factorize(cells.ravel())
    names = [name.strip() for name in distinct.tolist()]
    joined = "".join(names)
    if not joined.isascii() or len(joined) != sum(map(len, distinct)):
        merged = pd.factorize(np.array(list(map(match_key, names)), object))[0]
        names = [names[index] for index in np.unique(merged, return_index=True)[1]]
        codes = merged[codes]
    if joined.isdecimal():
        keys = [(len(name.lstrip("0")), name.lstrip("0"), name) for name in names]
        order = sorted(range(len(names)), key=keys.__getitem__)
        names, codes = [names[index] for index in order], np.argsort(order)[codes]
    return names, codes.reshape(cells.shape)


def read_weights(table: Table, frame: Any, column: int) -> np.ndarray:
    weight = table.numbers(frame, column, "weight")
    if weight.min(initial=0) < 0:
        raise table.error(
            (weight < 0).argmax(),
            "the weight is negative, but a weight is a strength; pass weight=False to ignore them",
        )
    return weight


def mirrored(
    ends: np.ndarray, weight: np.ndarray | None, both_ways: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """The links, followed by the reverse of those in `both_ways`. A self-loop stays one link."""
    chosen: Any = (ends[0] != ends[1]) & both_ways
    chosen = slice(None) if chosen.all() else np.flatnonzero(chosen)
    result = np.empty((2, ends.shape[1] + len(ends[0, chosen])), np.int64)
    for side in (0, 1):
        np.concatenate([ends[side], ends[1 - side][chosen]], out=result[side])
    return result, None if weight is None else np.concatenate([weight, weight[chosen]])


def reciprocity(ends: np.ndarray, weight: np.ndarray | None) -> tuple[bool, bool]:
    """Whether some link is also listed the other way, and whether all are, with equal weights."""
    from pandas.util import hash_array

    source, target = ends
    backward = source > target
    num_backward, num_forward = np.count_nonzero(backward), np.count_nonzero(source < target)
    if not (num_backward and num_forward):
        return False, False
    keys = np.minimum(source, target)
    keys <<= 31
    keys |= np.maximum(source, target)
    balanced = num_backward == num_forward
    if balanced and weight is not None:
        # A 64-bit checksum of (pair, weight) spares sorting the weights along with the keys.
        sums = hash_array(hash_array(keys) + weight.view(np.uint64))
        balanced = sums.sum(where=backward) == sums.sum(where=source < target)
    keys <<= 1
    keys |= backward
    keys.sort()
    some = bool(((keys[1:] ^ keys[:-1]) == 1).any())
    if not (some and balanced):
        return some, False
    keys = keys[keys >> 32 != (keys >> 1) & (2**31 - 1)] if 2 * num_forward < len(keys) else keys
    if ((keys[::2] ^ keys[1::2]) == 1).all():
        return True, True
    is_backward = (keys & 1).astype(bool)  # with repeats, mirrors are not next to each other
    return True, np.array_equal(keys[~is_backward] + 1, keys[is_backward])
