import os
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch

from neuromap_pyg._kernels.runtime import threads
from neuromap_pyg._kernels.runtime.backend import use_backend

SHARED = Path(__file__).resolve().parents[2] / "shared"

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return torch.device(request.param)


@pytest.fixture(params=["numba", "torch", "triton"])
def backend(request, device):
    """Forces each form of the primitives that can run on `device`."""
    # Beside a GPU, Triton compiles for it and cannot read CPU tensors.
    if torch.cuda.is_available() and (request.param, device.type) in (
        ("triton", "cpu"),
        ("numba", "cuda"),
    ):
        pytest.skip("this form does not run on this device")
    if request.param == "triton":
        pytest.importorskip("triton")
    with use_backend(request.param):
        yield request.param


@pytest.fixture(params=["numba", "torch", "cuda"])
def place(request):
    """A device: the CPU under the Numba and the torch forms, and CUDA under its default."""
    on_gpu = request.param == "cuda"
    if on_gpu and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    with nullcontext() if on_gpu else use_backend(request.param):
        yield torch.device("cuda" if on_gpu else "cpu")


@pytest.fixture(params=["torch's threads", "own threads"])
def three_threads(request, monkeypatch):
    if request.param == "own threads":
        monkeypatch.setattr(threads, "has_torch_threads", lambda: False)
    monkeypatch.setattr(threads, "cpu_limit", lambda: 3)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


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
