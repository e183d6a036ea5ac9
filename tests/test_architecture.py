import ast
import subprocess
import sys
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A package may import itself and the packages of the rows below.
LAYERS = [
    {"experiments"},
    {"plot", "datasets"},
    {"clustering"},
    {"nn", "transforms", "metrics"},
    {"_coarsening"},
    {"_search"},
    {"functional"},
    {"_graph"},
    {"_kernels", "_spreadsheet"},
]
DEPTH = {package: depth for depth, row in enumerate(LAYERS) for package in row}
ON_USE = {"hydra", "ogb", "sknetwork", "matplotlib", "networkx", "rich", "infomap", "igraph"}
MAX_FILES = 14


def module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts if parts[0] == "neuromap_pyg" else ("neuromap_pyg", *parts))


SOURCES = {
    module_name(path): path
    for folder in ("neuromap_pyg", "experiments")
    for path in sorted((ROOT / folder).rglob("*.py"))
}
PACKAGES = sorted({module.split(".")[1] for module in SOURCES} - {"__init__"})


def imports(module):
    """Every dotted name that `module` imports, inside functions too."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


def importers(library):
    return {
        module
        for module in SOURCES
        if any(f"{name}.".startswith(f"{library}.") for name in imports(module))
    }


def test_every_package_has_a_layer():
    assert set(PACKAGES) == set(DEPTH)


@pytest.mark.parametrize("package", PACKAGES)
def test_imports_run_one_way(package):
    for module in SOURCES:
        if module.startswith(f"neuromap_pyg.{package}."):
            for name in imports(module):
                top, other, *_ = [*name.split("."), ""]
                if top == "neuromap_pyg" and other not in (package, "__version__"):
                    assert DEPTH.get(other, -1) > DEPTH[package], f"{module} imports {name}"


def test_only_the_experiments_import_hydra():
    users = importers("hydra") | importers("omegaconf")
    assert {module.split(".")[1] for module in users} == {"experiments"}


def test_the_librarys_collectives_are_in_one_file():
    users = {module for module in importers("torch.distributed") if ".experiments." not in module}
    assert users == {"neuromap_pyg._graph.shard"}


def test_the_wheel_lists_every_subpackage():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = {module.rpartition(".")[0] for module in SOURCES}
    assert folders <= set(project["tool"]["setuptools"]["packages"])


def test_no_folder_is_a_heap():
    for folder in {path.parent for path in SOURCES.values()}:
        assert len(list(folder.glob("*.py"))) <= MAX_FILES, f"split {folder}"


def test_heavy_libraries_are_imported_on_use():
    script = (
        "import sys, neuromap_pyg; print(*sys.modules); "
        "from neuromap_pyg import Neuromap, datasets, metrics, nn, transforms; print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    bare, full = (set(line.split()) for line in output.splitlines())
    assert not bare & {"torch", "numba", "sklearn"}
    assert not full & {*ON_USE, "sklearn"}
