"""What `_kernels/runtime/private` assumes of torch, Numba and NumPy."""

import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.sparse
import torch

from neuromap_pyg._kernels.runtime.private import lanes, lookahead, openmp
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


@on_linux
def test_an_interrupt_of_the_calling_thread_arrives_and_leaves_the_team_whole():
    before, seen = torch.get_num_threads(), []

    def interrupt():
        if threading.current_thread() is caller:
            raise KeyboardInterrupt

    caller = threading.current_thread()
    torch.set_num_threads(2)
    try:
        with pytest.raises(KeyboardInterrupt):
            openmp.run_on_torch_threads(interrupt, 2)
        openmp.run_on_torch_threads(lambda: seen.append(threading.get_native_id()), 2)
    finally:
        torch.set_num_threads(before)
    assert len(set(seen)) == 2


def test_numba_compiles_the_intrinsic():
    matrix = scipy.sparse.random(50, 50, 0.2, "csr", random_state=0)
    dense, out = np.random.default_rng(0).random((50, 77)), np.empty((50, 77))
    uncached = numba.njit(product_rows.py_func)
    try:
        uncached(0, 50, matrix.indptr.astype(np.int64), matrix.indices, matrix.data, dense, out)
    except Exception as error:
        pytest.fail(f"Numba or llvmlite has changed: see private/product_rows.py\n{error}")
    np.testing.assert_allclose(out, matrix @ dense)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_stop_at_the_end_of_a_row(dtype):
    @numba.njit
    def double_the_tail(matrix):
        tail = lanes.load(matrix, 0, 16, -1)
        lanes.store(matrix, 0, 16, tail + tail)
        return lanes.total(0.5 * tail), lanes.largest(tail)

    matrix = np.arange(38, dtype=dtype).reshape(2, 19)
    assert double_the_tail(matrix) == ((16 + 17 + 18 - 13) / 2, 18), "see private/lanes.py"
    assert matrix.ravel().tolist() == [*range(16), 32, 34, 36, *range(19, 38)]


def test_a_subroutine_counts_no_references():
    @numba.njit
    def fetch(ptr, col):
        for place in range(len(col)):
            lookahead.fetch_row(ptr, col, col, place)

    fetch(np.arange(70_001), np.arange(70_000, dtype=np.int32))
    code = fetch.inspect_llvm(fetch.signatures[0])
    body = code[code.index("\ndefine") :].split("\n}")[0]
    assert "llvm.prefetch" in body
    assert "NRT_" not in body, "Numba's `_nrt` has changed: see private/subroutine.py"


@on_linux
def test_numpy_asks_for_huge_pages():
    if not Path("/sys/kernel/mm/transparent_hugepage").exists():
        pytest.skip("this kernel has no huge pages")
    matrix = new_matrix(torch.empty(0), 4096, 1024)
    assert matrix.data_ptr() % 2**21 == 0
    inside = False
    for line in Path("/proc/self/smaps").read_text().splitlines():
        name, *values = line.split()
        if not name.endswith(":"):
            start, stop = (int(address, 16) for address in name.split("-"))
            inside = start <= matrix[2048].data_ptr() < stop
        elif inside and name == "VmFlags:":
            flags = values
    assert "hg" in flags, "NumPy no longer asks for huge pages: see private/huge_pages.py"
