"""What every file format is read into, and how node names become numbers."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.threads import run_ranges
from neuromap_pyg.datasets.text_table import Table

_CHUNK = 1 << 14  # rows whose temporaries stay in the CPU's cache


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
    """Equal for names that look the same, whatever their spaces or the encoding of accents."""
    return unicodedata.normalize("NFC", name.strip().replace("\xa0", " "))


def integer_ends(frame: Any, columns: list[int]) -> np.ndarray | None:
    """Two columns as int64 [2, rows], if they hold nothing else."""
    ends = [frame[column].to_numpy() for column in columns]
    return np.stack(ends) if all(end.dtype == np.int64 for end in ends) else None


def number_integers(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids, ascending, and `ends` as positions among them. `ends` is overwritten."""
    import pandas as pd

    if ends.min(initial=0) < 0 or ends.max(initial=0) > 4 * ends.size:
        codes, ids = pd.factorize(ends.ravel(), sort=True, size_hint=_CHUNK)
        return ids, codes.reshape(ends.shape)
    used = np.zeros(ends.max(initial=0) + 1, bool)
    used[ends] = True
    ids = np.flatnonzero(used)
    if len(ids) and ids[-1] - ids[0] + 1 == len(ids):
        return ids, np.subtract(ends, ids[0], out=ends) if ids[0] else ends
    return ids, renumber(ends, used.cumsum(dtype=np.int32) - 1)


def renumber(ends: np.ndarray, position: np.ndarray) -> np.ndarray:
    """`position[ends]`, in the memory of `ends`: fresh memory would cost more than the look-ups."""
    flat = ends.ravel()

    def look_up(start: int, stop: int) -> None:
        flat[start:stop] = position.take(flat[start:stop])

    run_ranges(look_up, [*range(0, len(flat), 8 * _CHUNK), len(flat)])
    return flat.reshape(ends.shape)


def number_names(cells: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct names of `cells`, and each cell's position among them.

    Whole numbers come in ascending order, other names in order of appearance.
    """
    import pandas as pd

    codes, distinct = pd.factorize(cells.ravel(), size_hint=_CHUNK)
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

    def fill(side: int, _stop: int) -> None:
        np.concatenate([ends[side], ends[1 - side][chosen]], out=result[side])

    run_ranges(fill, [0, 1, 2])
    return result, None if weight is None else np.concatenate([weight, weight[chosen]])


def is_symmetric(ends: np.ndarray, weight: np.ndarray | None) -> bool:
    """Whether the links, reversed, are the same links with the same weights."""
    from pandas.util import hash_array

    if ends[0].sum() != ends[1].sum():
        return False

    # Comparing 64-bit checksums of the two sets spares sorting them.
    def difference(start: int, stop: int) -> int:
        source, target = ends[:, start:stop]
        salt = 0 if weight is None else hash_array(weight[start:stop]).view(np.int64)
        forward, backward = (source << 32 | target) + salt, (target << 32 | source) + salt
        return int(hash_array(forward).sum()) - int(hash_array(backward).sum())

    bounds = [*range(0, ends.shape[1], 4 * _CHUNK), ends.shape[1]]
    return sum(run_ranges(difference, bounds)) % 2**64 == 0


def has_mutual_links(ends: np.ndarray) -> bool:
    """Whether some link is also listed the other way."""
    if (ends[0] <= ends[1]).all() or (ends[0] >= ends[1]).all():
        return False
    keys = np.empty(ends.shape[1], np.int64)
    for start in range(0, len(keys), _CHUNK):
        source, target = ends[:, start : start + _CHUNK]
        pair = np.minimum(source, target) << 31 | np.maximum(source, target)
        keys[start : start + _CHUNK] = pair << 1 | (source > target)
    # Most directed graphs show it in a sample of their pairs.
    for sample in (keys.compress(keys.astype(np.uint8) < 8), keys):
        sample.sort()
        if ((sample[1:] ^ sample[:-1]) == 1).any():
            return True
    return False
