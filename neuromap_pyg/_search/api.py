"""The map equation minimised by discrete search."""

import math
import random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._graph.checks import check_positive, check_seed, is_integer
from neuromap_pyg._kernels.runtime.threads import array, run_ranges
from neuromap_pyg._search.coarse_graph import Level, compact
from neuromap_pyg._search.tree import Tree, best_tree
from neuromap_pyg._search.two_level import TwoLevelSearch, is_large
from neuromap_pyg.functional._flow import Flow


class Effort(NamedTuple):
    trials: int
    tolerance: float | None
    seed: int


def checked_effort(trials: int, tolerance: float | None, seed: int) -> Effort:
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be finite and non-negative, not {tolerance!r}")
    return Effort(check_positive(trials, "trials"), tolerance, check_seed(seed))


def search_modules(
    flow: Flow,
    labels: Tensor | None = None,
    *,
    trials: int = 1,
    tolerance: float | None = None,
    seed: int = 0,
) -> Tensor:
    """`MapEquationSearch` for the `map equation <https://arxiv.org/abs/0707.0609>`__ of a flow.

    Args:
        flow: From `compute_flow`. In a batch no module spans two graphs.
        labels: A partition [N] to start from. Its modules may be split or merged, and the result's
            codelength is never above its own.
        trials: As in `MapEquationSearch`, like `tolerance` and `seed`.

    Returns:
        int64 labels [N] with ids 0..k-1, on the flow's device.

    Example:
        >>> import networkx as nx
        >>> from neuromap_pyg.functional import compute_flow
        >>> search_modules(compute_flow(nx.ring_of_cliques(4, 5))).bincount()
        tensor([5, 5, 5, 5])
    """
    levels, _ = search_levels(flow, labels, trials, tolerance, seed, hierarchy=False)
    return levels[0]


def search_hierarchy(
    flow: Flow,
    labels: Tensor | None = None,
    *,
    trials: int = 1,
    tolerance: float | None = None,
    seed: int = 0,
) -> list[Tensor]:
    """As `search_modules`, but for `modules within modules <https://arxiv.org/abs/1010.0431>`__.

    Args:
        flow: From `compute_flow`.
        labels: A partition [N] to start the finest level from.
        trials: As in `MapEquationSearch`, like `tolerance` and `seed`.

    Returns:
        The levels as `codelength` takes them, the nodes' modules [N] and then each one's parent.

    Example:
        >>> import networkx as nx
        >>> from neuromap_pyg.functional import compute_flow
        >>> [len(level) for level in search_hierarchy(compute_flow(nx.ring_of_cliques(30, 5)))]
        [150, 30]
    """
    levels, _ = search_levels(flow, labels, trials, tolerance, seed, hierarchy=True)
    return levels


def search_levels(
    flow: Flow,
    labels: Tensor | None,
    trials: int,
    tolerance: float | None,
    seed: int,
    *,
    hierarchy: bool,
) -> tuple[list[Tensor], float]:
    """The best trial's levels, and its codelength summed over the graphs."""
    if not isinstance(flow, Flow):
        raise TypeError(f"flow must come from compute_flow, but is a {type(flow).__name__}")
    trials, tolerance, seed = checked_effort(trials, tolerance, seed)
    device = flow.device
    flow = flow if device.type == "cpu" else flow.to("cpu")
    start = None if labels is None else _checked_start(labels, flow)
    if flow.num_nodes == 0:
        return [torch.empty(0, dtype=torch.long, device=device)], 0.0
    cost, levels = best_trial(Level.of_flow(flow), trials, seed, tolerance, start, hierarchy)
    return [torch.from_numpy(level).to(device) for level in levels], _bits(cost, flow)


def levels_above(
    flow: Flow, leaves: Level, labels: np.ndarray, effort: Effort, *, hierarchy: bool
) -> tuple[list[Tensor], float]:
    """As `search_levels`, on a CPU, where the finest level must be `labels`."""
    if not hierarchy:
        return [torch.from_numpy(labels)], _bits(leaves.partition(labels).cost(), flow)
    flat = Tree([leaves], [labels])
    _, parents = best_trial(
        flat.layers[1], effort.trials, effort.seed, effort.tolerance, hierarchy=True
    )
    tree = Tree(flat.layers, [labels, *parents]).without_idle_top()
    return [torch.from_numpy(level) for level in tree.parents], _bits(tree.cost, flow)


def _bits(cost: float, flow: Flow) -> float:
    return max(float(cost) / math.log(2) + float(array(flow.node_entropy).sum()), 0.0)


def best_trial(
    leaves: Level,
    trials: int,
    seed: int,
    tolerance: float | None = None,
    start: np.ndarray | None = None,
    hierarchy: bool = False,
) -> tuple[float, list[np.ndarray]]:
    """Its cost and its levels."""

    def run_trial(trial: int, _: int) -> tuple[float, list[np.ndarray]]:
        search = TwoLevelSearch(random.Random(trial << 32 | seed), tolerance)
        found = search.best_partition(leaves, start)
        if not hierarchy:
            return found.cost(), [compact(found.labels)]
        tree = best_tree(search, leaves, compact(found.labels))
        return tree.cost, tree.parents

    if is_large(leaves) and trials < torch.get_num_threads():  # then each uses all threads
        runs = [run_trial(trial, trial + 1) for trial in range(trials)]
    else:
        runs = run_ranges(run_trial, list(range(trials + 1)))
    return min(runs, key=lambda run: run[0])


def _checked_start(labels: Tensor, flow: Flow) -> np.ndarray:
    if not (
        isinstance(labels, Tensor) and is_integer(labels) and labels.shape == (flow.num_nodes,)
    ):
        raise ValueError(f"labels must be an integer tensor of shape ({flow.num_nodes},)")
    start = labels.cpu().unique(return_inverse=True)[1]
    if flow.batch is not None:
        start = (flow.batch * flow.num_nodes + start).unique(return_inverse=True)[1]
    return array(start)
