"""What `_kernels/runtime/private` assumes of torch, Numba and NumPy."""

import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.sparse
import torch

from neuromap_pyg._kernels.runtime.private import openmp
from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.runtime.private.product_rows import product_rows

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only used on Linux")


@on_linux
def test_libgomp_runs_a_task_on_each_of_torchs_threads():
    assert openmp.has_torch_threads(), "torch no longer links libgomp: see private/openmp.py"
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        openmp.run_on_torch_threads(lambda: seen.append(threading.get_native_id()), 3)
    finally:
        torch.set_num_threads(before)
    assert len(seen) == len(set(seen)) == 3, "GOMP_parallel has changed: see private/openmp.py"


def test_numba_compiles_the_intrinsic():
    matrix = scipy.sparse.random(50, 50, 0.2, "csr", random_state=0)
    dense, out = np.random.default_rng(0).random((50, 77)), np.empty((50, 77))
    uncached = numba.njit(product_rows.py_func)
    try:
        uncached(0, 50, matrix.indptr.astype(np.int64), matrix.indices, matrix.data, dense, out)
    except Exception as error:
        pytest.fail(f"Numba or llvmlite has changed: see private/product_rows.py\n{error}")
    np.testing.assert_allclose(out, matrix @ dense)


@on_linux
def test_numpy_asks_for_huge_pages():
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        pytest.skip("this kernel has no huge pages")
    matrix = new_matrix(torch.empty(0), 4096, 1024)
    assert matrix.data_ptr() % 64 == 0
    inside = False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        name, *values = line.split()
        if not name.endswith(":"):
            start, stop = (int(address, 16) for address in name.split("-"))
            inside = start <= matrix[2048].data_ptr() < stop
        elif inside and name == "VmFlags:":
            flags = values
    assert "hg" in flags, "NumPy no longer asks for huge pages: see private/huge_pages.py"
