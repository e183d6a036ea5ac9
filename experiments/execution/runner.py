"""Run cells on worker processes, so that a crash or a time limit costs one row and no more."""

import asyncio
import json
import math
import sys
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from subprocess import PIPE

import psutil

from ..cell import Cell
from ..store import Record, Store
from .progress import Progress
from .sources import users_sources


@dataclass
class Runner:
    store: Store
    code_paths: list[str]  #: where a user's own modules are looked for
    workers: int = 1  #: with 0, cells run in this process
    threads: int | None = None
    time_limit: float | None = None
    stop_after: float | None = None

    def run(self, cells: list[Cell], progress: Progress) -> None:
        """Save each cell's record as it finishes."""
        if self.workers == 0:
            self._run_here(cells, progress)
        elif cells:
            self.workers = min(self.workers, len(cells))  # idle ones would take cores away
            asyncio.run(self._run_on_workers(deque(cells), progress))

    def _run_here(self, cells: list[Cell], progress: Progress) -> None:
        from .execute import execute, prepare_process  # imports torch, which takes seconds

        prepare_process(self.code_paths, self.threads)
        end = time.monotonic() + (self.stop_after or math.inf)
        for cell in cells:
            if time.monotonic() > end:
                break
            progress.begin(cell)
            started = datetime.now(UTC)
            sources = users_sources(cell)
            outcome = execute(cell, self.store.files_of(cell.key))
            outcome["sources"] = sources | users_sources(cell)
            self.store.save(cell, outcome, started)
            progress.end(cell, outcome["status"])

    async def _run_on_workers(self, waiting: deque[Cell], progress: Progress) -> None:
        # Threads read the pipes: asyncio's own subprocesses hang if cancelled as they start.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(self.workers))
        workers = [
            asyncio.create_task(self._keep_worker_busy(waiting, progress))
            for _ in range(self.workers)
        ]
        # `asyncio.run` cancels those that are left, which stops their processes.
        done, _ = await asyncio.wait(
            workers, timeout=self.stop_after, return_when=asyncio.FIRST_EXCEPTION
        )
        for worker in done:
            worker.result()

    async def _keep_worker_busy(self, waiting: deque[Cell], progress: Progress) -> None:
        process = None
        try:
            while waiting:
                cell, started = waiting.popleft(), datetime.now(UTC)
                progress.begin(cell)
                if process is None or process.returncode is not None:
                    process = self._start_worker()
                outcome = await self._outcome(process, cell)
                self.store.save(cell, outcome, started)
                progress.end(cell, outcome["status"])
        finally:
            if process is not None:
                _stop(process)

    def _start_worker(self) -> psutil.Popen:
        settings = {"code_paths": self.code_paths, "threads": self.threads, "workers": self.workers}
        # -P: a file in the user's folder must not hide an installed module of its name.
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", json.dumps(settings)]
        with self.store.log().open("ab") as log:
            return psutil.Popen(command, stdin=PIPE, stdout=PIPE, stderr=log)

    async def _outcome(self, process: psutil.Popen, cell: Cell) -> Record:
        """Hand a cell to a worker, whose replies start and stop the clock until its outcome."""
        request = {"cell": asdict(cell), "files": str(self.store.files_of(cell.key))}
        with suppress(BrokenPipeError):  # the end of its replies will tell
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
        outcome: Record = {}
        try:
            async with asyncio.timeout(None) as limit:
                while line := await asyncio.to_thread(process.stdout.readline):
                    if not (line.startswith(b"{") and line.endswith(b"\n")):
                        continue  # printed as Python started, or cut short by a crash
                    outcome |= json.loads(line)
                    if "status" in outcome:
                        return outcome
                    limit.reschedule(self._deadline(outcome.pop("used", None)))
        except TimeoutError:
            _stop(process)
            text = f"passed the time limit of {self.time_limit:g} s"
            return outcome | {"status": "timeout", "message": text, "time_limit": self.time_limit}
        process.communicate()
        code = process.returncode
        hint = f"see {self.store.log().name}"
        if code == -9:
            hint = "killed, most likely for lack of memory"
        return {"status": "failed", "message": f"its process ended with status {code} ({hint})"}

    def _deadline(self, used_seconds: float | None) -> float | None:
        if self.time_limit is None or used_seconds is None:
            return None
        return asyncio.get_running_loop().time() + self.time_limit - used_seconds


def _stop(process: psutil.Popen) -> None:
    """End a worker, and any process that it started: those would hold its pipes open."""
    if process.returncode is None:
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.communicate()
