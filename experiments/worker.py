"""Run cells, in this process or as `python -m`, where lines of JSON carry work and results."""

import json
import os
import queue
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .cell import Cell
from .store import Record


def execute(cell: Cell, files: Path | None, clock: Callable[[float | None], None]) -> Record:
    """The outcome of a cell, whatever goes wrong in it. With `files=None` nothing is written."""
    from neuromap_pyg.clustering.base import resolve_device

    from .build import NotApplicable, dataset_options
    from .provenance import environment
    from .stopwatch import Stopwatch

    outcome: Record = {"status": "ok", "notes": []}
    with warnings.catch_warnings(record=True) as caught:
        try:
            device = resolve_device(cell.device)
            outcome["environment"] = environment(device)
            extra = cell.method.settings.get("extra")
            if extra and find_spec(extra) is None:
                raise NotApplicable(f"it is not installed; add it with `pip install {extra}`")
            options = json.dumps(dataset_options(cell.dataset, cell.seed))
            dataset = _dataset(cell.dataset.target, options, json.dumps(cell.dataset.files))
            if isinstance(dataset, Exception):
                raise dataset
            # Ranks must make the same calls, and need not agree on whether a fit was cold.
            stopwatch = Stopwatch(cell.seed, device, clock, "WORLD_SIZE" not in os.environ)
            task = import_module(f".{cell.task}", __package__)
            outcome |= task.run(cell, dataset, stopwatch, files)
        except NotApplicable as reason:
            outcome |= {"status": "skipped", "message": str(reason)}
        except Exception as error:
            explains_itself = isinstance(error, ValueError | OSError | ImportError)
            message = str(error) if explains_itself else f"{type(error).__name__}: {error}"
            outcome |= {"status": "failed", "message": message, "traceback": traceback.format_exc()}
    said = {str(warning.message) for warning in caught if warning.category is UserWarning}
    # Torch's notices on the state of its sparse tensors are not about the user's result.
    outcome["notes"] += sorted(text for text in said if not text.startswith("Sparse "))
    return outcome


@lru_cache(maxsize=1)
def _dataset(target: str, options: str, digests: str) -> Any:
    """The data set, or why it did not load: a download that fails is tried once, not per method."""
    from .build import build

    try:
        return build(target, json.loads(options))
    except Exception as error:
        return error


def serve() -> None:
    # The pipes move aside, so that what a method prints or prompts for cannot mix with them.
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the runner decides what Ctrl-C ends
    sys.path.extend(sys.argv[1:])
    pending: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            pending.put(line)
        os._exit(0)  # the runner has finished or was killed

    def reply(**message: Any) -> None:
        replies.write(json.dumps(message) + "\n")

    threading.Thread(target=listen, daemon=True).start()
    while True:
        request = json.loads(pending.get())
        cell, files = Cell.from_dict(request["cell"]), Path(request["files"])
        reply(outcome=execute(cell, files, lambda used: reply(used=used)))


if __name__ == "__main__":
    serve()
