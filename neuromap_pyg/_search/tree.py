"""The search for a tree of modules with the shortest multilevel codelength.

Given the levels below and above it, a level of the tree is a two-level problem: its nodes are the
modules below, used at their enter flow, and its groups are the modules above.
"""

from dataclasses import replace

import numpy as np

from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.combine import ROUNDING
from neuromap_pyg._search.modules import xlogx
from neuromap_pyg._search.two_level import TwoLevelSearch

_MAX_ROUNDS = 6
# A new level that adds less than this share to the codelength may pay once the others adapt.
_PROMISING = 0.02


class Tree:
    """`parents[l]` maps the nodes of `layers[l]` to those of `layers[l + 1]`."""

    def __init__(self, layers: list[Level], parents: list[np.ndarray]) -> None:
        """`layers` holds the leaves, and any further layers that are known."""
        self.layers, self.parents = list(layers), parents
        self.cost = 0.0
        for depth in range(len(layers) - 1, len(parents)):
            modules, _ = self.layers[depth].contract(self.layers[depth].partition(parents[depth]))
            self.layers.append(modules.as_index_entries())
        for lower, upper, parent in zip(self.layers, self.layers[1:], parents, strict=False):
            exit, enter = upper.nodes["exit"], upper.nodes["enter"]
            used = exit + np.bincount(parent, lower.nodes["flow"])
            self.cost += (xlogx(used) - xlogx(exit) - xlogx(enter)).sum()
        top = self.layers[-1].nodes
        self.cost += xlogx(np.bincount(top["group"], top["enter"])).sum()

    def without_idle_top(self) -> "Tree":
        """Levels that have come to save nothing, such as a lone root, are dropped."""
        if len(self.parents) == 1:
            return self
        lower = Tree(self.layers[:-1], self.parents[:-1])
        return lower.without_idle_top() if lower.cost <= self.cost + ROUNDING else self

    def with_level(self, search: TwoLevelSearch, depth: int, *, insert: bool) -> "Tree":
        """With the modules of layer `depth` searched again, or with a new level of them."""
        level, start = self.layers[depth], None if insert else self.parents[depth]
        above = depth if insert else depth + 1
        if above == len(self.parents):
            labels = compact(search.best_partition(level, start).labels)
            return Tree(self.layers[: depth + 1], [*self.parents[:depth], labels])
        group = self.parents[above] if start is None else self.parents[above][start]
        nodes = level.copy_of_nodes()
        nodes["group"] = group
        group_exit = self.layers[above + 1].nodes["exit"].copy()
        level = replace(level.within(group), nodes=nodes, group_exit=group_exit)
        labels = compact(search.best_partition(level, start).labels)
        parent = np.empty(labels.max() + 1, np.int64)
        parent[labels] = group
        parents = [*self.parents[:depth], labels, parent, *self.parents[above + 1 :]]
        return Tree(self.layers[: depth + 1], parents)


def best_tree(search: TwoLevelSearch, leaves: Level, labels: np.ndarray) -> Tree:
    """Insert levels into the two-level partition `labels` for as long as one pays."""
    best = Tree([leaves], [labels])
    while True:
        enough = 0.2 * search.tolerance_at(leaves) * (best.cost + leaves.entropy) + ROUNDING
        for depth in range(len(best.parents), -1, -1):
            tree = best.with_level(search, depth, insert=True)
            added = tree.cost - best.cost
            if abs(added) > ROUNDING and added < _PROMISING * (best.cost + leaves.entropy):
                tree = _settled(search, tree, depth, enough)
            if tree.cost < best.cost - enough:
                best = tree
                break
        else:
            return best.without_idle_top()


def _settled(search: TwoLevelSearch, tree: Tree, changed: int, enough: float) -> Tree:
    """Search the levels beside a changed one again, until none gains enough."""
    depths = set(range(len(tree.parents)))
    stale = {changed - 1, changed + 1} & depths
    for _ in range(_MAX_ROUNDS * len(depths)):
        if not stale:
            break
        depth, before = min(stale), tree.cost
        tree = tree.with_level(search, depth, insert=False)
        stale.remove(depth)
        if before - tree.cost > enough:
            stale |= {depth - 1, depth + 1} & depths
    return tree
