"""Let a killed fit resume.

A fit is a fixed sequence of training runs with cheaper, repeatable steps between them. The file
holds each run's latest state. A resumed fit repeats those steps, and each run picks up its state.
"""

import copy
import hashlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from neuromap_pyg import __version__
from neuromap_pyg._graph.ranks import ONE_PROCESS
from neuromap_pyg._graph.shard import DistributedRanks
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg.clustering._neural.scale import Scale
from neuromap_pyg.clustering._neural.tensor_file import load_verified, save_atomically

FORMAT, VERSION = "neuromap_pyg.checkpoint", 1
_HASH_ROWS = 1 << 16

State = dict[str, Any]


class Checkpoint:
    """The file of one fit, named after its `settings` and `inputs`, so no other fit reads it."""

    def __init__(self, scale: Scale, settings: str, inputs: Iterable[Tensor | Csr | None]) -> None:
        assert scale.checkpoint is not None
        self.interval, self.written = scale.checkpoint_seconds, time.monotonic()
        ranks = DistributedRanks() if scale.distributed else ONE_PROCESS
        self.writes = ranks.is_first
        digests = ranks.from_each(_digest(settings, inputs))
        self.path = Path(scale.checkpoint) / f"neuromap-{_digest(''.join(digests), [])}.pt"
        runs: list[State] = []
        if self.writes:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if self.path.exists():
                runs = load_verified(self.path, ": delete it to start the fit afresh")["runs"]
        self.runs, self.current = ranks.from_each(runs)[0], -1

    def next_run(self) -> State | None:
        """The stored state of the training run that starts now, if it got that far."""
        self.current += 1
        return self.runs[self.current] if self.current < len(self.runs) else None

    def offer(self, state: Callable[[], State], finished: bool) -> None:
        due = time.monotonic() - self.written >= self.interval
        if not self.writes or not (due or finished):
            return
        self.runs[self.current : self.current + 1] = [copy.deepcopy(state())]
        if due:
            save_atomically({"format": FORMAT, "version": VERSION, "runs": self.runs}, self.path)
            self.written = time.monotonic()

    def remove(self) -> None:
        if self.writes:
            self.path.unlink(missing_ok=True)


def _digest(settings: str, inputs: Iterable[Tensor | Csr | None]) -> str:
    digest = hashlib.sha256(f"{__version__} {settings}".encode())
    for item in inputs:
        for tensor in (item.ptr, item.col, item.weight) if isinstance(item, Csr) else (item,):
            digest.update(repr(None if tensor is None else (tensor.shape, tensor.dtype)).encode())
            for rows in () if tensor is None else torch.atleast_1d(tensor).split(_HASH_ROWS):
                digest.update(rows.detach().cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:24]
