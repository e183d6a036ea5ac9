import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "molecule_classifier.py"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Made-up rings in OGB's layout, whose class shows in their bonds alone."""
    if find_spec("ogb") is None:
        pytest.skip("needs ogb")
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    sizes, labels = rng.integers(8, 20, 96), np.arange(96) % 2
    tables = {
        "raw/num-node-list": sizes,
        "raw/num-edge-list": sizes,
        "raw/graph-label": labels,
        "raw/edge": [(i, (i + 1) % size) for size in sizes for i in range(size)],
        "raw/node-feat": rng.integers(0, 2, (sizes.sum(), 9)),
        "raw/edge-feat": np.outer(labels.repeat(sizes), [1, 0, 0]),
        "split/scaffold/train": range(64),
        "split/scaffold/valid": range(64, 80),
        "split/scaffold/test": range(80, 96),
    }
    for name, table in tables.items():
        path = root / "ogb" / "ogbg_molbace" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, table, "%d", ",")
    return root


@pytest.mark.parametrize("pooling", ["stored", "learned", "messages"])
def test_it_learns_a_class_from_the_bonds(root, pooling, device):
    arguments = [f"--root={root}", f"--pooling={pooling}", f"--device={device}"]
    main = runpy.run_path(str(SCRIPT))["main"]
    assert main([*arguments, "--epochs=6", "--batch-size=16"]) > 0.9
