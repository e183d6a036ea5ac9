import numpy as np
import pytest
import torch

from neuromap_pyg._kernels.runtime import threads


@pytest.fixture(params=["torch's threads", "own threads"])
def _three_threads(request, monkeypatch):
    if request.param == "own threads":
        monkeypatch.setattr(threads, "has_torch_threads", lambda: False)
    monkeypatch.setattr(threads, "cpu_limit", lambda: 3)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("_three_threads")
def test_ranges_come_back_in_order_and_errors_reach_the_caller():
    bounds = [0, 2, 3, 7, 11, 12]
    assert sum(threads.run_ranges(lambda a, b: list(range(a, b)), bounds), []) == list(range(12))  # noqa: RUF017
    with pytest.raises(ZeroDivisionError):
        threads.run_ranges(lambda start, stop: 1 / (start - 7), bounds)


def test_a_hub_gets_a_range_that_ends_with_it():
    ptr = np.cumsum([0, *[1] * 1000, 10**7, *[1] * 1000])
    assert threads.split_rows(ptr) == [0, 1001, 2001]
