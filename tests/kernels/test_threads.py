import subprocess
import sys

import numpy as np
import pytest

from neuromap_pyg._kernels.runtime import threads


@pytest.mark.usefixtures("three_threads")
def test_ranges_come_back_in_order_and_errors_reach_the_caller():
    bounds = [0, 2, 3, 7, 11, 12]
    assert sum(threads.run_ranges(lambda a, b: list(range(a, b)), bounds), []) == list(range(12))  # noqa: RUF017
    with pytest.raises(ZeroDivisionError):
        threads.run_ranges(lambda start, stop: 1 / (start - 7), bounds)


def test_a_hub_gets_a_range_that_ends_with_it():
    ptr = np.cumsum([0, *[1] * 1000, 10**7, *[1] * 1000])
    assert threads.split_rows(ptr) == [0, 1001, 2001]


def test_the_cache_follows_a_callee_in_another_file(tmp_path):
    package, header = tmp_path / "mine", f"from {threads.__name__} import kernel\n"
    package.mkdir()
    caller = "from mine.inner import inner\n@kernel\ndef outer(): return inner()"
    (package / "outer.py").write_text(header + caller)
    for value in "1", "22":
        (package / "inner.py").write_text(header + f"@kernel\ndef inner(): return {value}")
        command = [sys.executable, "-c", "from mine.outer import outer; print(outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
