"""Run cells on worker processes, so that a crash or a time limit costs one row and no more."""

import json
import math
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import psutil

from .cell import Cell
from .store import Record, Store


@dataclass
class Runner:
    store: Store
    code_paths: list[str]  #: where a user's own modules are looked for
    workers: int = 1
    threads: int | None = None
    time_limit: float | None = None
    stop_after: float | None = None
    on_start: Callable[[Cell], None] = lambda cell: None
    on_finish: Callable[[Record], None] = lambda record: None
    _events: queue.SimpleQueue = field(default_factory=queue.SimpleQueue)

    def run(self, cells: list[Cell], *, write: bool = True) -> None:
        """Save each cell's record as it finishes."""
        if self.workers == 0:
            self._run_here(cells, write)
            return
        waiting, pool = cells[::-1], list[_Worker]()
        end = time.monotonic() + (self.stop_after or math.inf)
        try:
            while (waiting or pool) and time.monotonic() < end:
                while waiting and len(pool) < self.workers:
                    pool.append(self._start_worker())
                    self._assign(pool[-1], waiting.pop())
                worker, outcome = self._next_outcome(pool, end)
                if worker is None or outcome is None:
                    continue
                self.on_finish(self.store.save(worker.cell, outcome | {"started": worker.started}))
                if waiting and worker.process.poll() is None:
                    self._assign(worker, waiting.pop())
                else:
                    worker.stop()
                    pool.remove(worker)
        finally:
            for worker in pool:
                worker.stop()

    def _next_outcome(
        self, pool: list["_Worker"], end: float
    ) -> tuple["_Worker | None", Record | None]:
        """Wait for a worker's next message, or for the first deadline."""
        late = min(pool, key=lambda worker: worker.deadline)
        wait = min(late.deadline, end) - time.monotonic()
        try:
            worker, message = self._events.get(timeout=min(max(wait, 0), 1))
        except queue.Empty:
            if time.monotonic() < late.deadline:
                return None, None
            late.stop()
            text = f"passed the time limit of {self.time_limit:g} s"
            return late, {"status": "timeout", "message": text, "time_limit": self.time_limit}
        if worker not in pool:
            return None, None
        if message is None:
            code = worker.process.wait()
            hint = "killed, most likely for lack of memory" if code == -9 else "see workers.log"
            text = f"its process ended with status {code} ({hint})"
            return worker, {"status": "failed", "message": text}
        worker.deadline = math.inf
        if self.time_limit is not None and message.get("used") is not None:
            worker.deadline = time.monotonic() + self.time_limit - message["used"]
        return worker, message.get("outcome")

    def _start_worker(self) -> "_Worker":
        environment = dict(os.environ)
        threads = self.threads
        if threads is None and self.workers > 1 and "OMP_NUM_THREADS" not in environment:
            threads = max((psutil.cpu_count(logical=False) or 1) // self.workers, 1)
        if threads is not None:
            for library in ("OMP", "MKL", "OPENBLAS"):
                environment[f"{library}_NUM_THREADS"] = str(threads)
        # -P: a file in the user's folder must not hide an installed module of its name.
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", *self.code_paths]
        self.store.folder.mkdir(parents=True, exist_ok=True)
        with (self.store.folder / "workers.log").open("ab") as log:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=log, env=environment, bufsize=0
            )
        return _Worker(process, self._events)

    def _assign(self, worker: "_Worker", cell: Cell) -> None:
        self.on_start(cell)
        worker.cell, worker.started = cell, _now()
        worker.send({"cell": asdict(cell), "files": str(self.store.files_of(cell.key))})

    def _run_here(self, cells: list[Cell], write: bool) -> None:
        import torch

        from .worker import execute

        sys.path.extend(path for path in self.code_paths if path not in sys.path)
        if self.threads is not None:
            torch.set_num_threads(self.threads)
        end = time.monotonic() + (self.stop_after or math.inf)
        for cell in cells:
            if time.monotonic() > end:
                break
            self.on_start(cell)
            started = _now()
            outcome = execute(
                cell, self.store.files_of(cell.key) if write else None, lambda _: None
            )
            if write:
                self.on_finish(self.store.save(cell, outcome | {"started": started}))


class _Worker:
    cell: Cell
    started: str

    def __init__(self, process: Any, events: queue.SimpleQueue) -> None:
        self.process, self.deadline = process, math.inf
        threading.Thread(target=self._forward, args=(events,), daemon=True).start()

    def _forward(self, events: queue.SimpleQueue) -> None:
        with self.process.stdout, open(self.process.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                if line.startswith(b"{") and line.endswith(b"\n"):
                    events.put((self, json.loads(line)))
        events.put((self, None))

    def send(self, request: dict[str, Any]) -> None:
        try:
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:  # `_forward` reports that the process has ended
            return

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")
