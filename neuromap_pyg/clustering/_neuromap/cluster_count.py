"""How the number of clusters is chosen: the head starts with many, and trains in rounds.

Between rounds, the clusters that lost their nodes are dropped and the Markov time is set.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from neuromap_pyg.clustering._neural.training import Schedule, train
from neuromap_pyg.clustering._neuromap.head import HeadObjective, PrototypeHead

# An automatic Markov time scales the flow between clusters to these values, round by round. So it
# is long on a well-separated graph, and short where mixing would make one cluster the optimum.
_EXIT_FLOWS = (0.5, 0.6, 0.7, 0.8, 0.9)
_MAX_MARKOV_TIME = 10.0
_MAX_BIAS = 0.1
_FIRST_COUNT, _MAX_COUNT = 64, 512
# N K, beyond which the count is not doubled.
_MAX_LOGITS, _MAX_LOGITS_BEFORE_SEARCH = 1 << 25, 1 << 19
_WEAK_MODULARITY, _FEW = 0.2, 12
_DYING = 0.25  # a cluster that keeps less than this share of its nodes through a round
_NEAR_BEST, _PAST_BEST = 0.02, 0.1  # shortfalls of modularity, as shares of the highest


class FittedHead(NamedTuple):
    head: PrototypeHead
    markov_time: float  #: the factor on the objective's flow in the last round
    history: list[float]  #: the soft codelength of each epoch, on the objective's own flow
    cost: float = 0.0  #: what restarts are compared by


@dataclass(frozen=True)
class HeadTrainer:
    """`schedule` is that of one round. Without `choose_time` the flow is used as it is."""

    objective: HeadObjective
    num_nodes: int
    schedule: Schedule
    choose_time: bool
    bar: tqdm
    before_search: bool = False  #: whether a search follows, which finds the count itself

    def fit(self, num_clusters: int | None, max_clusters: int | None) -> FittedHead:
        runs = (
            self._exactly(num_clusters) if num_clusters else self._at_most(max_clusters)
            for _ in range(self.schedule.restarts)
        )
        return min(runs, key=lambda run: run.cost)

    def _exactly(self, count: int) -> FittedHead:
        run = self._shrunk(min(2 * count, self.num_nodes), count)
        run = run._replace(head=PrototypeHead(run.head.prototypes, None, _MAX_BIAS))
        run = self._round_keeping(run, count)
        return run._replace(cost=self.objective.hard_bits(run.head))

    def _at_most(self, cap: int | None) -> FittedHead:
        """Start with twice as many clusters for as long as nearly all of them survive."""
        max_logits = _MAX_LOGITS_BEFORE_SEARCH if self.before_search else _MAX_LOGITS
        affordable = max_logits // self.num_nodes
        limit = max(_FIRST_COUNT, min(_MAX_COUNT, affordable))
        if cap:
            limit = min(cap, limit) if self.before_search else cap
        limit = min(limit, max(self.num_nodes // 2, 1))
        start = min(round(2 * self.num_nodes**0.5), _FIRST_COUNT, 2 * limit, self.num_nodes)
        first = self._shrunk(start, min(start, limit))
        if self.before_search and affordable < _FIRST_COUNT:
            run = self._round(first, _EXIT_FLOWS[0])
            return run._replace(cost=self.objective.hard_bits(run.head))
        best = self._coarsened(first)
        while start < limit and len(best.head) > 0.8 * start:
            start = min(2 * start, limit)
            wider = self._coarsened(self._shrunk(start, start))
            if wider.cost >= best.cost:
                break
            best = wider
        if self.choose_time and -best.cost < _WEAK_MODULARITY:
            return min([best, *self._few(min(limit, _FEW))], key=lambda run: run.cost)
        return best

    def _few(self, limit: int) -> Iterator[FittedHead]:
        """Fits of 2, 3, … clusters for as long as the modularity rises.

        A few heavily mixed clusters cost more bits than one, so free rounds run past them.
        """
        highest = 0.0
        for count in range(2, limit + 1):
            run = self._exactly(count)
            modularity = self.objective.cut(run.head).modularity
            if modularity <= highest:
                return
            highest = modularity
            yield run._replace(cost=-modularity)

    def _shrunk(self, start: int, count: int) -> FittedHead:
        """Of `start` k-means clusters, the `count` that the map equation lets grow the most."""
        run = FittedHead(self.objective.start(start, self.schedule.generator), 1.0, [])
        for kept in (round((start * count) ** 0.5), count):
            if kept < len(run.head):
                run = self._round_keeping(run, kept)
        return run

    def _coarsened(self, run: FittedHead) -> FittedHead:
        """Let clusters die at ever longer Markov times, and choose a round by its modularity."""
        rounds: list[FittedHead] = []
        best = -1.0
        for exit_flow in _EXIT_FLOWS:
            run = self._round(run, exit_flow)
            run = run._replace(head=run.head.only(self.objective.sizes(run.head).nonzero()[:, 0]))
            if self.choose_time:
                modularity = self.objective.cut(run.head).modularity
                rounds.append(run._replace(cost=-modularity))
                best = max(best, modularity)
                if modularity < best - _PAST_BEST * abs(best):
                    break
            if len(run.head) == 1:
                break
        if not self.choose_time:
            return run._replace(cost=self.objective.hard_bits(run.head))
        return [run for run in rounds if -run.cost >= best - _NEAR_BEST * abs(best)][-1]

    def _round_keeping(self, run: FittedHead, count: int) -> FittedHead:
        """A round, then its `count` largest clusters. Those that were dying are put back."""
        before, sizes_before = run.head, self.objective.sizes(run.head)
        run = self._round(run, _EXIT_FLOWS[0])
        sizes = self.objective.sizes(run.head)
        kept = (sizes * (self.num_nodes + 1) + sizes_before).argsort(descending=True)[:count]
        head, earlier = run.head.only(kept), before.prototypes[kept]
        dying = (sizes < _DYING * sizes_before)[kept]
        with torch.no_grad():
            # With the bias of the cluster that took its place, it wins the nodes around it back.
            successor = head(earlier).masked_fill(dying, -torch.inf).argmax(1)
            head.bias[dying] = head.bias[successor[dying]]
            head.prototypes[dying] = earlier[dying]
        return run._replace(head=head)

    def _round(self, run: FittedHead, exit_flow: float) -> FittedHead:
        head, time = copy.deepcopy(run.head), 1.0
        if self.choose_time:
            time = exit_flow / max(self.objective.cut(head).exit_rate, exit_flow / _MAX_MARKOV_TIME)
        seen: list[Tensor] = []

        def loss() -> Tensor:
            sums = self.objective.sums(head)
            seen.append(sums.detach())
            return self.objective.bits(sums, time)[0]

        train(head, loss, self.schedule, self.bar, stochastic=False, notes=seen)
        return FittedHead(head, time, run.history + self.objective.bits(torch.cat(seen)).tolist())
