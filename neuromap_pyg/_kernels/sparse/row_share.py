"""One rank's rows of a sparse matrix that the ranks of `torch.distributed` hold together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.distributed as distributed
from torch import Tensor

from neuromap_pyg._kernels.runtime.backend import new_matrix
from neuromap_pyg._kernels.sparse.csr import Csr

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
    """The values [N] or [N, K] of all nodes, from those of the rows held here."""
    if not isinstance(links, RowShare):
        return values
    return (
        links.gather(values.unsqueeze(1)).squeeze(1) if values.dim() == 1 else links.gather(values)
    )


def own_rows(links: Csr) -> slice:
    """The global ids of the rows held here."""
    return links.own if isinstance(links, RowShare) else slice(0, links.num_rows)


def node_mean(links: Csr, rows: Tensor) -> Tensor:
    """The mean over all nodes of a square `links`, from the `rows` held here."""
    return over_ranks(links, rows.sum(0)) / links.num_cols


def agree_on(links: Csr, *tensors: Tensor | None) -> None:
    """Overwrite `tensors` with the first rank's. Across machines, solvers differ even in signs."""
    for tensor in tensors if isinstance(links, RowShare) else ():
        if tensor is not None:
            first = tensor.contiguous()
            distributed.broadcast(first, 0)
            tensor.copy_(first)


def sum_gradient_over_ranks(links: Csr, *tensors: Tensor) -> None:
    """Complete the gradient of `tensors`, which every rank applies to its own rows."""
    for tensor in tensors:
        if isinstance(links, RowShare) and tensor.requires_grad:
            tensor.register_hook(lambda grad: over_ranks(links, grad))


def over_ranks(links: Csr, partial: Tensor) -> Tensor:
    """The sum of `partial` over the ranks that share `links`; itself if they are not shared.

    Every rank goes on to compute the same thing from the sum, so a gradient passes unchanged.
    """
    if not isinstance(links, RowShare):
        return partial
    total = partial.detach().clone(memory_format=torch.contiguous_format)
    distributed.all_reduce(total)
    return total + (partial - partial.detach()) if partial.requires_grad else total
