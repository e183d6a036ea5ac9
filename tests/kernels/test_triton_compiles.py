import os
import subprocess
import sys
from pathlib import Path

import pytest


def test_every_kernel_compiles_for_sm80_and_sm90():
    pytest.importorskip("triton")
    from tests.kernels.compile_triton import KERNELS

    result = subprocess.run(
        [sys.executable, "-m", "tests.kernels.compile_triton"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TRITON_INTERPRET": "0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    sizes = [int(line.split()[-1]) for line in result.stdout.splitlines()]
    assert len(sizes) == 2 * len(KERNELS)
    assert min(sizes) > 0
