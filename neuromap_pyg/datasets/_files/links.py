"""What every file format is read into, and how node names become numbers."""

import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg._kernels.runtime.threads import run_ranges
from neuromap_pyg.datasets._files.text import GraphFileError

# A header's node count is believed up to this, plus ten nodes for each link in the file.
_FREE_NODES = 1_000_000
_AS_FLOAT = re.compile(r"(?m)^-?(?:\d{1,30}[.,]0*|\d(?:[.,]\d{1,30})?[eE]\+?\d\d?)$")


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
    pajek_ids: np.ndarray | None = None  #: what Infomap knows the nodes by
    sides: np.ndarray | None = None  #: of two kinds of node, each node's: 0 or 1
    # Of a file that holds its nodes' values as arrays:
    x: Any = None  #: float32 [N, F], dense or SciPy's CSR
    y: np.ndarray | None = None  #: −1 if unknown
    node_type: np.ndarray | None = None
    are_points: bool = False  #: whether the file says nothing of links

    def name_by(self, attribute: str) -> None:
        """Name the nodes by an attribute, if that tells them all apart."""
        values = self.attributes.get(attribute)
        if values and all(values) and len(set(values)) == len(values):
            self.ids, self.names = self.names, values
        elif values:
            self.notes.append(f"nodes go by id, since their {attribute}s are not all different")

    def merge_spellings(self, path: Path, numeric_ids: bool | None) -> None:
        """Make one node of 2 and 2.0 if `numeric_ids`, and two if not; or else refuse."""
        if numeric_ids is False or not _AS_FLOAT.search("\n".join(self.names)):
            return
        names, place = number_names(np.array(list(map(as_whole_number, self.names)), object))
        if numeric_ids:
            self.names, self.ends = names, place[self.ends]
        elif len(names) < len(self.names):
            first, second = np.flatnonzero(place == np.bincount(place).argmax())[:2]
            raise GraphFileError(
                f"{path}: {self.names[first]} and {self.names[second]} may be one node or two; "
                "pass numeric_ids=True for one, or numeric_ids=False for two"
            )

    def used_by_side(self) -> np.ndarray:
        """Whether each node is a source, and whether it is a target [2, N]."""
        used = np.zeros((2, len(self.names)), bool)
        used[0, self.ends[0]] = used[1, self.ends[1]] = True
        return used

    def split_sides(self, titles: list[str], always: bool = False) -> None:
        """Make sources and targets two kinds. If they share names, a side's title goes first."""
        import pandas as pd

        sources, targets = self.used_by_side()
        self.sides = targets.astype(np.int64)
        if always or (sources & targets).any():
            codes, nodes = pd.factorize((2 * self.ends.T + [0, 1]).ravel())
            self.names = [f"{titles[node % 2]} {self.names[node // 2]}" for node in nodes.tolist()]
            self.ends, self.sides = np.ascontiguousarray(codes.reshape(-1, 2).T), nodes % 2


def as_whole_number(name: str) -> str:
    """2 for 2.0, and 100000 for 1e+05, as pandas and R may write ids. Other names stay."""
    if not _AS_FLOAT.fullmatch(name):
        return name
    number = Decimal(name.replace(",", "."))
    return str(int(number)) if number == int(number) else name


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


def is_believable(num_nodes: int, num_values: int) -> bool:
    """Whether a file with so many values may declare so many nodes."""
    return num_nodes <= _FREE_NODES + 5 * num_values


def declared_ids(count: int, used: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """1 to `count`; or only the ids in use, where a tiny file would otherwise fill the memory."""
    if count > 0 and is_believable(count, used.size):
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
