import shutil
from pathlib import Path

import pytest
import torch

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def real_data():
    """The read-only folder of public data sets beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED / "data"


@pytest.fixture(scope="session")
def data_root(real_data, tmp_path_factory):
    """`data_root("planetoid")` is a writable copy of that folder, for PyG's data set classes."""
    root = tmp_path_factory.mktemp("data")

    def copy(name):
        if not (root / name).exists():
            shutil.copytree(real_data / name, root / name)
            for path in [root / name, *(root / name).rglob("*")]:
                path.chmod(0o755)
        return root / name

    return copy
