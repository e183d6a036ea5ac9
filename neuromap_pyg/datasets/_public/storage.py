"""How public data sets reach the disk: whole or not at all, and never over a user's files."""

import gzip
import http.client
import os
import shutil
import tempfile
import urllib.request
import weakref
import zipfile
import zlib
from pathlib import Path
from typing import Any

from torch_geometric.data import InMemoryDataset
from tqdm import tqdm

# Apart from PyG's "processed", which may hold the result of a user's pre_transform.
CACHE_FOLDER = "processed-neuromap-v1"
_TIMEOUT_SECONDS = 30
_FAILED_DOWNLOAD = (OSError, http.client.HTTPException, zipfile.BadZipFile, EOFError, zlib.error)


class DatasetUnavailable(FileNotFoundError):
    """A data set is not on disk and could not be downloaded."""


class StoredDataset(InMemoryDataset):
    """Goes before one of PyG's or OGB's classes, and replaces its downloading and caching."""

    _staging: str | None = None

    def __init__(self, *args: Any, download: bool = True, **kwargs: Any) -> None:
        self._may_download = download
        super().__init__(*args, **kwargs)

    def sources(self) -> dict[str, Path]:
        """Each URL, and the file it becomes (unpacked, if .gz) or its zip's contents' folder."""
        raise NotImplementedError

    def needed_files(self) -> list[Path]:
        return [Path(path) for path in self.raw_paths]

    @property
    def processed_dir(self) -> str:
        return self._staging or str(Path(self.raw_dir).parent / CACHE_FOLDER)

    def _download(self) -> None:
        if not self._missing_files():
            return
        if not self._may_download:
            raise DatasetUnavailable(self._instructions("downloading is turned off"))
        try:
            for url, target in self.sources().items():
                if not target.is_file():
                    _fetch(url, target)
        except _FAILED_DOWNLOAD as error:
            raise DatasetUnavailable(self._instructions(f"the download failed: {error}")) from error
        if self._missing_files():
            raise DatasetUnavailable(self._instructions("the download did not hold them"))

    def _process(self) -> None:
        # A killed or a parallel run must never find half a cache.
        if all(map(os.path.exists, self.processed_paths)):
            return
        cache = Path(self.processed_dir)
        writable = os.access(cache.parent, os.W_OK)
        self._staging = tempfile.mkdtemp(prefix=".cache-", dir=cache.parent if writable else None)
        remove_staging = weakref.finalize(self, shutil.rmtree, self._staging, ignore_errors=True)
        self.process()
        if writable:
            _move_new_files(Path(self._staging), cache)
            remove_staging()
            self._staging = None

    def _missing_files(self) -> list[Path]:
        return [path for path in self.needed_files() if not path.is_file()]

    def _instructions(self, cause: str) -> str:
        lines = [f"Files of the data set are missing, and {cause}. Missing:"]
        lines += [f"  {path.absolute()}" for path in self._missing_files()]
        lines.append("Point the data root at a copy, or get them on a machine with a network:")
        for url, target in self.sources().items():
            if url.endswith(".zip"):
                lines.append(
                    f"  unzip {url}, and move its folder's contents to {target.absolute()}"
                )
            elif not target.is_file():
                verb = "gunzip" if url.endswith(".gz") else "save"
                lines.append(f"  {verb} {url} in {target.parent.absolute()}")
        return "\n".join(lines)


def _fetch(url: str, target: Path) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=target.parent) as staging:
            file = Path(staging, target.name + ".part")
            size = int(response.headers.get("Content-Length", 0))
            bar = tqdm.wrapattr(response, "read", size, desc=url.rpartition("/")[2], disable=None)
            with bar as source, file.open("wb") as out:
                shutil.copyfileobj(source, out, 1 << 20)
            if file.stat().st_size < size:
                raise OSError(f"{url} ended after {file.stat().st_size:,} of {size:,} bytes")
            if url.endswith(".gz"):
                file.write_bytes(gzip.decompress(file.read_bytes()))
            if not url.endswith(".zip"):
                file.replace(target)
                return
            with zipfile.ZipFile(file) as archive:
                archive.extractall(Path(staging, "unzipped"))
            for folder in Path(staging, "unzipped").iterdir():
                if folder.name != "__MACOSX":
                    _move_new_files(folder, target)


def _move_new_files(source: Path, target: Path) -> None:
    for file in sorted(source.rglob("*")):
        destination = target / file.relative_to(source)
        if file.is_file() and not destination.exists():
            destination.parent.mkdir(parents=True, exist_ok=True)
            file.replace(destination)
