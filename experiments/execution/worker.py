"""A worker process. Lines of JSON bring it cells, and carry back its clock and their outcomes."""

import json
import os
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import Any

from ..cell import Cell
from .sources import users_sources


def serve() -> None:
    # The pipes move aside, so that what a method prints or prompts for cannot mix with them.
    requests = os.fdopen(os.dup(0))
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the runner decides what Ctrl-C ends
    pending: queue.SimpleQueue[str] = queue.SimpleQueue()

    def listen() -> None:
        for line in requests:
            pending.put(line)
        os._exit(0)  # the runner was killed

    def reply(**message: Any) -> None:
        replies.write(json.dumps(message) + "\n")

    threading.Thread(target=listen, daemon=True).start()
    from .execute import execute, prepare_process  # only now: it takes seconds, and may print

    prepare_process(**json.loads(sys.argv[1]))
    while True:
        request = json.loads(pending.get())
        cell, files = Cell.from_dict(request["cell"]), Path(request["files"])
        reply(sources=users_sources(cell))  # all that a timeout will know of them
        outcome = execute(cell, files, lambda used: reply(used=used))
        reply(**outcome, sources=users_sources(cell))


if __name__ == "__main__":
    serve()
