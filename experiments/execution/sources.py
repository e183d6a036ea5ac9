"""The code that a result came from, so that a result of code that has changed is not reused."""

import hashlib
import pkgutil
import sys
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from ..cell import Cell

#: The SHA-256 of this package by its name, and of other modules and packages by their paths.
Sources = dict[str, str]

_NOT_THE_USERS = sys.stdlib_module_names | {"neuromap_pyg"}
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_DIGEST_AT_IMPORT: dict[Path, str] = {}


def digest(path: Path) -> str:
    """Of a file's bytes or of a folder's Python files; empty if there is neither."""
    if path.is_dir():
        return _folder_digest(path)
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _folder_digest(folder: Path) -> str:
    files = {path.relative_to(folder).as_posix(): digest(path) for path in folder.rglob("*.py")}
    return hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()


def package_sources() -> Sources:
    # In a checkout, the experiments lie beside the library.
    library, experiments = Path(str(resources.files("neuromap_pyg"))), Path(__file__).parents[1]
    return {"neuromap_pyg": digest(library), "neuromap_pyg.experiments": digest(experiments)}


def are_current(sources: Sources) -> bool:
    others = {name: digest(Path(name)) for name in sources}
    return sources == others | package_sources()


class _ImportWatcher:
    """First in `sys.meta_path`, it takes the digest of a user's module just before it is read.

    The file may be saved again during a fit. Its time would not tell: a file system's clock lags
    or is another machine's, and `mv` keeps the time.
    """

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = (f for f in sys.meta_path if f is not cls and hasattr(f, "find_spec"))
        specs = (finder.find_spec(name, path, target) for finder in finders)
        spec = next(filter(None, specs), None)
        if spec and spec.origin and spec.has_location and name not in sys.modules:
            file = Path(spec.origin)
            if not _LIBRARY_FOLDERS & set(file.parts):
                _DIGEST_AT_IMPORT[file] = digest(file)
        return spec


def users_sources(cell: Cell) -> Sources:
    """The packages that the cell's `_target_`s name, and each loaded module that is no library's.

    Call it before the cell runs as well as after, so that it sees the modules being imported.
    """
    targets = [target for target in cell.targets if not target.startswith("neuromap_pyg.")]
    if not targets:
        return {}
    if _ImportWatcher not in sys.meta_path:
        sys.meta_path.insert(0, _ImportWatcher)
    for target in targets:
        with suppress(Exception):  # the cell's own import of it reports what is wrong
            pkgutil.resolve_name(target)
    packages = {target.partition(".")[0] for target in targets}
    sources = {}
    for name, path in _loaded_modules().items():
        if not _LIBRARY_FOLDERS & set(path.parts):
            # From the working folder, so that a copy of a project looks at its own files.
            shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
            sources[str(shown)] = _DIGEST_AT_IMPORT.setdefault(path, digest(path))
        elif name in packages:
            whole = path.parent if path.stem == "__init__" else path
            sources[str(whole)] = digest(whole)
    return sources


def _loaded_modules() -> dict[str, Path]:
    """Their files, without this package's, Python's own, and those that PyG generates."""
    specs = [getattr(module, "__spec__", None) for module in list(sys.modules.values())]
    files = {spec.name: Path(spec.origin) for spec in specs if spec and spec.has_location}
    return {
        name: path
        for name, path in files.items()
        if name.partition(".")[0] not in _NOT_THE_USERS
        and path.name.partition(".")[0] in (name.rpartition(".")[2], "__init__")
        and path.is_file()
    }
