"""A run's folder. Each cell is a record `cells/KEY.json`, with its files in `cells/KEY/`."""

import itertools
import json
import os
import uuid
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from .cell import Cell

FORMAT_VERSION = 1
Record = dict[str, Any]


@dataclass
class Store:
    folder: Path

    def files_of(self, key: str) -> Path:
        return self.folder / "cells" / key

    def save(self, cell: Cell, outcome: Record, started: datetime) -> None:
        record = {"version": FORMAT_VERSION, "key": cell.key, "cell": asdict(cell), **outcome}
        record["started"] = started.isoformat(timespec="microseconds")
        self.write(f"cells/{cell.key}.json", json.dumps(record, indent=1))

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

    def publish(self, stem: str, by_suffix: dict[str, bytes]) -> list[Path]:
        """Write `STEM.*`, or `STEM-2.*` and so on where that would overwrite different files."""
        for number in itertools.count(1):
            name = stem if number == 1 else f"{stem}-{number}"
            files = {self.folder / f"{name}{suffix}": data for suffix, data in by_suffix.items()}
            if all(path.read_bytes() == files[path] for path in files if path.exists()):
                break
        return [path if path.exists() else self.write(path.name, files[path]) for path in files]

    def write(self, name: str, content: str | bytes) -> Path:
        """The file changes all at once, or not at all."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            return partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
