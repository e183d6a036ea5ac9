"""One config under `torchrun`: every rank runs every cell, and the first alone writes."""

import atexit
import os
from datetime import timedelta

import torch
import torch.distributed as distributed

from neuromap_pyg.clustering.base import resolve_device

from .cell import Cell
from .plan import UsageError
from .runner import Runner

_LOST_RANK_TIMEOUT = timedelta(minutes=10)


def join_ranks(runner: Runner, cells: list[Cell], device: str) -> tuple[list[Cell], bool]:
    """The cells that the first rank's folder lacks, and whether this rank is the first."""
    if runner.time_limit is not None or runner.stop_after is not None:
        raise UsageError("under torchrun all ranks run in step: set time_limit and stop_after null")
    runner.workers = 0
    on_gpu = resolve_device(device).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_LOST_RANK_TIMEOUT)
    atexit.register(distributed.destroy_process_group)
    is_first = distributed.get_rank() == 0
    todo = [[is_first and not runner.store.is_done(cell, None) for cell in cells]]
    distributed.broadcast_object_list(todo)
    return [cell for cell, wanted in zip(cells, todo[0], strict=True) if wanted], is_first
