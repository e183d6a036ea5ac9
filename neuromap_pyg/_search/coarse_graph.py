"""A graph of flows as the search sees it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.weights import kernel_weights
from neuromap_pyg._search.contraction import contract_links, set_costs, sum_modules
from neuromap_pyg._search.modules import MODULE, Adjacency, Partition, xlogx
from neuromap_pyg.functional._flow import Flow


@dataclass(frozen=True)
class Level:
    """Nodes with the symmetric links F + Fᵀ between them, in groups that no link joins."""

    links: Adjacency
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
            weight = array(flow.link_unit) * kernel_weights(counts.weight, np.float64)
        else:
            weight = array(flow.links.values(flow.masses.dtype))
        links = adjacency(counts, weight)
        singles = np.zeros(len(nodes), MODULE)
        sum_modules(links, nodes, np.arange(len(nodes), dtype=np.uint32), singles, loops_count=True)
        return Level(links, singles, np.zeros(flow.num_graphs), flow.recorded)

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def entropy(self) -> float:
        """What the codelength adds to a partition's costs."""
        return -xlogx(self.nodes["flow"]).sum() - xlogx(self.group_exit).sum()

    def singletons(self) -> Partition:
        labels = np.arange(len(self), dtype=np.uint32)
        return self._partition(labels, self.nodes.take(labels))

    def partition(self, labels: np.ndarray) -> Partition:
        """From ids below the number of nodes, none of them in two groups."""
        labels, modules = labels.astype(np.uint32), np.zeros(len(self), MODULE)
        sum_modules(self.links, self.nodes, labels, modules, loops_count=False)
        return self._partition(labels, modules)

    def _partition(self, labels: np.ndarray, modules: np.ndarray) -> Partition:
        entering = np.bincount(modules["group"], modules["enter"], len(self.group_exit))
        return Partition(labels, modules, self.group_exit + entering)

    def contract(self, partition: Partition) -> tuple["Level", np.ndarray]:
        """The level whose nodes are the modules, and each node's place in it."""
        used = np.flatnonzero(partition.modules["size"])
        count = len(used)
        place = np.empty(len(partition.modules), np.uint32)
        place[used] = np.arange(count)
        parent = place.take(partition.labels)
        room = min(len(self.links.col), count * count) + 1
        ptr, col, weight = np.empty(count + 1, np.uint64), np.empty(room, np.uint32), np.empty(room)
        contract_links(self.links, parent, count, Adjacency(ptr, col, weight))
        links = Adjacency(ptr, col[: ptr[-1]], weight[: ptr[-1]])
        return Level(links, partition.modules.take(used), self.group_exit, self.teleports), parent

    def as_index_entries(self) -> "Level":
        """These modules as the codebook above them sees them: named whenever they are entered."""
        return self._with_flow(self.nodes["enter"])

    def at_markov_time(self, factor: float) -> "Level":
        """Less flow on the nodes ranks partitions as more flow on the links does."""
        return self._with_flow(self.nodes["flow"] / factor)

    def _with_flow(self, flow: np.ndarray) -> "Level":
        nodes = self.nodes.copy()
        nodes["flow"] = flow
        set_costs(nodes)
        return replace(self, nodes=nodes)

    def within(self, labels: np.ndarray) -> "Level":
        """Without the links between different labels, whose flow still counts as leaving."""
        ptr, col, weight = self.links.ptr.view(np.int64), self.links.col, self.links.weight
        kept = np.flatnonzero(labels.repeat(np.diff(ptr)) == labels.take(col))
        weight = weight if len(weight) == 1 else weight[kept]
        links = Adjacency(kept.searchsorted(ptr).view(np.uint64), col[kept], weight)
        return replace(self, links=links)

    def components(self) -> np.ndarray:
        linked = np.broadcast_to(self.links.weight > 1e-200, self.links.col.shape).astype(float)
        parts = linked, self.links.col.astype(np.int32), self.links.ptr.astype(np.int64)
        matrix = scipy.sparse.csr_matrix(parts, shape=(len(self), len(self)))
        matrix.eliminate_zeros()
        return connected_components(matrix, connection="strong")[1]


def adjacency(matrix: Csr, weight: np.ndarray) -> Adjacency:
    """The links of a symmetric CPU matrix, with other weights."""
    return Adjacency(array(matrix.ptr).view(np.uint64), array(matrix.col).view(np.uint32), weight)


def compact(labels: np.ndarray) -> np.ndarray:
    """Small non-negative ids renumbered 0..k-1, in the same order."""
    return (np.bincount(labels) > 0).cumsum().take(labels) - 1
