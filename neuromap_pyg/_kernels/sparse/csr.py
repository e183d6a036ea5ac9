"""The sparse matrix that every kernel reads."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuromap_pyg._kernels.runtime.arrays import run_sums, spread
from neuromap_pyg._kernels.runtime.threads import array, kernel, run_ranges, split_rows
from neuromap_pyg._kernels.sparse import csr_build
from neuromap_pyg._kernels.sparse.weights import kernel_weights


@dataclass(frozen=True, eq=False)
class Csr:
    """Compressed rows with ascending columns and no repeated entry. Never written in place."""

    ptr: Tensor  #: int64 [rows + 1]
    col: Tensor  #: int32 [entries]
    weight: Tensor | None  #: float32 or float64 [entries]; None where every weight is 1
    num_cols: int

    @staticmethod
    def from_entries(
        row: Tensor, col: Tensor, weight: Tensor | None, shape: tuple[int, int]
    ) -> "Csr":
        """From int64 indices known to be in range. Repeats add up; gradients reach `weight`."""
        if found := csr_build.if_coalesced(row, col, shape[0]):
            ptr, col = found
            return Csr(ptr, col, weight, shape[1])
        ptr, col, origin = csr_build.sort_entries(row, col, shape, track=weight is not None)
        if weight is not None and origin is not None:
            weight = weight.index_select(0, origin)
        ptr, col, slot = csr_build.merge_repeats(ptr, col)
        if slot is not None:
            weight = torch.ones_like(slot, dtype=torch.float32) if weight is None else weight
            weight = weight.new_zeros(len(col)).index_add(0, slot, weight)
        return Csr(ptr, col, weight, shape[1])

    @property
    def num_rows(self) -> int:
        return self.ptr.numel() - 1

    @property
    def num_entries(self) -> int:
        return self.col.size(0)

    @property
    def device(self) -> torch.device:
        return self.ptr.device

    @property
    def pattern(self) -> tuple[np.ndarray, np.ndarray]:
        """`ptr` and `col` of a CPU matrix, as kernels read them."""
        return array(self.ptr), array(self.col)

    def rows(self) -> Tensor:
        """The row of every entry, int64."""
        return csr_build.expand_rows(self.ptr, self.col)

    def entries_of(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """For each entry of the given `rows`: its row's place in `rows`, and its own in `col`."""
        starts = self.ptr[rows]
        group, place = spread(self.ptr[rows + 1] - starts)
        return group, starts[group] + place

    def values(self, dtype: torch.dtype) -> Tensor:
        """The weights, ones included."""
        if self.weight is None:
            return torch.ones(self.num_entries, dtype=dtype, device=self.device)
        return self.weight.to(dtype)

    def with_weight(self, weight: Tensor | None) -> "Csr":
        return replace(self, weight=weight)

    def row_sums(self) -> Tensor:
        """float64 [rows]."""
        if self.weight is None:
            return self.ptr.diff().double()
        if self.num_entries == 0:
            return torch.zeros(self.num_rows, dtype=torch.float64, device=self.device)
        if not self.ptr.is_cpu or self.weight.requires_grad:
            return run_sums(self.weight.double(), self.ptr.diff())
        ptr, out = array(self.ptr), np.empty(self.num_rows)
        run_ranges(_sum_rows, split_rows(ptr), ptr, array(self.weight), out)
        return torch.from_numpy(out)

    @cached_property
    def is_symmetric(self) -> bool:
        if self.num_rows != self.num_cols:
            return False
        if self.ptr.is_cpu:
            return csr_build.mirrors_itself(*self.pattern, kernel_weights(self.weight))
        return self.equals(self.transposed)

    def known_symmetric(self) -> "Csr":
        """This matrix, which the caller has built to be symmetric, spared the check."""
        vars(self)["is_symmetric"] = True
        return self

    def equals(self, other: "Csr") -> bool:
        if not (torch.equal(self.ptr, other.ptr) and torch.equal(self.col, other.col)):
            return False
        unweighted = self.weight is None and other.weight is None
        return unweighted or torch.equal(self.values(torch.float64), other.values(torch.float64))

    @cached_property
    def transposed(self) -> "Csr":
        track = self.weight is not None
        ptr, col, origin = csr_build.transpose_entries(self.ptr, self.col, self.num_cols, track)
        weight = None
        if self.weight is not None and origin is not None:
            with torch.enable_grad():  # the result is kept, perhaps beyond a `no_grad` block
                weight = self.weight.index_select(0, origin)
        return Csr(ptr, col, weight, self.num_rows)

    def plus_transpose(self) -> "Csr":
        """M + Mᵀ."""
        return self.plus(self.transposed)

    def plus(self, other: "Csr") -> "Csr":
        """The sum with a matrix of the same shape."""
        ptr, col, mine, theirs = csr_build.unite(self.ptr, self.col, other.ptr, other.col)
        dtype = torch.float32 if self.weight is None else self.weight.dtype
        weight = torch.zeros(len(col), dtype=dtype, device=self.device)
        weight.index_add_(0, mine, self.values(dtype)).index_add_(0, theirs, other.values(dtype))
        return replace(self, ptr=ptr, col=col, weight=weight)

    def following(self, direction: str) -> "Csr":
        """M for "out", Mᵀ for "in", and their entrywise maximum for "all"."""
        if direction == "out" or self.is_symmetric:
            return self
        other = self.transposed
        if direction == "in":
            return other
        ptr, col, mine, theirs = csr_build.unite(self.ptr, self.col, other.ptr, other.col)
        weight = None
        if self.weight is not None and other.weight is not None:
            weight = self.weight.new_zeros(len(col)).index_add_(0, mine, self.weight)
            weight = weight.scatter_reduce(0, theirs, other.weight, "amax")
        return replace(self, ptr=ptr, col=col, weight=weight)

    def select(self, keep: Tensor) -> "Csr":
        """The entries where `keep` is true."""
        ptr = torch.nn.functional.pad(keep.cumsum(0), (1, 0))[self.ptr]
        weight = None if self.weight is None else self.weight[keep]
        return replace(self, ptr=ptr, col=self.col[keep], weight=weight)

    def without_zeros(self) -> "Csr":
        if self.weight is None or self.weight.all():
            return self
        return self.select(self.weight != 0)

    def without_diagonal(self) -> "Csr":
        if self.ptr.is_cpu and not csr_build.has_diagonal(*self.pattern):
            return self
        return self.select(self.rows() != self.col)

    def to(self, device: torch.device | str) -> "Csr":
        ptr = self.ptr.to(device)
        if ptr is self.ptr:
            return self
        weight = None if self.weight is None else self.weight.to(device)
        return replace(self, ptr=ptr, col=self.col.to(device), weight=weight)

    def to_scipy(self) -> Any:
        """A float64 `scipy.sparse.csr_matrix` that shares no memory with this one."""
        from scipy.sparse import csr_matrix

        parts = self.values(torch.float64), self.col, self.ptr
        shape = self.num_rows, self.num_cols
        return csr_matrix(tuple(array(part.cpu()) for part in parts), shape=shape, copy=True)


@kernel
def _sum_rows(start: int, stop: int, ptr: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    for row in range(start, stop):
        total = 0.0
        for entry in range(np.uint64(ptr[row]), np.uint64(ptr[row + 1])):
            total += weight[entry]
        out[row] = total
