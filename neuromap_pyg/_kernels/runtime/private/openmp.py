"""Run Python on torch's own OpenMP threads, through libgomp's entry point.

After each op those threads spin for milliseconds, and take the cores from any others. With a pool
of Python's threads the loss and its gradient take 1.4 to 1.5 times as long at 20,000 nodes.
"""

import ctypes
import itertools
import os
import sys
import threading
from collections.abc import Callable

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_parallel = None
if sys.platform == "linux":
    _parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_process = os.getpid()
_thread = threading.local()


def has_torch_threads() -> bool:
    return _parallel is not None and os.getpid() == _process  # a fork leaves the threads behind


def run_on_torch_threads(task: Callable[[], None], count: int) -> None:
    """Call `task`, which must not raise, once on each of `count` of them."""
    assert _parallel is not None
    tickets = itertools.count()

    def run_if_needed(_: object) -> None:
        _keep_thread_state()
        if next(tickets) < count:
            task()

    # The whole team is called, since libgomp ends the threads that a smaller one leaves out.
    _parallel(_Task(run_if_needed), None, torch.get_num_threads(), 0)


def _keep_thread_state() -> None:
    """Python would map and unmap a stack for each call on a foreign thread: an eighth of a step."""
    if not hasattr(_thread, "is_kept"):
        _thread.is_kept = True
        ctypes.pythonapi.PyGILState_Ensure()  # one more than are released
