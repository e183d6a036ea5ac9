"""The time and peak memory of a fit, without what a process pays only once."""

import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import psutil
import torch
from numba.core import event

from .fit_warnings import collect_warnings

T = TypeVar("T")
#: Told the seconds that the running fit has used so far, or `None` when its clock stops.
Clock = Callable[[float | None], None]

# Imports and first calls cost a second or two: not worth repeating a longer fit for.
_REPEAT_BELOW_SECONDS = 10.0
_SAMPLE_SECONDS = 0.02


@dataclass
class Stopwatch:
    seed: int
    device: torch.device
    clock: Clock
    may_repeat: bool = True
    warnings: list[str] = field(default_factory=list)  #: what the measured work warned of

    def measure(self, work: Callable[[], T]) -> tuple[T, dict[str, float]]:
        """Run `work`, and once more if that run imported a module or compiled a kernel."""
        modules = len(sys.modules)
        result, cost, compiled = self._once(work)
        was_cold = compiled or len(sys.modules) > modules
        if self.may_repeat and was_cold and cost["seconds"] < _REPEAT_BELOW_SECONDS:
            del result
            result, cost, _ = self._once(work)
        return result, cost

    def _once(self, work: Callable[[], T]) -> tuple[T, dict[str, float], bool]:
        # For methods of a user's own that draw from the global generators.
        random.seed(self.seed)
        np.random.seed(self.seed % 2**32)  # noqa: NPY002
        torch.manual_seed(self.seed)
        on_gpu = self.device.type == "cuda"
        if on_gpu:
            torch.cuda.synchronize(self.device)
            torch.cuda.reset_peak_memory_stats(self.device)
        with collect_warnings(self.warnings), _memory_samples() as resident_bytes:
            timer = _TimeOutsideCompiler(self.clock)
            try:
                with event.install_listener("numba:compiler_lock", timer):
                    result = work()
                if on_gpu:
                    torch.cuda.synchronize(self.device)
            finally:
                timer.pause()
        cost = {"seconds": timer.seconds, "peak_memory_mb": round(max(resident_bytes) / 1e6, 1)}
        if on_gpu:
            cost["peak_gpu_memory_mb"] = round(torch.cuda.max_memory_allocated(self.device) / 1e6)
        return result, cost, timer.compiled


class _TimeOutsideCompiler(event.Listener):
    """A clock that stands still while Numba compiles a kernel or loads one from its cache."""

    def __init__(self, clock: Clock) -> None:
        self.seconds, self.compiled = 0.0, False
        self._clock, self._depth, self._lock = clock, 0, threading.Lock()
        self.resume()

    def resume(self) -> None:
        self._clock(self.seconds)
        self._since = time.perf_counter()

    def pause(self) -> None:
        self.seconds += time.perf_counter() - self._since
        self._clock(None)

    def on_start(self, _: Any) -> None:
        with self._lock:
            self.compiled = True
            self._depth += 1
            if self._depth == 1:
                self.pause()

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self.resume()


@contextmanager
def _memory_samples() -> Iterator[set[int]]:
    """The resident sizes of this process while the block runs."""
    process, finished, high_water = psutil.Process(), threading.Event(), _high_water()
    samples = {process.memory_info().rss}

    def sample() -> None:
        while not finished.wait(_SAMPLE_SECONDS):
            samples.add(process.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield samples
    finally:
        finished.set()
        sampler.join()
    samples.add(process.memory_info().rss)
    # Samples miss what native code frees before it returns; a new high-water mark does not.
    if _high_water() > high_water:
        samples.add(_high_water())


def _high_water() -> int:
    if sys.platform != "linux":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
