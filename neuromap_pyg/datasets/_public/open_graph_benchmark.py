"""OGB's PyG classes without their prompts, deletions, unsafe loading and version check."""

import csv
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy._core.multiarray import _reconstruct, scalar
from torch_geometric.data import Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from neuromap_pyg.datasets._public.storage import DatasetUnavailable, StoredDataset

# Importing ogb asks PyPI for its latest version, unless the package `outdated` is missing.
_hidden = "outdated" not in sys.modules
sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
try:
    from ogb.graphproppred import PygGraphPropPredDataset
    from ogb.linkproppred import PygLinkPropPredDataset
    from ogb.nodeproppred import PygNodePropPredDataset
finally:
    if _hidden:
        del sys.modules["outdated"]

# What OGB's caches and splits are made of. Its splits were saved by NumPy 1, under other names.
_PLAIN_TYPES: list[Any] = [
    *(Data, DataEdgeAttr, DataTensorAttr, GlobalStorage),
    *(np.ndarray, np.dtype, _reconstruct, scalar),
    (_reconstruct, "numpy.core.multiarray._reconstruct"),
    (scalar, "numpy.core.multiarray.scalar"),
    *{type(np.dtype(code)) for code in "?bBhiqlefdU"},
]


@contextmanager
def _reading() -> Iterator[None]:
    # Leaving safe_globals unlists what it was given, even if that was listed before.
    listed = torch.serialization.get_safe_globals()
    extra = [kind for kind in _PLAIN_TYPES if kind not in listed]
    with (
        torch.serialization.safe_globals(extra),
        redirect_stdout(sys.stderr),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        yield


class _OgbDataset(StoredDataset):
    label_file: str | None = None

    def __init__(self, name: str, folder: Path, meta: dict[str, str], **options: Any) -> None:
        self._folder = folder
        # OGB offers to delete a folder that lacks its release note, so it is shown none at first.
        with _reading():
            super().__init__(name, meta_dict=meta | {"dir_path": ""}, **options)

    def _download(self) -> None:
        self.root = str(self._folder)
        super()._download()

    def sources(self) -> dict[str, Path]:
        return {self.meta_info["url"].replace("http://", "https://"): self._folder}

    def needed_files(self) -> list[Path]:
        names = list(self.raw_file_names)
        if "edge.csv.gz" in names:
            extras = f"{self.meta_info['additional node files']},"
            extras += self.meta_info["additional edge files"]
            stems = ["num-node-list", "num-edge-list", self.label_file, *extras.split(",")]
            # OGB renames species.csv.gz as it reads it.
            names += [
                f"{stem}.csv.gz" for stem in stems if stem not in (None, "None", "node_species")
            ]
        return [Path(self.raw_dir, name) for name in names]

    def _split(self, read: Any, split_type: str | None) -> dict[str, Any]:
        folder = self._folder / "split" / (split_type or self.meta_info["split"])
        if not folder.is_dir():
            raise DatasetUnavailable(
                f"{self.name} has no split in {folder}; "
                f"copy split/ there from {self.meta_info['url']}"
            )
        with _reading():
            return read(split_type)


class OgbNodeDataset(_OgbDataset, PygNodePropPredDataset):
    label_file = "node-label"

    def get_idx_split(self, split_type: str | None = None) -> dict[str, Any]:
        return self._split(super().get_idx_split, split_type)


class OgbGraphDataset(_OgbDataset, PygGraphPropPredDataset):
    label_file = "graph-label"

    def get_idx_split(self, split_type: str | None = None) -> dict[str, Any]:
        return self._split(super().get_idx_split, split_type)


class OgbLinkDataset(_OgbDataset, PygLinkPropPredDataset):
    def get_edge_split(self, split_type: str | None = None) -> dict[str, Any]:
        return self._split(super().get_edge_split, split_type)


_TASKS: dict[str, type[_OgbDataset]] = {
    "node": OgbNodeDataset,
    "graph": OgbGraphDataset,
    "link": OgbLinkDataset,
}


def open_dataset(name: str, root: Path, **options: Any) -> StoredDataset:
    catalog: dict[str, tuple[str, type[_OgbDataset], dict[str, str]]] = {}
    for task, build in _TASKS.items():
        with (files(f"ogb.{task}proppred") / "master.csv").open(encoding="utf-8") as file:
            keys, *columns = zip(*csv.reader(file), strict=True)
        catalog |= {c[0].lower(): (c[0], build, dict(zip(keys, c, strict=True))) for c in columns}
    key = name.lower().replace("_", "-")
    if key not in catalog:
        raise ValueError(f"unknown OGB data set {name!r}; choose from {', '.join(catalog)}")
    name, build, meta = catalog[key]

    folder = root / name.replace("-", "_")
    if (older_layout := folder.with_name(f"{folder.name}_pyg")).is_dir():
        folder = older_layout
    notes = [path.name for path in folder.glob("RELEASE_v*.txt")]
    if notes and f"RELEASE_v{meta['version']}.txt" not in notes:
        raise DatasetUnavailable(
            f"{folder} holds another release of {name} ({notes[0]}) than version "
            f"{meta['version']}; move that folder away, and load again to download {meta['url']}"
        )
    return build(name, folder, meta, **options)
