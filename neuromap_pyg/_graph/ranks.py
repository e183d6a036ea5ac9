"""The processes that hold a graph. Usually there is one, and every method here is trivial.

`shard.DistributedRanks` overrides them with collectives, for a graph whose nodes are shared out.
"""

from typing import TypeVar

from torch import Tensor

from neuromap_pyg._kernels.map_equation.cluster_sums import cluster_sums
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

Value = TypeVar("Value")


class Ranks:
    """One process that holds every node."""

    is_distributed = False
    is_first = True
    first_node = 0  #: the id of the first node held here

    def own(self, rows: Tensor) -> Tensor:
        """The values of the nodes held here, from those of all nodes."""
        return rows

    def gather(self, rows: Tensor) -> Tensor:
        """The values [N] or [N, K] of all nodes, from those of the nodes held here."""
        return rows

    def sum(self, partial: Tensor) -> Tensor:
        """A sum over all nodes, from the sum over those held here."""
        return partial

    def product(self, links: Csr, rows: Tensor) -> Tensor:
        """`links @ rows`, where both hold the rows of this process's nodes."""
        return spmm(links, rows)

    def cluster_sums(
        self, scores: Tensor, links: Csr, masses: Tensor, node_ptr: Tensor, from_logits: bool
    ) -> Tensor:
        """The kernel of that name, over all nodes."""
        return cluster_sums(scores, links, masses, node_ptr, from_logits)

    def agree_on(self, *tensors: Tensor | None) -> None:
        """Overwrite `tensors` with the first rank's: across machines, solvers differ in signs."""

    def sum_gradients(self, *tensors: Tensor) -> None:
        """Complete the gradient of `tensors`, which every rank applies to its own nodes."""

    def from_each(self, value: Value) -> list[Value]:
        """Every rank's `value`, the first rank's first."""
        return [value]


ONE_PROCESS = Ranks()
