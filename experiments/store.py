"""A run's folder. Each cell is a record `cells/KEY.json`, with its files in `cells/KEY/`."""

import filecmp
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .cell import Cell

FORMAT_VERSION = 1
Record = dict[str, Any]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` all at once if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def files_of(self, key: str) -> Path:
        return self.folder / "cells" / key

    def save(self, cell: Cell, outcome: Record) -> Record:
        record = {"version": FORMAT_VERSION, "key": cell.key, "cell": asdict(cell), **outcome}
        write_text(self.folder / "cells" / f"{cell.key}.json", json.dumps(record, indent=1))
        return record

    def load(self, key: str) -> Record | None:
        path = self.folder / "cells" / f"{key}.json"
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
        except (FileNotFoundError, ValueError):  # absent or damaged: the cell runs again
            return None
        if record["version"] > FORMAT_VERSION:
            raise OSError(f"{path} comes from a later release: upgrade neuromap-pyg to read it")
        return record

    def records(self) -> list[Record]:
        """Every record, in the order in which the cells began."""
        found = (self.load(path.stem) for path in self.folder.glob("cells/[!.]*.json"))
        return sorted(filter(None, found), key=lambda record: record["started"])

    def is_done(self, cell: Cell, time_limit: float | None) -> bool:
        """A failure is tried again, and so is a timeout once the limit has been raised."""
        record = self.load(cell.key)
        if record is None:
            return False
        if record["status"] == "timeout":
            return time_limit is not None and time_limit <= record["time_limit"]
        return record["status"] == "ok" and set(cell.outputs) <= set(record["cell"]["outputs"])

    def publish(self, sources: list[Path], stem: str) -> list[Path]:
        """Copy files to `STEM.*`, or to `STEM-2.*` and so on where that would overwrite others."""
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            pairs = [(source, self.folder / f"{name}{source.suffix}") for source in sources]
            if all(not new.exists() or filecmp.cmp(old, new, False) for old, new in pairs):
                break
        for source, copy in pairs:
            if not copy.exists():
                with replacing(copy) as partial:
                    shutil.copyfile(source, partial)
        return [copy for _, copy in pairs]
