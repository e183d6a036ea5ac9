"""Which form of a primitive runs: Numba on the CPU, Triton on CUDA, plain torch elsewhere."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from torch import Tensor

Backend = Literal["numba", "triton", "torch"]

_forced: Backend | None = None


def backend_for(tensor: Tensor) -> Backend:
    if _forced is not None:
        return _forced
    if tensor.is_cpu:
        return "numba"
    return "triton" if tensor.is_cuda and _triton_can_compile() else "torch"


@contextmanager
def use_backend(backend: Backend) -> Iterator[None]:
    """Force one form in the whole process, for tests and benchmarks."""
    global _forced
    previous, _forced = _forced, backend
    try:
        yield
    finally:
        _forced = previous


@cache
def _triton_can_compile() -> bool:
    """Triton builds its launchers from C, against Python's headers, into its cache folder."""
    if find_spec("triton") is None:  # torch's Windows builds come without it
        return False
    from triton import knobs

    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    folder = Path(knobs.cache.dir).absolute()
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    return any(map(shutil.which, compilers)) and has_headers and os.access(nearest, os.W_OK)
