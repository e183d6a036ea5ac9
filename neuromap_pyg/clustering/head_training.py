"""Train the prototype head in rounds, between which clusters are dropped and the time is set."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from neuromap_pyg.clustering.head import HeadObjective, PrototypeHead
from neuromap_pyg.clustering.training import Schedule, train

# An automatic Markov time scales the flow between clusters to these values, round by round. So it
# is long on a well-separated graph, and short where mixing would make one cluster the optimum.
_EXIT_FLOWS = (0.5, 0.6, 0.7, 0.8, 0.9)
_MAX_MARKOV_TIME = 10.0
_MAX_BIAS = 0.1
_FIRST_COUNT, _MAX_COUNT, _MAX_LOGITS = 64, 512, 1 << 27
_TOLERANCE = 0.0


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

    def fit(self, num_clusters: int | None, max_clusters: int | None) -> FittedHead:
        runs = (
            self._exactly(num_clusters, 2 - restart % 2)
            if num_clusters
            else self._at_most(max_clusters)
            for restart in range(self.schedule.restarts)
        )
        return min(runs, key=lambda run: run.cost)

    def _exactly(self, count: int, surplus: int) -> FittedHead:
        run = self._shrunk(min(surplus * count, self.num_nodes), count)
        run = self._round(run._replace(head=PrototypeHead(run.head.prototypes, None, _MAX_BIAS)))
        return run._replace(cost=self.objective.hard_bits(run.head))

    def _at_most(self, cap: int | None) -> FittedHead:
        """Start with twice as many clusters for as long as nearly all of them survive."""
        limit = cap or max(_FIRST_COUNT, min(_MAX_COUNT, _MAX_LOGITS // self.num_nodes))
        limit = min(limit, max(self.num_nodes // 2, 1))
        start = min(round(2 * self.num_nodes**0.5), _FIRST_COUNT, 2 * limit, self.num_nodes)
        best = self._coarsened(self._shrunk(start, min(start, limit)))
        while start < limit and len(best.head) > 0.9 * start:
            start = min(2 * start, limit)
            wider = self._coarsened(self._shrunk(start, start))
            if wider.cost >= best.cost and not self._is_finer_by_hard_modularity(wider, best):
                break
            best = wider
        return best

    def _is_finer_by_hard_modularity(self, wider: FittedHead, best: FittedHead) -> bool:
        return False

    def _shrunk(self, start: int, count: int) -> FittedHead:
        """Of `start` k-means clusters, the `count` that the map equation lets grow the most."""
        run = FittedHead(self.objective.start(start), 1.0, [])
        for kept in (round((start * count) ** 0.5), count):
            if kept < len(run.head):
                run = self._round(run)
                order = self.objective.sizes(run.head).argsort(descending=True, stable=True)
                run = run._replace(head=run.head.only(order[:kept]))
        return run

    def _coarsened(self, run: FittedHead) -> FittedHead:
        """Let clusters die at ever longer Markov times; keep the round of highest modularity."""
        rounds: list[FittedHead] = []
        exit_rate = None
        for exit_flow in _EXIT_FLOWS:
            run = self._round(run, exit_flow, exit_rate)
            run = run._replace(head=run.head.only(self.objective.sizes(run.head).nonzero()[:, 0]))
            if not self.choose_time:
                continue
            exit_rate, modularity = self.objective.cut(run.head)
            # The next round trains `run.head` in place, so a copy is kept.
            rounds.append(run._replace(head=run.head.only(slice(None)), cost=-modularity))
            if len(rounds) > 1 and rounds[-1].cost > rounds[-2].cost * (1 - _TOLERANCE):
                break
        if not self.choose_time:
            return run._replace(cost=self.objective.hard_bits(run.head))
        best = min(run.cost for run in rounds)
        return [run for run in rounds if run.cost <= best + abs(best) * _TOLERANCE][-1]

    def _round(
        self, run: FittedHead, exit_flow: float = _EXIT_FLOWS[0], exit_rate: float | None = None
    ) -> FittedHead:
        head, time = run.head, 1.0
        if self.choose_time:
            exit_rate = self.objective.cut(head).exit_rate if exit_rate is None else exit_rate
            time = exit_flow / max(exit_rate, exit_flow / _MAX_MARKOV_TIME)
        seen: list[Tensor] = []

        def loss() -> Tensor:
            sums = self.objective.sums(head)
            seen.append(sums.detach())
            return self.objective.bits(sums, time)[0]

        train(head, loss, self.schedule, self.bar, stochastic=False)
        return FittedHead(head, time, run.history + self.objective.bits(torch.cat(seen)).tolist())
