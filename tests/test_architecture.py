import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "neuromap_pyg"

# A layer may import itself and the layers of a lower rank.
RANKS = {
    "_kernels": 0,
    "functional": 1,
    "nn": 2,
    "transforms": 2,
    "metrics": 2,
    "clustering": 3,
    "experiments": 4,
}
ON_USE = {"hydra", "ogb", "sknetwork", "matplotlib", "networkx", "rich", "infomap", "igraph"}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", ["_kernels", "functional", "nn", "transforms", "clustering"])
def test_imports_run_one_way(layer):
    for path in (PACKAGE / layer).glob("*.py"):
        for module in imported_modules(path):
            top, other, *_ = [*module.split("."), ""]
            assert top not in ("hydra", "omegaconf"), f"{path.name} imports {module}"
            if top == "neuromap_pyg" and other not in (layer, "__version__"):
                assert RANKS.get(other, 9) < RANKS[layer], f"{path.name} imports {module}"


def test_heavy_libraries_are_imported_on_use():
    script = (
        "import sys, neuromap_pyg; print(*sys.modules); "
        "from neuromap_pyg import Neuromap, datasets, metrics, nn, transforms; print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    bare, full = (set(line.split()) for line in output.splitlines())
    assert not bare & {"torch", "numba", "sklearn"}
    assert not full & ON_USE
