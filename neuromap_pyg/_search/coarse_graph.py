"""A graph of flows as the search sees it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuromap_pyg._kernels.runtime.threads import array, run_ranges, split_evenly
from neuromap_pyg._kernels.sparse.weights import kernel_weights
from neuromap_pyg._search import records
from neuromap_pyg._search.adjacency import (
    Adjacency,
    LinkCounts,
    adjacency,
    count_links,
    keep_within,
    label_components,
    links_inside,
)
from neuromap_pyg._search.contraction import LINK_COST, contract_links
from neuromap_pyg._search.modules import (
    MAP_EQUATION,
    WITH_JUMPS,
    Partition,
    empty_modules,
    new_modules,
    xlogx,
)
from neuromap_pyg.functional._flow import Flow


@dataclass(frozen=True)
class Level:
    """Nodes with the symmetric links F + Fᵀ between them, in groups that no link joins."""

    links: Adjacency
    nodes: np.ndarray
    group_exit: np.ndarray  #: [groups]: zero but for the modules of a tree
    objective: int

    @staticmethod
    def of_flow(flow: Flow) -> "Level":
        """The nodes of a flow, with a group for each graph of a batch."""
        flow = flow if flow.device.type == "cpu" else flow.to("cpu")
        counts, nodes = flow.link_counts, new_modules(flow.num_nodes)
        if flow.batch is None:
            weight = array(flow.link_unit) * kernel_weights(counts.weight, np.float64)
        else:
            weight = array(flow.links.values(flow.masses.dtype))
        objective = WITH_JUMPS if flow.recorded else MAP_EQUATION
        level = Level(adjacency(counts, weight), nodes, np.zeros(flow.num_graphs), objective)
        run_ranges(records.fill_leaves, level.ranges, level.links, array(flow.masses), nodes)
        if flow.batch is not None:
            nodes["group"] = array(flow.batch)
        if flow.recorded:
            group, source, target = nodes["group"], nodes["source"], nodes["target"]
            nodes["exit"] += source * (np.bincount(group, target)[group] - target)
            nodes["enter"] += target * (np.bincount(group, source)[group] - source)
            records.set_costs(nodes)
        return level

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def link_counts(self) -> LinkCounts:
        return count_links(self.links)

    def linked_among(self, count: int) -> int:
        """Of `count` modules, those that can still merge: a node without links stays alone."""
        return count - self.link_counts.unlinked

    @property
    def num_linked(self) -> int:
        return self.linked_among(len(self))

    @cached_property
    def ranges(self) -> list[int]:
        """Of nodes, for the threads of a pass over all links."""
        return split_evenly(len(self), 4 * (self.link_counts.total // (len(self) or 1) + 4))

    @cached_property
    def entropy(self) -> float:
        """What the codelength adds to a partition's costs."""
        return -records.sum_x_log_x(self.nodes["flow"]) - xlogx(self.group_exit).sum()

    def copy_of_nodes(self) -> np.ndarray:
        return _take(self.nodes, np.arange(len(self), dtype=np.uint32))

    def singletons(self) -> Partition:
        labels = np.arange(len(self), dtype=np.uint32)
        return self._partition(labels, self.copy_of_nodes())

    def partition(self, labels: np.ndarray) -> Partition:
        """From ids below the number of nodes, none of them in two groups."""
        labels, modules = labels.astype(np.uint32), empty_modules(len(self))
        records.sum_modules(self.nodes, labels, self.links_inside(labels), modules)
        records.set_costs(modules[: labels.max() + 1])
        return self._partition(labels, modules)

    def links_inside(self, labels: np.ndarray) -> np.ndarray:
        """Half of each node's links to others with its label."""
        labels, inside = labels.astype(np.uint32, copy=False), np.empty(len(self))
        run_ranges(links_inside, self.ranges, self.links, labels, inside)
        return inside

    def _partition(self, labels: np.ndarray, modules: np.ndarray) -> Partition:
        index_rates = self.group_exit.copy()
        records.add_entering(modules, index_rates)
        return Partition(labels, modules, index_rates)

    def contract(self, partition: Partition) -> tuple["Level", np.ndarray]:
        """The level whose nodes are the modules, and each node's place in it."""
        used = partition.used().astype(np.uint32)
        place = np.empty(len(partition.modules), np.uint32)
        place[used] = np.arange(len(used))
        parent = place.take(partition.labels)
        links = contract_links(self.links, parent, len(used))
        return replace(self, links=links, nodes=_take(partition.modules, used)), parent

    def as_index_entries(self) -> "Level":
        """These modules as the codebook above them sees them: named whenever they are entered."""
        return self._with_flow(self.nodes["enter"])

    def at_markov_time(self, factor: float) -> "Level":
        """Less flow on the nodes ranks partitions as more flow on the links does."""
        return self._with_flow(self.nodes["flow"] / factor)

    def _with_flow(self, flow: np.ndarray) -> "Level":
        nodes = self.copy_of_nodes()
        nodes["flow"] = flow
        records.set_costs(nodes)
        return replace(self, nodes=nodes)

    def within(self, labels: np.ndarray) -> "Level":
        """Without the links between different labels, whose flow still counts as leaving."""
        start, stop, col, weight = self.links
        kept = Adjacency(start, np.empty_like(stop), np.empty_like(col), weight.copy())
        run_ranges(keep_within, self.ranges, self.links, labels.astype(np.uint32), kept)
        return replace(self, links=kept)

    def components(self) -> np.ndarray:
        return label_components(self.links)


def _take(modules: np.ndarray, rows: np.ndarray) -> np.ndarray:
    taken = new_modules(len(rows))
    run_ranges(records.copy_records, split_evenly(len(rows), LINK_COST), modules, rows, taken)
    return taken


def compact(labels: np.ndarray) -> np.ndarray:
    """Small non-negative ids renumbered 0..k-1, in the same order."""
    return (np.bincount(labels) > 0).cumsum().take(labels) - 1
