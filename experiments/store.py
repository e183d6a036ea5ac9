"""A run's folder. Each cell is a record `cells/KEY.json`, with its files in `cells/KEY/`.

The folder may be the user's own. Outside `cells/`, a file is replaced only if `cells/written.txt`
lists it with the bytes that it has now.
"""

import hashlib
import itertools
import json
import os
import sys
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from .cell import FILE_NAMES, Cell
from .execution.sources import Sources, are_current, digest, package_sources

FORMAT_VERSION = 1
Record = dict[str, Any]

_KEY_PATTERN = "[0-9a-f]" * 20
_LOG_HEADING = b"# What the methods of neuromap-pyg printed\n"


@dataclass
class Store:
    folder: Path
    sources: Sources = field(default_factory=package_sources)  #: read before any cell runs

    @property
    def written_list(self) -> Path:
        return self.folder / "cells" / "written.txt"

    @property
    def unfinished_list(self) -> Path:
        """The keys of the cells that the latest sweep's jobs did not get to."""
        return self.folder / "cells" / "unfinished.txt"

    def files_of(self, key: str) -> Path:
        return self.folder / "cells" / key

    def save(self, cell: Cell, outcome: Record, started: datetime) -> None:
        record = {"version": FORMAT_VERSION, "key": cell.key, "cell": asdict(cell), **outcome}
        record["started"] = started.isoformat(timespec="microseconds")
        record["sources"] = self.sources | outcome.get("sources", {})
        record["files"] = self._file_digests(cell.key)
        # A file's name need not be valid Unicode.
        data = json.dumps(record, indent=1, ensure_ascii=False).encode(errors="replace")
        _write_atomically(self.folder / "cells" / f"{cell.key}.json", data)

    def load(self, key: str) -> Record | None:
        path = self.folder / "cells" / f"{key}.json"
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            version = record["version"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None  # absent or damaged: the cell runs again
        if version > FORMAT_VERSION:
            raise OSError(f"{path} comes from a later release: upgrade neuromap-pyg to read it")
        return record

    def records(self) -> list[Record]:
        """Every record, in the order in which the cells began."""
        found = (self.load(path.stem) for path in self.folder.glob(f"cells/{_KEY_PATTERN}.json"))
        return sorted(filter(None, found), key=lambda record: record["started"])

    def is_done(self, cell: Cell, time_limit: float | None) -> bool:
        """A failure is tried again, and so is a timeout once the limit has been raised."""
        record = self.load(cell.key)
        if record is None or not are_current(record.get("sources", {})):
            return False
        if record["status"] == "timeout":
            return time_limit is not None and time_limit <= record["time_limit"]
        if record["status"] == "skipped":  # a missing package may have been installed since
            return "left_out" in cell.dataset.settings
        has_outputs = set(cell.outputs) <= set(record["cell"]["outputs"])
        is_whole = record["files"] == self._file_digests(cell.key)
        return record["status"] == "ok" and has_outputs and is_whole

    def list_as_unfinished(self, keys: set[str]) -> None:
        _append(self.unfinished_list, "".join(f"{key}\n" for key in keys))

    def unfinished(self) -> set[str]:
        path = self.unfinished_list
        return set(path.read_text("utf-8").split()) if path.exists() else set()

    def _file_digests(self, key: str) -> dict[str, str]:
        paths = (self.files_of(key) / name for name in FILE_NAMES)
        return {path.name: digest(path) for path in paths if path.exists()}

    def write(self, name: str, content: str | bytes) -> Path:
        """Write a file, or replace our own. Where the user has one, write `STEM-2.*` and so on."""
        data = content.encode(errors="replace") if isinstance(content, str) else content
        paths = self._numbered(name)
        path = next(path for path in paths if self.is_own(path) or _is_free_for(path, data))
        if path.name != name:
            print(f"Left {name} as it is, and wrote {path.name} instead.", file=sys.stderr)
        return self._write_as_own(path, data)

    def publish(self, stem: str, by_suffix: dict[str, bytes]) -> list[Path]:
        """Write `STEM.*`, or `STEM-2.*` and so on where that would replace any different file."""
        for paths in zip(*(self._numbered(stem + suffix) for suffix in by_suffix), strict=True):
            if all(_is_free_for(path, by_suffix[path.suffix]) for path in paths):
                break
        return [self._write_as_own(path, by_suffix[path.suffix]) for path in paths]

    def log(self) -> Path:
        """`workers.log`, to append to; its first line tells it from a user's file."""
        paths = self._numbered("workers.log")
        path = next(path for path in paths if not os.path.lexists(path) or _is_log(path))
        if not path.exists():
            _write_atomically(path, _LOG_HEADING)
        return path

    def is_own(self, path: Path) -> bool:
        if path.is_symlink() or not path.is_file() or not self.written_list.exists():
            return False
        return f"{digest(path)}  {path.name}" in self.written_list.read_text("utf-8").splitlines()

    def list_as_own(self, name: str, data: bytes) -> None:
        _append(self.written_list, f"{hashlib.sha256(data).hexdigest()}  {name}\n")

    def _write_as_own(self, path: Path, data: bytes) -> Path:
        if not (path.exists() and path.read_bytes() == data):
            self.list_as_own(path.name, data)  # first, so that a kill leaves no file unlisted
            _write_atomically(path, data)
        return path

    def _numbered(self, name: str) -> Iterator[Path]:
        path = self.folder / name
        yield path
        for number in itertools.count(2):
            yield path.with_stem(f"{path.stem}-{number}")


def _is_free_for(path: Path, data: bytes) -> bool:
    return not os.path.lexists(path) or (path.is_file() and path.read_bytes() == data)


def _is_log(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_LOG_HEADING)) == _LOG_HEADING


def _append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.write(text)


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
