"""A graph of flows as the search sees it, and a partition of its nodes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import xlogy

from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._search.contraction import contract_modules, sum_modules
from neuromap_pyg.clustering._search.moves import MODULE
from neuromap_pyg.functional._flow import Flow

# NumPy copies records field by field, but plain bytes at once.
_BYTES = np.dtype((np.void, MODULE.itemsize))


class Partition(NamedTuple):
    labels: np.ndarray  #: uint32 [nodes]: rows of `modules`
    modules: np.ndarray  #: records, shared by all contractions of a level; some are empty
    index_rates: np.ndarray  #: [groups]: the rate at which each group's index codebook is used

    def num_modules(self) -> int:
        return int(np.count_nonzero(self.modules["size"]))

    def costs(self) -> np.ndarray:
        """Each group's codelength in nats, up to a constant."""
        inner = np.bincount(self.modules["group"], self.modules["cost"], len(self.index_rates))
        return inner + xlogx(self.index_rates)


@dataclass(frozen=True)
class Level:
    """Nodes with the symmetric links F + Fᵀ between them, in groups that no link joins."""

    ptr: np.ndarray
    col: np.ndarray
    weight: np.ndarray  #: one value if all links have the same
    nodes: np.ndarray
    group_exit: np.ndarray  #: [groups]: zero but for the modules of a tree
    teleports: bool

    @staticmethod
    def of_flow(flow: Flow) -> "Level":
        """The nodes of a flow on the CPU, with a group for each graph of a batch."""
        masses = array(flow.masses)
        nodes = np.zeros(flow.num_nodes, MODULE)
        nodes["flow"], nodes["exit"], nodes["enter"] = masses.T[:3]
        nodes["size"] = 1
        if flow.batch is not None:
            nodes["group"] = array(flow.batch)
        if flow.recorded:
            group, (source, target) = nodes["group"], masses.T[3:]
            nodes["source"], nodes["target"] = source, target
            nodes["exit"] += source * (np.bincount(group, target)[group] - target)
            nodes["enter"] += target * (np.bincount(group, source)[group] - source)
        counts = flow.link_counts
        if flow.batch is None:
            weight = array(flow.link_unit) * (1 if counts.weight is None else array(counts.weight))
        else:
            weight = array(flow.links.values(flow.masses.dtype))
        links = array(counts.ptr), array(counts.col).view(np.uint32), weight
        singles = np.zeros(len(nodes), MODULE)
        sum_modules(*links, nodes, np.arange(len(nodes), dtype=np.uint32), singles, True)
        return Level(*links, singles, np.zeros(flow.num_graphs), flow.recorded)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.ptr, self.col, self.weight

    def singletons(self) -> Partition:
        return self._partition(np.arange(len(self), dtype=np.uint32), copy_records(self.nodes))

    def partition(self, labels: np.ndarray) -> Partition:
        """From ids below the number of nodes, none of them in two groups."""
        labels, modules = labels.astype(np.uint32), np.zeros(len(self), MODULE)
        sum_modules(*self.links, self.nodes, labels, modules, False)
        return self._partition(labels, modules)

    def _partition(self, labels: np.ndarray, modules: np.ndarray) -> Partition:
        entering = np.bincount(modules["group"], modules["enter"], len(self.group_exit))
        return Partition(labels, modules, self.group_exit + entering)

    def contract(self, partition: Partition) -> tuple["Level", np.ndarray]:
        """The level whose nodes are the modules, and each node's place in it."""
        labels, modules, _ = partition
        count = partition.num_modules()
        room = min(len(self.col), count * count) + 1
        ptr, col, weight = np.empty(count + 1, np.int64), np.empty(room, np.uint32), np.empty(room)
        nodes = np.empty(count, MODULE)
        parent = contract_modules(*self.links, labels, modules, nodes, ptr, col, weight)
        links = ptr, col[: ptr[-1]], weight[: ptr[-1]]
        return Level(*links, nodes, self.group_exit, self.teleports), parent

    def as_index_entries(self) -> "Level":
        """These modules as the codebook above them sees them: named whenever they are entered."""
        nodes = copy_records(self.nodes)
        nodes["flow"] = nodes["enter"]
        recosted = replace(self, nodes=nodes).partition(np.arange(len(self))).modules
        return replace(self, nodes=recosted)

    def within(self, labels: np.ndarray) -> "Level":
        """Without the links between different labels, whose flow still counts as leaving."""
        kept = (labels.repeat(np.diff(self.ptr)) == labels.take(self.col)).nonzero()[0]
        weight = self.weight if len(self.weight) == 1 else self.weight[kept]
        return replace(self, ptr=kept.searchsorted(self.ptr), col=self.col[kept], weight=weight)

    def components(self) -> np.ndarray:
        linked = np.broadcast_to(self.weight > 1e-200, self.col.shape).astype(np.float64)
        parts = linked, self.col.astype(np.int32), self.ptr.copy()
        matrix = scipy.sparse.csr_matrix(parts, shape=(len(self), len(self)))
        matrix.eliminate_zeros()
        return connected_components(matrix, connection="strong")[1]


def copy_records(records: np.ndarray) -> np.ndarray:
    return records.view(_BYTES).copy().view(MODULE)


def xlogx(x: np.ndarray) -> np.ndarray:
    x = np.maximum(x, 0)
    return xlogy(x, x)


def compact(labels: np.ndarray) -> np.ndarray:
    """Small non-negative ids renumbered 0..k-1, in the same order."""
    return (np.bincount(labels) > 0).cumsum().take(labels) - 1
