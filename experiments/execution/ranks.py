"""One config under `torchrun`: every rank runs every cell, and the first alone writes."""

import atexit
import os
from datetime import timedelta

import torch
import torch.distributed as distributed

from neuromap_pyg.clustering.base import resolve_device

from ..cell import Cell
from ..plan import UsageError
from .execute import execute, prepare_process
from .runner import Runner

_LOST_RANK_TIMEOUT = timedelta(minutes=10)


def join_ranks(runner: Runner, pending: list[Cell], device: str) -> bool:
    """Whether this rank is the first. Any other returns once it has run the first's cells."""
    if runner.time_limit is not None or runner.stop_after is not None:
        raise UsageError("under torchrun all ranks run in step: set time_limit and stop_after null")
    runner.workers = 0
    on_gpu = resolve_device(device).type == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=_LOST_RANK_TIMEOUT)
    atexit.register(distributed.destroy_process_group)
    message = [pending]
    distributed.broadcast_object_list(message)
    if distributed.get_rank() == 0:
        return True
    prepare_process(runner.code_paths, runner.threads)
    for cell in message[0]:
        execute(cell, files=None)
    return False
