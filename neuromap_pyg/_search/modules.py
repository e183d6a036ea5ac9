"""The records that the search's kernels share.

A node, a module and a contracted module are the same record. Up to a constant the codelength, in
nats, is Σ f(index_rates) + Σ module.cost with f(x) = x ln x. A two-level search has one group of
nodes; in a batch or a tree each graph or parent module is one, and no link joins two of them.
"""

from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.private.subroutine import subroutine
from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._search.logarithm import x_log_x

_CACHE_LINE = 64
MODULE = np.dtype(
    {
        "names": ["flow", "exit", "enter", "source", "target", "cost", "size", "group"],
        # `source` and `target` are recorded teleportation's t and v; `size` counts the leaves.
        "formats": ["f8", "f8", "f8", "f8", "f8", "f8", "i8", "i8"],
    },
    align=True,
)
Module = Any  #: a `MODULE` record, as kernels see it

TINY = 1e-300

# The objectives of a search.
MAP_EQUATION, WITH_JUMPS, MODULARITY = range(3)  #: the second with recorded teleportation


class Partition(NamedTuple):
    labels: np.ndarray  #: uint32 [nodes]: rows of `modules`
    modules: np.ndarray  #: records, shared by all contractions of a level; some are empty
    index_rates: np.ndarray  #: [groups]: the rate at which each group's index codebook is used

    def used(self) -> np.ndarray:
        """The rows of `modules` that hold nodes."""
        return _mark(self.labels, len(self.modules)).nonzero()[0]

    def num_modules(self) -> int:
        return int(np.count_nonzero(_mark(self.labels, len(self.modules))))

    def contracted(self, parent: np.ndarray, count: int) -> "Partition":
        """The same modules, of `count` contracted nodes; `parent` maps today's nodes to them."""
        return self._replace(labels=_scatter(self.labels, parent, count))

    def overwrite(self, other: "Partition") -> None:
        """Of one module for each node: become `other`, in rows that these modules had."""
        row = np.empty(len(other.modules), np.uint32)
        row[other.labels] = self.labels
        used = other.used()
        mine, theirs = (each.modules.view("8i8") for each in (self, other))  # quicker to index
        mine[self.labels] = 0
        mine[row[used]] = theirs[used]
        self.labels[:], self.index_rates[:] = row[other.labels], other.index_rates

    def costs(self) -> np.ndarray:
        """Each group's codelength in nats, up to a constant."""
        used = self.used()
        group, cost = self.modules["group"][used], self.modules["cost"][used]
        inner = np.bincount(group, cost, len(self.index_rates))
        return inner + xlogx(self.index_rates)

    def cost(self) -> float:
        return self.costs().sum()


def new_modules(count: int) -> np.ndarray:
    """Uninitialised records, each within one cache line."""
    memory = np.empty((count + 1) * MODULE.itemsize, np.uint8)
    return np.ndarray(count, MODULE, memory, -memory.ctypes.data % _CACHE_LINE)


def empty_modules(count: int) -> np.ndarray:
    modules = new_modules(count)
    modules.view(np.uint8).fill(0)
    return modules


@kernel
def _mark(labels: np.ndarray, count: int) -> np.ndarray:
    is_used = np.zeros(count, np.bool_)
    for label in labels:
        is_used[label] = True
    return is_used


@kernel
def _scatter(labels: np.ndarray, parent: np.ndarray, count: int) -> np.ndarray:
    scattered = np.empty(count, np.uint32)
    for i in range(len(labels)):
        scattered[parent[i]] = labels[i]
    return scattered


def xlogx(x: Any) -> Any:
    """Of a number or an array."""
    return x * np.log(np.maximum(x, TINY))


@subroutine
def module_cost(module: Module) -> float:
    return x_log_x(module.flow + module.exit) - x_log_x(module.exit) - x_log_x(module.enter)


@subroutine
def jumps_between(node: Module, module: Module) -> float:
    """The flow that teleports from either to the other."""
    return node.source * module.target + node.target * module.source


@subroutine
def count_in(module: Module, node: Module, sign: int) -> None:
    """Add or take away what does not depend on the links between them."""
    module.size += sign * node.size
    module.source += sign * node.source
    module.target += sign * node.target
    module.group = node.group
