"""The heaviest one-to-one match of rows with columns in a sparse table of counts, by SciPy."""

import math

import numpy as np
from scipy.sparse import coo_array, csgraph, csr_array, eye_array, hstack

from neuromap_pyg.metrics._labels import cluster_ids

_SMALL_TABLE = 1 << 24  # rows times columns, which SciPy's weighted matching takes as steps


def compact_table(row: np.ndarray, col: np.ndarray, counts: np.ndarray) -> coo_array:
    """These cells, without empty rows or columns."""
    index = np.array([cluster_ids(row), cluster_ids(col)], np.int32)  # as old SciPy's graphs need
    return coo_array((counts, tuple(index)))


def heaviest_matching(table: coo_array) -> int:
    """The sum of the matched cells."""
    matched = 0
    # Some best match holds the cells that outweigh their rivals in row and column together.
    for _ in range(3):
        top_of_row, row_rival = _top_cells(table.row, table.data, table.shape[0])
        top_of_col, col_rival = _top_cells(table.col, table.data, table.shape[1])
        sure = top_of_row & top_of_col & (table.data >= row_rival + col_rival)
        matched += table.data[sure].sum()
        left = ~np.isin(table.row, table.row[sure]) & ~np.isin(table.col, table.col[sure])
        if not left.any():
            return matched
        table = compact_table(table.row[left], table.col[left], table.data[left])
    is_small = math.prod(table.shape) <= _SMALL_TABLE
    return matched + (_match_at_once(table) if is_small else _match_by_layers(table))


def _match_at_once(table: coo_array) -> int:
    # SciPy matches every row and takes no zeros: add 1 to each cell, and a spare column per row.
    table = table if table.shape[0] <= table.shape[1] else table.T
    table.data += 1
    padded = hstack([table, eye_array(table.shape[0])], format="csr")
    return (padded[csgraph.min_weight_full_bipartite_matching(padded, maximize=True)] - 1).sum()


def _match_by_layers(table: coo_array) -> int:
    """Peel off the largest counts by unweighted matchings (Kao, Lam, Sung and Ting, 2001)."""
    row, col, counts, matched = table.row, table.col, table.data, 0
    while len(counts):
        top = counts == counts.max()
        depth = counts.max() - counts[~top].max(initial=0)
        rows, cols = _smallest_cover(csr_array((counts[top], (row[top], col[top])), table.shape))
        matched += depth * (rows.sum() + cols.sum())
        counts = counts - depth * rows[row] - depth * cols[col]
        row, col, counts = row[counts > 0], col[counts > 0], counts[counts > 0]
    return matched


def _smallest_cover(cells: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the fewest rows and columns that hold all `cells`, by König's theorem."""
    row_of_col = csgraph.maximum_bipartite_matching(cells)
    size, entries = cells.shape[0], cells.tocoo()
    free_rows = np.setdiff1d(np.arange(size), row_of_col)
    # A path leads from a row through any of its columns to the row that the column is matched with.
    onward = row_of_col[entries.col] >= 0
    ends = entries.row[onward], row_of_col[entries.col[onward]]
    steps = csr_array((entries.data[onward], ends), (size, size))
    reached = csgraph.dijkstra(steps, indices=free_rows, min_only=True) < np.inf
    return ~reached, reached @ cells > 0


def _top_cells(group: np.ndarray, counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, whether it is its group's one largest, and the group's second largest."""
    order = np.argsort(-counts, kind="stable")
    is_top = np.zeros(len(counts), bool)
    is_top[order[np.unique(group[order], return_index=True)[1]]] = True
    second = np.zeros(size, np.int64)
    np.maximum.at(second, group[~is_top], counts[~is_top])
    return is_top, second[group]
