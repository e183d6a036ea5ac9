"""One rank's rows of a sparse matrix that the ranks of `torch.distributed` hold together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.distributed as distributed
from torch import Tensor

from neuromap_pyg._kernels.backend import new_matrix
from neuromap_pyg._kernels.csr import Csr

_MIN_SLICE_COLUMNS = 8  # a narrower gather wastes most of each cache line


@dataclass(frozen=True, eq=False)
class RowShare(Csr):
    """Columns keep their global ids. A dense factor is shared out by rows in the same way."""

    bounds: tuple[int, ...]  #: rank r holds the rows `bounds[r] : bounds[r + 1]`

    @property
    def own(self) -> slice:
        rank = distributed.get_rank()
        return slice(self.bounds[rank], self.bounds[rank + 1])

    def gather(self, rows: Tensor) -> Tensor:
        """The rows [N, K] of all ranks, from this rank's."""
        whole = new_matrix(rows, self.num_cols, rows.size(1))
        whole[self.own] = rows.detach()
        for rank, (start, stop) in enumerate(pairwise(self.bounds)):
            if start < stop:
                distributed.broadcast(whole[start:stop], rank)
        return whole

    def gather_in_slices(self, rows: Tensor) -> Iterator[Tensor]:
        """`gather`, a few columns at a time, so that no slice is much larger than `rows`."""
        width = max(-(-rows.size(1) // (len(self.bounds) - 1)), _MIN_SLICE_COLUMNS)
        return map(self.gather, rows.split(width, dim=1))


def at_columns(links: Csr, values: Tensor) -> Tensor:
    """A value for each column of `links`, from a value for each of the rows held here."""
    return links.gather(values.unsqueeze(1)).squeeze(1) if isinstance(links, RowShare) else values


def over_ranks(links: Csr, partial: Tensor) -> Tensor:
    """The sum of `partial` over the ranks that share `links`; itself if they are not shared.

    Every rank goes on to compute the same thing from the sum, so a gradient passes unchanged.
    """
    if not isinstance(links, RowShare):
        return partial
    total = partial.detach().clone(memory_format=torch.contiguous_format)
    distributed.all_reduce(total)
    return total + (partial - partial.detach()) if partial.requires_grad else total
