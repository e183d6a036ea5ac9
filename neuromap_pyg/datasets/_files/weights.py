"""Which column or attribute of the links holds their weights."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import MISSING, Options, is_number, plain
from neuromap_pyg.datasets._files.text import GraphFileError

#: Names of weights, the likeliest first.
WEIGHT_NAMES = ["weight", ".*weights?.*", "value|strength|count|freq(uency)?|wt?|rating|score"]
# Numbers under these names are never weights: times, row numbers and ids.
_NEVER_WEIGHTS = re.compile(
    r"(?i:(unix|start|end|created)?[ _]?(time ?(stamp)?|date(time)?|year|month|day|ts?|at)?"
    r"|key|unnamed.*|.*index.*|(.*[\W_]|su|edge)?id)|.*[a-z]I[dD]"
)
_NEGATIVE = {"-", "-1", "-1.0", "neg", "negative"}
_SIGNS = _NEGATIVE | {"+", "+1", "1", "1.0", "pos", "positive", "0", "0.0", ""}
Key = str | int  #: a column's name, or its position where it has none


def choose_weights(
    path: Path,
    columns: dict[Key, Any],
    ends: np.ndarray,
    options: Options,
    third: Key | None = None,
) -> Key | None:
    """The weights among `columns`, which are `Series`. `third` holds them unless a name says so."""

    def ambiguous(key: Key, doubt: str) -> GraphFileError:
        return GraphFileError(
            f"{path}: the column {key!r} ({', '.join(_sample(columns[key])[:3])}, ...) {doubt}; "
            f"pass weight={key!r} to take it for weights, or weight=False for an unweighted graph"
        )

    weight = options.weight
    if weight is False:
        return None
    if weight is not None and weight is not True:
        key = next((key for key in columns if plain(str(key)) == plain(str(weight))), None)
        if key is None:
            raise GraphFileError(f"{path}: there are no weights {weight!r}, only {list(columns)}")
        return key
    for key, column in columns.items():
        if _holds_signs(column):
            raise GraphFileError(
                f"{path}: the column {key!r} holds signs, but here every link draws its nodes "
                "together; remove the negative links, or pass weight=False to keep them as links"
            )
    for pattern in WEIGHT_NAMES:
        named = [key for key in columns if re.fullmatch(pattern, plain(str(key)))]
        if len(named) > 1:
            raise ambiguous(named[0], f"may hold the weights, and so may {named[1]!r}")
        if named:
            return named[0]

    numeric = [key for key, column in columns.items() if _holds_numbers(column)]
    if isinstance(third, int) and third not in numeric and _sample(columns[third]):
        raise GraphFileError(
            f"{path}: the third column holds text ({_sample(columns[third])[0]!r}), not weights; "
            "pass weight=False to ignore it, or target=2 and weight=False if it holds the targets"
        )
    rivals = [key for key in numeric if not _NEVER_WEIGHTS.fullmatch(str(key))]
    if weight is True:
        if len(rivals) != 1 and third not in rivals:
            raise GraphFileError(
                f"{path}: cannot tell the weights among {list(columns)}; name them"
            )
        return third if third in rivals else rivals[0]
    for key in rivals:
        values = _floats(columns[key])
        if key == third and _are_times(values, ends):
            raise ambiguous(key, "may hold times rather than weights")
        if key != third and values.min() < values.max() and not _are_times(values, ends):
            also = f" (as {[other for other in rivals if other != key]} may)" * (len(rivals) > 1)
            raise ambiguous(key, f"may hold weights{also}, or some other number")
    return third if third in rivals else None


def add_attribute_weights(
    path: Path, links: Links, attributes: list[dict[str, Any]], options: Options
) -> None:
    """Take the weights from each link's attributes. A link that lacks one weighs 1."""
    import pandas as pd

    frame = pd.DataFrame(attributes, dtype=object)
    columns: dict[Key, Any] = {str(key): frame[key].dropna().astype(str) for key in frame}
    if (key := choose_weights(path, columns, links.ends, options)) is None:
        return
    cells = [values.get(str(key), 1) for values in attributes]
    links.weight = pd.to_numeric(pd.Series(map(str, cells)), errors="coerce").to_numpy(float)
    links.notes.append(f"weights from {key!r}")
    if (wrong := ~np.isfinite(links.weight) | (links.weight < 0)).any():
        source, target = (links.names[end] for end in links.ends[:, wrong.argmax()])
        raise GraphFileError(
            f"{path}: the edge from {source} to {target} has the {key} {cells[wrong.argmax()]!r}, "
            "which is no finite number of 0 or more; pass weight=False to ignore the weights"
        )


def _sample(column: Any) -> list[str]:
    """The first cells that are not missing."""
    filled = column if column.dtype.kind != "O" else column[column != ""]
    cells = (str(cell).strip() for cell in filled.head(1000).tolist())
    return [cell for cell in cells if cell not in MISSING]


def _holds_numbers(column: Any) -> bool:
    cells = _sample(column)
    return 2 * sum(map(is_number, cells)) >= max(len(cells), 1)


def _holds_signs(column: Any) -> bool:
    if not {cell.lower() for cell in _sample(column)} <= _SIGNS:
        return False
    distinct = {str(cell).strip().lower() for cell in column.unique()}
    # A lone dash is how people leave a cell empty.
    return distinct <= _SIGNS and bool(distinct & _NEGATIVE) and not distinct <= {"-", ""}


def _floats(column: Any) -> np.ndarray:
    """The cells that are numbers."""
    import pandas as pd

    if column.dtype.kind == "O":
        cells = column.astype(str).str.strip().str.replace(",", ".")
        column = pd.to_numeric(cells, errors="coerce").dropna()
    return column.to_numpy()


def _are_times(values: np.ndarray, ends: np.ndarray) -> bool:
    """Years, dates like 20240131 or Unix times; or a clock that runs on as pairs meet again."""
    lowest, highest = float(values.min()), float(values.max())
    if lowest >= 1e7 and highest < 10 * lowest:
        return True
    if lowest >= 1800 and highest <= 2100:
        return bool((values % 1 == 0).all())
    if highest < max(20, lowest + 1) or (values[1:] < values[:-1]).any():
        return False
    return len(np.unique(ends[0] << 32 | ends[1])) < ends.shape[1]
