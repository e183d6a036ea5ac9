"""Run Python on torch's own OpenMP threads, through libgomp's entry point.

After each op those threads spin for milliseconds, and take the cores from any others. With a pool
of Python's threads the loss and its gradient take 1.4 to 1.5 times as long at 20,000 nodes.
"""

import ctypes
import itertools
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_torch_library = ctypes.CDLL(torch._C.__file__) if sys.platform == "linux" else None
_start: Any = getattr(_torch_library, "GOMP_parallel_start", None)
_join: Any = getattr(_torch_library, "GOMP_parallel_end", None)
_process = os.getpid()


def has_torch_threads() -> bool:
    return _start is not None and os.getpid() == _process  # a fork leaves the threads behind


def run_on_torch_threads(task: Callable[[], None], count: int) -> None:
    """Call `task` once on each of `count` of them. It may raise only on the calling thread."""
    tickets = itertools.count(1)

    @_Task
    def run_if_needed(_: object) -> None:
        if next(tickets) < count:
            task()

    # The whole team is called, since libgomp ends the threads that a smaller one leaves out.
    team_size = torch.get_num_threads()
    try:
        _start(run_if_needed, None, team_size)
        task()  # not as a callback, where Ctrl-C would be lost
    finally:
        _join()
