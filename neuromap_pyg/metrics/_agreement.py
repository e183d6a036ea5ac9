"""How well two partitions agree, from the non-zero cells of their contingency table."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from neuromap_pyg.metrics._information import entropy_terms, expected_information
from neuromap_pyg.metrics._labels import cluster_ids, paired_by_node
from neuromap_pyg.metrics._matching import compact_table, heaviest_matching


def ami(y_true: Any, y_pred: Any) -> float:
    """Adjusted mutual information (`Vinh et al., 2010 <https://jmlr.org/papers/v11/vinh10a.html>`__).

    Args:
        y_true, y_pred: The labels [N] of a partition.

    Returns:
        `(I − E[I]) / (½ (H₁ + H₂) − E[I])`, which is 1 if they are equal, about 0 if independent.

    Example:
        >>> round(ami([0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]), 3)
        0.299
    """
    table = _contingency(y_true, y_pred)
    if _is_one_to_one(table):
        return 1.0
    shared, entropy = _information(table)
    sizes_a, counts_a = np.unique(table.sum(1), return_counts=True)
    sizes_b, counts_b = np.unique(table.sum(0), return_counts=True)
    chance = expected_information(sizes_a, counts_a, sizes_b, counts_b, table.data.sum())
    return (shared - chance) / (entropy - chance)


def nmi(y_true: Any, y_pred: Any) -> float:
    """Normalised mutual information (`Vinh et al., 2010 <https://jmlr.org/papers/v11/vinh10a.html>`__).

    Args:
        y_true, y_pred: The labels [N] of a partition.

    Returns:
        `2 I / (H₁ + H₂)`, from 0 to 1. It favours many clusters; `ami` does not.

    Example:
        >>> round(nmi([0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]), 3)
        0.516
    """
    table = _contingency(y_true, y_pred)
    shared, entropy = _information(table)
    return 1.0 if _is_one_to_one(table) else shared / entropy


def ari(y_true: Any, y_pred: Any) -> float:
    """Adjusted Rand index (`Hubert and Arabie, 1985 <https://doi.org/10.1007/BF01908075>`__).

    Args:
        y_true, y_pred: The labels [N] of a partition.

    Returns:
        Their agreement on pairs of nodes, which is 1 if they are equal and about 0 if independent.

    Example:
        >>> round(ari([0, 0, 0, 1, 1, 1], [0, 0, 1, 1, 2, 2]), 3)
        0.242
    """
    table = _contingency(y_true, y_pred)
    if _is_one_to_one(table):
        return 1.0
    # Python's integers, because products of these counts of pairs overflow int64.
    first, second, both = (int(c @ (c - 1)) for c in (table.sum(1), table.sum(0), table.data))
    pairs = math.perm(table.data.sum(), 2)
    return 2 * (both * pairs - first * second) / ((first + second) * pairs - 2 * first * second)


def accuracy(y_true: Any, y_pred: Any) -> float:
    """Accuracy under the best one-to-one match of clusters to classes.

    Args:
        y_true, y_pred: The labels [N] of a partition.

    Returns:
        The share of nodes whose cluster is matched with their class.

    Example:
        >>> accuracy(["a", "a", "b", "b"], [1, 1, 1, 0])
        0.75
    """
    table = _contingency(y_true, y_pred)
    return float(heaviest_matching(table) / table.data.sum())


def _contingency(y_true: Any, y_pred: Any) -> scipy.sparse.coo_array:
    y_true, y_pred = paired_by_node(y_true, y_pred)
    a, b = cluster_ids(y_true, "y_true"), cluster_ids(y_pred, "y_pred")
    if len(a) != len(b):
        raise ValueError(f"the partitions must label the same nodes, not {len(a)} and {len(b)}")
    labelled = (a >= 0) & (b >= 0)
    if not labelled.any():
        raise ValueError("no node is labelled in both partitions")
    width = b.max() + 1
    cells, counts = np.unique((a * width + b)[labelled], return_counts=True)
    return compact_table(cells // width, cells % width, counts)


def _is_one_to_one(table: scipy.sparse.coo_array) -> bool:
    return table.nnz == table.shape[0] == table.shape[1]


def _information(table: scipy.sparse.coo_array) -> tuple[float, float]:
    """The mutual information and the mean of the two entropies."""
    counts = table.sum(1), table.sum(0), table.data
    first, second, joint = (float(entropy_terms(c, table.data.sum()).sum()) for c in counts)
    return max(first + second - joint, 0.0), (first + second) / 2
