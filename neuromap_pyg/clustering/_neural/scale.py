"""How a fit uses memory, disk and other processes. None of it changes what is computed."""

from dataclasses import dataclass
from numbers import Real
from os import PathLike

import torch

from neuromap_pyg._kernels.runtime.resources import memory_limit


@dataclass(frozen=True)
class Scale:
    """Settings for large graphs and long fits.

    Args:
        memory_budget: Bytes for the default encoder's arrays that are one cluster count wide. Above
            it, training runs in chunks. By default a quarter of the job's RAM, or half of a GPU's.
        checkpoint: A folder for the state of training. The same fit resumes from it after a kill,
            and removes its file when done.
        checkpoint_seconds: The least time between two writes.
        distributed: Whether all ranks of `torch.distributed` run this fit together.

    Example:
        >>> from neuromap_pyg import Neuromap
        >>> model = Neuromap(scale=Scale(memory_budget=2e9, checkpoint="checkpoints"))
    """

    memory_budget: float | None = None
    checkpoint: str | PathLike[str] | None = None
    checkpoint_seconds: float = 30.0
    distributed: bool = False

    def __post_init__(self) -> None:
        budget = self.memory_budget
        if budget is not None and not (isinstance(budget, Real) and budget > 0):
            raise ValueError(f"memory_budget must be a positive number of bytes, not {budget!r}")
        if self.distributed and not torch.distributed.is_initialized():
            raise ValueError("distributed=True needs torch.distributed.init_process_group first")

    def budget_on(self, device: torch.device) -> float:
        # Total, not free, memory: the same call should take the same path every time.
        if self.memory_budget is not None:
            return self.memory_budget
        return memory_limit(device) / (2 if device.type == "cuda" else 4)
