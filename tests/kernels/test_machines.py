"""Containers without a writable cache folder or a C compiler."""

import importlib
import os
import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from neuromap_pyg._kernels.runtime import backend
from neuromap_pyg._kernels.runtime.threads import kernel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates Linux containers")


def test_kernels_run_where_no_cache_folder_is_writable(tmp_path):
    # Permissions do not stop root, but a file where a folder should be stops everyone.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "script.py").write_text(
        "from neuromap_pyg._kernels.runtime.threads import kernel\n"
        "@kernel(inline='always')\n"
        "def twice(x): return 2 * x\n"
        "print(twice(21), twice.stats.cache_path)"
    )
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], os.devnull)
    command = [sys.executable, tmp_path / "script.py"]
    assert subprocess.check_output(command, env=os.environ | folders, text=True) == "42 None\n"


@pytest.mark.parametrize("writable", [False, True])
def test_a_user_without_a_home_gets_no_folder_named_tilde(writable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    if not writable:
        (tmp_path / "__pycache__").touch()
    name = f"script_{writable}"
    (tmp_path / f"{name}.py").write_text("def twice(x): return 2 * x")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    twice = kernel(importlib.import_module(name).twice)
    assert twice.stats.cache_path == (str(tmp_path / "__pycache__") if writable else None)
    assert not (tmp_path / "~").exists()


@pytest.mark.parametrize(
    ("files", "variables", "writable", "expected"),
    [
        (["gcc", "Python.h"], {}, True, "triton"),
        (["clang", "Python.h"], {}, True, "triton"),
        (["icx", "Python.h"], {"CC": "icx"}, True, "triton"),
        (["gcc", "Python.h"], {"CC": "icx"}, True, "torch"),
        (["Python.h"], {}, True, "torch"),
        (["gcc"], {}, True, "torch"),
        (["gcc", "Python.h"], {}, False, "torch"),
    ],
)
def test_cuda_uses_torch_where_triton_cannot_compile(
    files, variables, writable, expected, tmp_path, monkeypatch
):
    pytest.importorskip("triton")
    for name in files:
        (tmp_path / name).touch(mode=0o755)
    monkeypatch.delenv("CC", raising=False)
    for name, value in {
        "PATH": tmp_path,
        "TRITON_CACHE_DIR": tmp_path / "new",
        **variables,
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: tmp_path)
    if not writable:
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    monkeypatch.setattr(backend, "_triton_can_compile", backend._triton_can_compile.__wrapped__)
    assert backend.backend_for(SimpleNamespace(is_cpu=False, is_cuda=True)) == expected
