"""The unit of work, as plain values that can be hashed, stored and sent to a process."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

#: All that a cell may leave in its folder.
FILE_NAMES = (
    "labels.npy",
    "picture.png",
    "transform.png",
    *(f"communities.{suffix}" for suffix in ("csv", "clu", "tree", "graphml")),
)


@dataclass(frozen=True)
class Component:
    """A data set, transform or method: what to call, and with what."""

    alias: str
    target: str
    options: dict[str, Any] = field(default_factory=dict)
    varied: list[str] = field(default_factory=list)  #: the options that a grid set
    settings: dict[str, Any] = field(default_factory=dict)  #: read by the runner, not the target
    files: dict[str, str] = field(default_factory=dict)  #: SHA-256 of the files it depends on

    @property
    def label(self) -> str:
        return " ".join([self.alias, *(f"{key}={self.options[key]}" for key in self.varied)])


@dataclass(frozen=True)
class Cell:
    """One method on one data set with one seed."""

    dataset: Component
    transform: Component | None
    method: Component
    seed: int
    device: str
    package_version: str
    outputs: list[str] = field(default_factory=list)  #: files wanted beside the scores

    @cached_property
    def key(self) -> str:
        """Equal exactly for cells that must give the same result."""
        identity = asdict(self) | {"outputs": None}
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:20]

    @property
    def label(self) -> str:
        return f"{self.method.label} on {self.dataset.label}, seed {self.seed}"

    @property
    def task(self) -> str:
        return self.method.settings.get("task", "clustering")

    @property
    def targets(self) -> list[str]:
        """All that the cell calls by name, inside options too."""
        named = [part.target for part in (self.dataset, self.transform, self.method) if part]
        return named + [text for key, text in texts_in(asdict(self)) if key.endswith("_target_")]

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        names = [name for name in ("dataset", "transform", "method") if values[name]]
        parts: dict[str, Any] = {name: Component(**values[name]) for name in names}
        return cls(**values | parts)


def texts_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """The strings in nested mappings and lists, each with its dotted key."""
    if isinstance(value, str):
        yield key.removeprefix("."), value
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, f"{key}.{name}")
