"""The records that the search's kernels share, and what a node's visit does with them.

A node, a module and a contracted module are the same record. Up to a constant the codelength, in
nats, is Σ f(index_rates) + Σ module.cost with f(x) = x ln x. A two-level search has one group of
nodes; in a batch or a tree each graph or parent module is one, and no link joins two of them.
"""

from typing import Any, NamedTuple

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel
from neuromap_pyg._kernels.sparse.weights import weight_at

MODULE = np.dtype(
    [
        ("flow", "f8"),
        ("exit", "f8"),
        ("enter", "f8"),
        ("source", "f8"),  # recorded teleportation's t and v
        ("target", "f8"),
        ("cost", "f8"),
        ("link", "f8"),  # scratch, zero between visits: the flow to and from the visited node
        ("size", "i4"),  # in nodes of the finest level
        ("group", "u4"),
    ],
    align=True,
)
Module = Any  #: a `MODULE` record, as kernels see it

#: Added to each weight, so that a sum of zero means "no link yet".
TINY = 1e-300
#: As `enclosing`: nodes may join any module.
ANYWHERE = np.empty(0, np.uint32)


class Adjacency(NamedTuple):
    """Symmetric links in CSR form. Unsigned ids spare Numba its test for negative ones."""

    ptr: np.ndarray  #: uint64
    col: np.ndarray  #: uint32
    weight: np.ndarray  #: float64, for `weight_at`


class Partition(NamedTuple):
    labels: np.ndarray  #: uint32 [nodes]: rows of `modules`
    modules: np.ndarray  #: records, shared by all contractions of a level; some are empty
    index_rates: np.ndarray  #: [groups]: the rate at which each group's index codebook is used

    def num_modules(self) -> int:
        return int(np.count_nonzero(self.modules["size"]))

    def contracted(self, parent: np.ndarray, count: int) -> "Partition":
        """The same modules, of `count` contracted nodes; `parent` maps today's nodes to them."""
        labels = np.empty(count, np.uint32)
        labels[parent] = self.labels
        return self._replace(labels=labels)

    def costs(self) -> np.ndarray:
        """Each group's codelength in nats, up to a constant."""
        inner = np.bincount(self.modules["group"], self.modules["cost"], len(self.index_rates))
        return inner + xlogx(self.index_rates)

    def cost(self) -> float:
        return self.costs().sum()


@kernel
def xlogx(x: Any) -> Any:
    """Of a number or an array."""
    return x * np.log(np.maximum(x, TINY))


@kernel
def module_cost(module: Module) -> float:
    return xlogx(module.flow + module.exit) - xlogx(module.exit) - xlogx(module.enter)


@kernel
def jumps_between(node: Module, module: Module) -> float:
    """The flow that teleports from either to the other."""
    return node.source * module.target + node.target * module.source


@kernel
def count_in(module: Module, node: Module, sign: int) -> None:
    """Add or take away what does not depend on the links between them."""
    module.size += sign * node.size
    module.source += sign * node.source
    module.target += sign * node.target
    module.group = node.group


@kernel(inline="always")
def sum_links(
    links: Adjacency, i: int, partition: Partition, enclosing: np.ndarray, near: np.ndarray
) -> np.uint64:
    """Add node i's links to the `link` of the modules at their ends, and list those in `near`.

    The list leaves out the node's own module, and its length is returned. Given labels as
    `enclosing`, only the links inside the node's label count.
    """
    partition.modules[partition.labels[i]].link = TINY  # as if listed already
    count = np.uint64(0)
    for entry in range(links.ptr[i], links.ptr[i + 1]):
        j = links.col[entry]
        if j != i and (len(enclosing) == 0 or enclosing[j] == enclosing[i]):
            label = partition.labels[j]
            module = partition.modules[label]
            near[count] = label
            count += np.uint64(module.link == 0.0)
            module.link += weight_at(links.weight, entry) + TINY
    return count


@kernel
def next_empty(modules: np.ndarray, label: int) -> int:
    while modules[label].size > 0:
        label = (label + 1) % len(modules)
    return label
