"""A pandas table of links, or an adjacency matrix with named rows and columns."""

from typing import Any

import numpy as np
import scipy.sparse

from neuromap_pyg._graph.direction import STRAY, count_pairs, mirrored

_END_NAMES = [("source", "target"), ("src", "dst"), ("from", "to"), ("u", "v"), ("node1", "node2")]
_WEIGHT_NAMES = ["weight", "weights", "edge_weight", "value", "strength", "count", "rating"]
_MAX_UNNAMED_COLUMNS = 3  # two ends and a weight


def table_nodes(table: Any) -> list[Any]:
    """Whole numbers come in ascending order, other names in order of appearance."""
    nodes = table.index if _is_adjacency(table) else _numbered_ends(table)[0]
    return nodes.tolist()


def table_matrix(table: Any) -> Any:
    """A [N, N]. A table that lists hardly any link both ways is undirected."""
    if _is_adjacency(table):
        return table[table.index].to_numpy(float, na_value=np.nan)
    nodes, ends = _numbered_ends(table)
    weight = _weights(table)
    both_ways, one_way = count_pairs(ends)
    if both_ways <= STRAY * one_way:
        ends, weight = mirrored(ends, weight)
    return listed_matrix(ends, weight, len(nodes))


def listed_matrix(ends: np.ndarray, weight: np.ndarray | None, size: int) -> Any:
    """Repeats add up, so a negative weight is refused before another can hide it."""
    weight = np.ones(ends.shape[1]) if weight is None else weight
    if not np.isfinite(weight).all():
        raise ValueError("weights must be finite, but one is missing, NaN or infinite")
    if (weight < 0).any():
        raise ValueError(f"weights must be non-negative, but one is {weight.min()}")
    return scipy.sparse.coo_array((weight, tuple(ends)), shape=(size, size))


def _is_adjacency(table: Any) -> bool:
    size = len(table.columns)
    if len(table) != size or not table.index.is_unique or set(table.index) != set(table.columns):
        return False
    if size <= _MAX_UNNAMED_COLUMNS and list(table.columns) == list(range(size)):
        raise ValueError(
            f"a {size} × {size} table without names may be links or a matrix; name its columns "
            "source and target, or pass table.to_numpy(float)"
        )
    return True


def _column(table: Any, name: str) -> Any:
    """The key of the column of that name in any letter case, or None."""
    return next((key for key in table.columns if str(key).casefold() == name), None)


def _named_ends(table: Any) -> list[Any] | None:
    pairs = ([_column(table, name) for name in names] for names in _END_NAMES)
    return next((pair for pair in pairs if None not in pair), None)


def _weight_column(table: Any) -> Any:
    if list(table.columns) == list(range(_MAX_UNNAMED_COLUMNS)):
        return table.columns[-1]
    keys = (_column(table, name) for name in _WEIGHT_NAMES)
    return next((key for key in keys if key is not None), None)


def _weights(table: Any) -> np.ndarray | None:
    key = _weight_column(table)
    if key is None:
        _check_no_doubtful_weights(table)
        return None
    if table[key].dtype.kind not in "biuf":
        raise ValueError(f"the column {key!r} must hold weights, but is of type {table[key].dtype}")
    return table[key].to_numpy(float, na_value=np.nan)


def _check_no_doubtful_weights(table: Any) -> None:
    ends = _named_ends(table) or []
    for key, dtype in table.dtypes.items():
        if dtype.kind == "f" and key not in ends:
            raise ValueError(
                f"the column {key!r} may hold weights, or something else; name it weight, or "
                "leave it out"
            )


def _other_ends(table: Any) -> list[Any]:
    """The only two columns beside the weights, unless they may be something else."""
    weight = _weight_column(table)
    keys = [key for key in table.columns if key != weight]
    if len(keys) != 2 or any(table[key].dtype.kind == "f" for key in keys):
        raise ValueError(
            f"cannot tell the ends of the links among the columns {list(table.columns)[:8]}; name "
            "them source and target. For a table of features, pass Data(x=table)"
        )
    if keys != [0, 1] and _shared_number(*(table[key] for key in keys)) is not None:
        raise ValueError(
            f"the columns {keys[0]!r} and {keys[1]!r} share ids, which may be one node or two; "
            "name them source and target for one kind of node, or pass a HeteroData for two"
        )
    return keys


def _shared_number(first: Any, second: Any) -> str | None:
    """A whole number that both columns hold, be it as text or as a category."""
    first, second = (set(map(str, column.unique())) for column in (first, second))
    return min(filter(str.isdecimal, first & second), default=None)


def _check_comparable(first: Any, second: Any) -> None:
    """Joined in one column, 2 and "2" would be two nodes."""
    from pandas.api.types import is_numeric_dtype

    are_numbers = [is_numeric_dtype(np.asarray(column.unique())) for column in (first, second)]
    if sum(are_numbers) == 1 and (shared := _shared_number(first, second)) is not None:
        raise ValueError(
            f"of the columns {first.name!r} and {second.name!r}, one holds {shared} as a number "
            "and one as text; give both one type with astype"
        )


def _numbered_ends(table: Any) -> tuple[Any, np.ndarray]:
    """The nodes as an `Index`, and the links [2, rows] as positions in it."""
    import pandas

    keys = _named_ends(table) or _other_ends(table)
    for key in keys:
        if table[key].isna().any():
            raise ValueError(f"the column {key!r} lacks a node in row {table[key].isna().idxmax()}")
    columns = [table[key] for key in keys]
    if columns[0].dtype != columns[1].dtype:
        _check_comparable(*columns)
        if {column.dtype.kind for column in columns} == {"i", "u"}:  # would join as floats
            columns = [column.astype("int64") for column in columns]
    by_column = pandas.concat(columns, ignore_index=True)
    by_row = by_column.take(np.arange(len(by_column)).reshape(2, -1).T.ravel())
    codes, nodes = pandas.factorize(by_row, sort=by_row.dtype.kind in "iuf")
    return nodes, np.ascontiguousarray(codes.reshape(-1, 2).T, np.int64)
