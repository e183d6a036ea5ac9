"""What every file format is read into, and how node names become numbers."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.threads import run_ranges

#: Names of a column or attribute of weights, the likeliest first.
WEIGHT_NAMES = ["weight", ".*weights?.*", "value|strength|count|frequency|freq|w|wt"]
#: The column or attribute of weights as the user gives it.
Weight = str | int | bool | None
# A header's node count is believed up to this, plus ten nodes for each link in the file.
_FREE_NODES = 1_000_000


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

    def name_by(self, attribute: str) -> None:
        """Name the nodes by an attribute, if that tells them all apart."""
        values = self.attributes.get(attribute)
        if values and all(values) and len(set(values)) == len(values):
            self.ids, self.names = self.names, values
        elif values:
            self.notes.append(f"nodes go by id, since their {attribute}s are not all different")


def match_key(name: str) -> str:
    """Equal for names that look the same, whatever their spaces or the encoding of accents."""
    return unicodedata.normalize("NFC", name.strip().replace("\xa0", " "))


def number_ends(sides: list[Any]) -> tuple[list[str], np.ndarray]:
    """The names in a column of sources and one of targets, and the links as positions among them.

    Whole numbers come in ascending order, other names in order of appearance.
    """
    import pandas as pd

    integers = sides[0].dtype == np.int64
    highest = max(side.max() for side in sides) if integers else None
    if highest is not None and highest < 8 * len(sides[0]):  # small ids need no hashing
        codes = [side.to_numpy() for side in sides]
        used = np.zeros(highest + 1, bool)
        used[codes[0]] = used[codes[1]] = True
        names, places = list(map(repr, np.flatnonzero(used).tolist())), [used.cumsum() - 1] * 2
    else:
        found = run_ranges(lambda side, _: sides[side].factorize(), [0, 1, 2])
        codes, distinct = map(list, zip(*found, strict=True))
        cells = distinct[0].append(distinct[1])
        if integers:
            place, ids = pd.factorize(cells, sort=True)
            names = list(map(repr, ids.tolist()))
        else:
            first_rows = [_first_rows(side) for side in codes]
            order = np.concatenate(first_rows).argsort(kind="stable")
            names, place = number_names(cells[order])
            place = place[order.argsort()]
        places = np.split(place, [len(distinct[0])])
    return names, np.stack(run_ranges(lambda side, _: places[side].take(codes[side]), [0, 1, 2]))


def _first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each code first appears. They count up, so that is where their maximum grows."""
    return np.maximum.accumulate(codes).searchsorted(np.arange(codes.max() + 1))


def declared_ids(count: int, used: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """1 to `count`; or only the ids in use, where a tiny file would otherwise fill the memory."""
    if 0 < count <= _FREE_NODES + 5 * used.size:
        return np.arange(1, count + 1), []
    ids = np.unique(used)
    return ids, [f"left out {count - len(ids):,} nodes without links"] if count else []


def positions(ids: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Where `ends` stand among the ascending `ids`."""
    if len(ids) and ids[-1] - ids[0] + 1 == len(ids):
        return ends - ids[0]
    return np.searchsorted(ids, ends)


def number_names(cells: Any) -> tuple[list[str], np.ndarray]:
    """The distinct names of `cells` [M], and each cell's position among them."""
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    written = distinct.tolist()
    names = list(map(str.strip, written))
    joined = "".join(names)
    if not joined.isascii() or names != written:
        merged = pd.factorize(np.array(list(map(match_key, names)), object))[0]
        names = [names[index] for index in np.unique(merged, return_index=True)[1]]
        codes = merged[codes]
    if joined.isdecimal():
        keys = [(len(name.lstrip("0")), name.lstrip("0"), name) for name in names]
        order = sorted(range(len(names)), key=keys.__getitem__)
        names, codes = [names[index] for index in order], np.argsort(order)[codes]
    return names, codes


def mirrored(
    ends: np.ndarray, weight: np.ndarray | None, both_ways: np.ndarray | bool = True
) -> tuple[np.ndarray, np.ndarray | None]:
    """The links, followed by the reverse of those in `both_ways`. A self-loop stays one link."""
    chosen = (ends[0] != ends[1]) & both_ways
    kept = ends if chosen.all() else ends.compress(chosen, axis=1)
    ends = np.concatenate([ends, kept[::-1]], axis=1)
    return ends, None if weight is None else np.concatenate([weight, weight[chosen]])


def is_symmetric(ends: np.ndarray, weight: np.ndarray | None) -> bool:
    """Whether the links, reversed, are the same links with the same weights."""
    from pandas.util import hash_array

    source, target = ends
    if source.sum() != target.sum():
        return False
    salt = 0 if weight is None else hash_array(weight).view(np.int64)
    forward, backward = (source << 32 | target) + salt, (target << 32 | source) + salt
    return np.array_equal(np.sort(forward), np.sort(backward))


def has_mutual_links(ends: np.ndarray) -> bool:
    """Whether some link is also listed the other way."""
    source, target = ends
    keys = np.minimum(source, target) << 32 | np.maximum(source, target) << 1 | (source > target)
    keys.sort()
    return bool(((keys[1:] ^ keys[:-1]) == 1).any())
