"""Merge linked modules, the cheapest first, until a cap on their number is met."""

import numpy as np

from neuromap_pyg._coarsening.contraction import TolledLinks, contract
from neuromap_pyg._coarsening.moves import TIE, after_move, index_rate_of
from neuromap_pyg._coarsening.pieces import pieces
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.logarithm import x_log_x
from neuromap_pyg._search.modules import TINY, jumps_between, module_cost

_NO_MERGE = 2**62


@kernel
def capped(
    links: TolledLinks, nodes: np.ndarray, labels: np.ndarray, max_modules: int
) -> np.ndarray:
    """Labels that meet the cap of `connected_modules`. Writes `labels` on the way."""
    if labels.max() < max_modules:
        return labels
    component = pieces(links.ptr, links.col, np.zeros_like(labels))
    # The nodes that share one cap.
    group = component if component.max() >= max_modules else np.zeros_like(labels)
    while True:
        group_of_module = np.empty(labels.max() + 1, np.int64)
        for i, label in enumerate(labels):
            group_of_module[label] = group[i]
        excess = np.full(group.max() + 1, -max_modules)
        for each in group_of_module:
            excess[each] += 1
        if excess.max() <= 0:
            return _ranks(group_of_module)[labels]
        allowed = (excess + 2) // 3  # a third at a time, as a merge changes the others' prices
        coarse_links, modules = contract(links, nodes, labels)
        parent = _merge_cheapest(coarse_links, modules, group_of_module, allowed)
        for i, label in enumerate(labels):
            labels[i] = _root(parent, label)
        labels = pieces(links.ptr, links.col, labels)


@kernel
def _merge_cheapest(
    links: TolledLinks, modules: np.ndarray, group: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Each module's parent in a forest of merges. Counts down each group's `allowed` merges."""
    partner, rise = _best_partners(links, modules)
    parent = np.arange(len(modules))
    for label in np.argsort(rise, kind="mergesort"):
        own, other = _root(parent, label), _root(parent, partner[label])
        if own != other and allowed[group[label]] > 0:
            parent[own] = other
            allowed[group[label]] -= 1
    return parent


@kernel
def _best_partners(links: TolledLinks, modules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each module's best linked partner, or itself, and the codelength's rise in steps of a tie."""
    partner, rise = np.arange(len(modules)), np.full(len(modules), _NO_MERGE)
    index_rate, all_flow = index_rate_of(modules), TINY
    for module in modules:
        all_flow += module.flow
    step = TIE * all_flow / len(modules)
    for i, module in enumerate(modules):
        for entry in range(links.ptr[i], links.ptr[i + 1]):
            other = modules[links.col[entry]]
            link = links.flow[entry] + jumps_between(module, other)
            change = module_cost(after_move(module, other, link, 1)) - module.cost - other.cost
            change += x_log_x(index_rate - link) - x_log_x(index_rate) - links.toll[entry]
            steps = round(change / step)
            if steps < rise[i]:
                partner[i], rise[i] = links.col[entry], steps
    return partner, rise


@kernel
def _ranks(values: np.ndarray) -> np.ndarray:
    """The place of each value in a stable sort."""
    ranks = np.empty_like(values)
    for rank, i in enumerate(np.argsort(values, kind="mergesort")):
        ranks[i] = rank
    return ranks


@kernel
def _root(parent: np.ndarray, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i
