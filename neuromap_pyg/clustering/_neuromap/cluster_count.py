"""How a head finds the number of clusters: it starts with many, and trains in rounds.

Between rounds, the clusters that lost their nodes are dropped and the Markov time is set.
"""

import copy
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.training import Schedule, train
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding
from neuromap_pyg.clustering._neuromap.head import Cut, HeadObjective, PrototypeHead
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.select import Candidate, FeatureModel, modularity_on, select
from neuromap_pyg.clustering.labels import fill_empty_clusters

_EPOCHS, _LEARNING_RATE = 10, 0.05  # of a round, unless `Training` has others
_MAX_LOGITS = 1 << 25  # N K, beyond which the count is not doubled
_DYING = 0.25  # the share of its nodes that a dying cluster keeps through a round, at most
_MIXED, FEW = 0.2, 12  # a soft modularity, and the most clusters tried one by one below it
_CROWDED = 0.75  # the share of a start's clusters that survive where it had too few
_MIN_LINKS, _LINKS_PER_CLUSTER = 1 << 13, 128  # in the sample that a head trains on
_MIN_MIXED_LINKS = 1 << 15


@dataclass(frozen=True)
class Round:
    head: PrototypeHead
    objective: HeadObjective  #: what it trains on
    time_factor: float  #: on the Markov time of the objective's flow
    history: list[float]  #: the soft codelength of each epoch so far, on that flow as it is

    @cached_property
    def cut(self) -> Cut:
        return self.objective.cut(self.head)

    @cached_property
    def sizes(self) -> Tensor:
        return self.objective.sizes(self.head)

    def without(self, is_dropped: Tensor) -> "Round":
        if not is_dropped.any():
            return self
        return replace(self, head=self.head.only((~is_dropped).nonzero().flatten()))


def head_candidate(
    job: Job, walk: Graph, rows: Tensor, embedding: Embedding | None = None
) -> Candidate:
    """The clusters of a head on `rows`, trained on the map equation of the `walk`."""
    trainer = HeadTrainer(job, HeadObjective(rows, job.flow_on(walk), job.memory_budget))
    restarts = range(trainer.schedule.restarts)
    if job.num_clusters:
        # Surplus clusters find small communities, and exact ones keep large communities whole.
        rounds = [trainer.exactly(job.num_clusters, with_surplus=i % 2 == 0) for i in restarts]
        kept = select(rounds, lambda run: modularity_on(walk, trainer.labels(run.head)), 0.0)
        others, is_at_ceiling = [], False
    else:
        runs = [trainer.at_most(job.max_clusters) for _ in restarts]
        others = select(runs, lambda rounds: trainer.best_round(rounds).cut.modularity)
        kept, is_at_ceiling = trainer.best_round(others), trainer.is_at_ceiling(others)
    found = trainer.labels(kept.head)
    columns, labels = found.unique(return_inverse=True)
    model = None
    if embedding is not None:
        model = FeatureModel(embedding, trainer.objective, kept.head, columns)
    return Candidate(
        labels,
        job.markov_time * kept.time_factor,
        scales=[found if run is kept else trainer.labels(run.head) for run in others],
        history=kept.history,
        model=model,
        is_at_ceiling=is_at_ceiling,
    )


@dataclass(frozen=True)
class HeadTrainer:
    job: Job
    objective: HeadObjective

    @property
    def num_nodes(self) -> int:
        return self.job.graph.total_nodes

    @property
    def schedule(self) -> Schedule:
        """Of one round."""
        job, epochs, restarts = self.job, _EPOCHS, 1
        if job.num_clusters:
            restarts = 2 if job.is_small else 1
        else:
            epochs *= 2  # clusters take longer to die than to settle
        epochs = job.training.epochs or epochs
        return job.training.over(
            Schedule(epochs, epochs, _LEARNING_RATE, restarts, job.checkpoint, job.generator)
        )

    def exactly(self, count: int, with_surplus: bool) -> Round:
        """From `count` k-means clusters, or from those of twice as many that grow the most."""
        if with_surplus:
            run = self._shrunk(self._start(min(2 * count, self.num_nodes)), count)
        else:
            run = self._start(count, restarts=4)
        run = replace(run, head=PrototypeHead(run.head.prototypes, None, CONSTANTS.max_bias))
        return self._round_keeping(self._steadied(run), count)

    def at_most(self, cap: int | None) -> list[Round]:
        """A start and its rounds. The start doubles while it is too small for the clusters."""
        limit = min(cap or self._affordable, max(self.num_nodes // 2, 1))
        first = min(round(2 * self.num_nodes**0.5), CONSTANTS.width)
        start = self._start(min(first, 2 * limit, self.num_nodes))
        rounds = self._coarsened(self._shrunk(start, limit))
        while len(rounds[0].head) < limit and self._is_crowded(rounds):
            rounds = self._coarsened(self._start(min(2 * len(rounds[0].head), limit)))
        if self.job.chooses_time and self._is_mixed(self.best_round(rounds)):
            return rounds + self._few(min(limit, FEW))
        return rounds

    def best_round(self, rounds: list[Round]) -> Round:
        if not self.job.chooses_time:
            return rounds[-1]
        return select(rounds[:0:-1], lambda run: run.cut.modularity)  # the coarsest first

    def is_at_ceiling(self, rounds: list[Round]) -> bool:
        is_full = len(rounds[0].head) >= self._affordable
        return is_full and not self.job.max_clusters and self._is_crowded(rounds)

    @torch.no_grad()
    def labels(self, head: PrototypeHead) -> Tensor:
        """Of all nodes, as columns of the head. With `num_clusters`, none stays empty."""
        rows, ranks = self.objective.rows, self.objective.ranks

        def regret_of(column: int) -> Tensor:
            blocks = head.logit_blocks(rows)
            return ranks.gather(torch.cat([b.amax(1) - b[:, column] for b in blocks]))

        labels = ranks.gather(head.labels(rows))
        if self.job.num_clusters:
            fill_empty_clusters(labels, len(head), regret_of)
        return labels

    @property
    def _affordable(self) -> int:
        return max(CONSTANTS.width, _MAX_LOGITS // self.num_nodes)

    def _start(self, count: int, restarts: int = 1) -> Round:
        head = self.objective.start(count, self.job.generator, restarts)
        num_links = max(_MIN_LINKS, _LINKS_PER_CLUSTER * count)
        return Round(head, self.objective.sampled(num_links, self.job.generator), 1.0, [])

    def _steadied(self, run: Round) -> Round:
        """With a larger sample if its clusters are mixed, as noise would drown the gradient."""
        if run.objective is self.objective or not self._is_mixed(run):
            return run
        larger = max(run.objective, self._for_mixed, key=lambda objective: objective.total_nodes)
        return replace(run, objective=larger)

    @cached_property
    def _for_mixed(self) -> HeadObjective:
        return self.objective.sampled(_MIN_MIXED_LINKS, self.job.generator)

    def _is_crowded(self, rounds: list[Round]) -> bool:
        """Whether so many of the start's clusters survive that some may hold several."""
        return len(self.best_round(rounds).head) > _CROWDED * len(rounds[0].head)

    def _shrunk(self, run: Round, count: int) -> Round:
        for kept in (round((len(run.head) * count) ** 0.5), count):
            if kept < len(run.head):
                run = self._round_keeping(run, kept)
        return run

    def _coarsened(self, start: Round) -> list[Round]:
        """The `start`, then rounds in which clusters die at ever longer Markov times."""
        rounds = [start]
        for exit_flow in CONSTANTS.exit_flows:
            run, _, is_dying = self._watched_round(rounds[-1], exit_flow)
            is_mixed = self._is_mixed(run)
            is_dropped = run.sizes == 0 if is_mixed else is_dying
            rounds.append(self._steadied(run.without(is_dropped)))
            has_settled = len(rounds) > 2 and not is_mixed and not is_dropped.any()
            if has_settled or len(rounds[-1].head) == 1:
                break
        return rounds

    def _is_mixed(self, run: Round) -> bool:
        """Heavily mixed clusters form late, and then fall into one within a round or two."""
        return run.cut.modularity < _MIXED

    def _few(self, limit: int) -> list[Round]:
        """The last of the fits of 2, 3, … clusters that raises the modularity, if any does."""
        best, highest = [], 0.0
        for count in range(2, limit + 1):
            run = self.exactly(count, with_surplus=False)
            if run.cut.modularity <= highest:
                break
            best, highest = [run], run.cut.modularity
        return best

    def _watched_round(self, run: Round, exit_flow: float) -> tuple[Round, Tensor, Tensor]:
        """A round, the clusters from the largest down, and which lost most of their nodes."""
        before = run.sizes
        run = self._round(run, exit_flow)
        order = (run.sizes * (self.num_nodes + 1) + before).argsort(descending=True)
        return run, order, run.sizes <= _DYING * before

    def _round_keeping(self, run: Round, count: int) -> Round:
        """A round, then its `count` largest clusters. Those that were dying are put back."""
        before = run.head
        run, by_size, is_dying = self._watched_round(run, CONSTANTS.exit_flows[0])
        kept = by_size[:count]
        head, earlier, dying = run.head.only(kept), before.prototypes[kept], is_dying[kept]
        with torch.no_grad():
            # With the bias of the cluster that took its place, it wins the nodes around it back.
            successor = head(earlier).masked_fill(dying, -torch.inf).argmax(1)
            head.bias[dying] = head.bias[successor[dying]]
            head.prototypes[dying] = earlier[dying]
        return replace(run, head=head)

    def _round(self, run: Round, exit_flow: float) -> Round:
        """An automatic Markov time scales the flow between clusters to `exit_flow`.

        So it is long on a well-separated graph, and short where one cluster would be the optimum.
        """
        head, objective, time = copy.deepcopy(run.head), run.objective, 1.0
        if self.job.chooses_time:
            time = exit_flow / max(run.cut.exit_rate, exit_flow / 10)
        seen: list[Tensor] = []

        def loss() -> Tensor:
            sums = objective.sums(head)
            seen.append(sums.detach())
            return objective.bits(sums, time)[0]

        train(head, loss, self.schedule, self.job.bar, stochastic=False, notes=seen)
        self.objective.ranks.agree_on(*(parameter.detach() for parameter in head.parameters()))
        return Round(head, objective, time, run.history + objective.bits(torch.cat(seen)).tolist())
