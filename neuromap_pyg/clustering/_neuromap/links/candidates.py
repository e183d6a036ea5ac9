"""Candidates from the links alone."""

from dataclasses import dataclass, replace
from functools import cached_property

from torch import Tensor

from neuromap_pyg._kernels.runtime.threads import array
from neuromap_pyg.clustering._neuromap.cluster_count import head_candidate
from neuromap_pyg.clustering._neuromap.embedding.rows import embed_structure
from neuromap_pyg.clustering._neuromap.job import Job
from neuromap_pyg.clustering._neuromap.links.groups import Modules
from neuromap_pyg.clustering._neuromap.links.scales import Scales, regions_above, scales_above
from neuromap_pyg.clustering._neuromap.links.walk import LinkWalk
from neuromap_pyg.clustering._neuromap.links.weak import (
    best_of_rivals,
    is_below_chance,
    is_weak,
    with_verdict,
)
from neuromap_pyg.clustering._neuromap.select import Candidate, select

_MAX_TWO_MODE_NODES_WITH_RIVALS = 1 << 16


@dataclass(frozen=True)
class LinkSource:
    walk: LinkWalk
    stride: int = 1  #: the steps after which the walker is among nodes of its own type again

    @staticmethod
    def of(job: Job) -> "LinkSource":
        return LinkSource(LinkWalk.of(job))

    @cached_property
    def with_own_count(self) -> Candidate:
        """With as many clusters as the links hold."""
        walk, job = self.walk, self.walk.job
        if job.may_search and job.chooses_time:
            found = walk.searched(walk.leaves)
            are_weak = is_weak(walk, found) or is_below_chance(walk, found)
            if are_weak and self._are_rivals_spared():
                return self._at_scales(found, regions_above(self._modules(found.labels)))
            return self._merged(best_of_rivals(walk, found) if are_weak else found, are_weak)
        found = walk.searched(walk.leaves, trials=2) if job.may_search else walk.spectral(job)
        return with_verdict(walk, found) if is_weak(walk, found) else found

    def with_asked_count(self, found: Candidate | None = None) -> Candidate:
        """That, or those `found`; or a head's, where `num_clusters` or `max_clusters` asks."""
        job, found = self.walk.job, found or self.with_own_count
        is_over_cap = job.max_clusters and found.num_clusters > job.max_clusters
        if job.may_search and (job.num_clusters or is_over_cap):
            return self._counted(found)
        return found

    def unions(self, found: Candidate, resolution: float = 1.0) -> Tensor:
        """The unions of the finest clusters `found` that have the most modularity."""
        return self.walk.tensor(self._modules(found.scales[0]).best_unions(resolution))

    def _are_rivals_spared(self) -> bool:
        """Two-mode modules are often mere stars, and in a large graph their regions will do."""
        is_large = len(self.walk.leaves) > _MAX_TWO_MODE_NODES_WITH_RIVALS
        return self.stride > 1 and is_large and self.walk.evidence.is_beyond_chance

    def _modules(self, labels: Tensor) -> Modules:
        return Modules(self.walk.leaves, array(labels.cpu()), self.walk.rng)

    def _merged(self, modules: Candidate, are_weak: bool) -> Candidate:
        scales = scales_above(self._modules(modules.labels), are_weak, self.stride)
        return self._at_scales(modules, scales)

    def _at_scales(self, modules: Candidate, scales: Scales) -> Candidate:
        partitions = list(map(self.walk.tensor, scales.partitions))
        time = scales.markov_time or modules.markov_time
        return replace(
            modules, labels=partitions[scales.chosen], markov_time=time, scales=partitions
        )

    def _counted(self, found: Candidate) -> Candidate:
        """With `num_clusters`, or at most `max_clusters`."""
        walk, job, scales = self.walk, self.walk.job, found.scales or [found.labels]
        count = job.num_clusters or job.max_clusters or 0
        groups = list(map(walk.tensor, self._modules(scales[0]).groupings(count)))
        trained = head_candidate(
            job, walk.graph, embed_structure(walk.graph, groups, job.generator)
        )
        fitting = [replace(found, labels=s) for s in scales if s.max() + 1 == job.num_clusters]
        kept = select([*fitting, trained], walk.modularity)
        return replace(kept, scales=scales, caveats=found.caveats, is_chance=found.is_chance)
