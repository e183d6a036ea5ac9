import os
import subprocess
import sys
import threading
import time

import psutil
import pytest
import torch

from neuromap_pyg._kernels.runtime import resources, threads
from neuromap_pyg.clustering import Scale

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits are read on Linux")
CPU, GB, RAM = torch.device("cpu"), 10**9, 1000 * 10**9


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Puts the process in made-up cgroups, on a host with 64 CPUs and a terabyte."""

    def enter(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        forget()

    def forget():
        resources._memory_quota.cache_clear()
        resources._cpu_quota.cache_clear()

    host = psutil.virtual_memory()._replace(total=RAM)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(resources, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    yield enter
    forget()


def version_1(folder, memory, quota):
    return {
        f"memory/{folder}/memory.limit_in_bytes": memory,
        f"cpu/{folder}/cpu.cfs_quota_us": quota,
        f"cpu/{folder}/cpu.cfs_period_us": 100000,
    }


def version_2(folder, memory, quota):
    return {f"{folder}/memory.max": memory, f"{folder}/cpu.max": f"{quota} 100000"}


@pytest.mark.parametrize(
    ("memberships", "files", "memory", "cpus"),
    [
        ("0::/", {}, RAM, 64),
        ("0::/", version_2(".", "max", "max"), RAM, 64),
        ("0::/", version_2(".", 2 * GB, 150000), 2 * GB, 2),
        ("0::/job/step", version_2("job", GB, 300000) | version_2("job/step", "max", "max"), GB, 3),
        ("0::/a/b", version_2("a", 9 * GB, 900000) | version_2("a/b", GB, 1000), GB, 1),
        ("0::/a", version_2("b", GB, 100000) | {"a/memory.high": 3 * GB}, 3 * GB, 64),
        ("4:memory:/\n1:cpu,cpuacct:/\n0::/", version_1(".", 2**63 - 4096, -1), RAM, 64),
        ("4:memory:/docker/1\n1:cpu,cpuacct:/docker/1", version_1(".", GB, 400000), GB, 4),
        ("4:memory:/job/step\n2:cpuset:/job\n1:cpu:/", version_1("job", GB, 100000), GB, 64),
    ],
)
def test_the_tightest_cgroup_binds(job, memberships, files, memory, cpus):
    job(memberships, files)
    assert (resources.memory_limit(CPU), resources.cpu_limit()) == (memory, cpus)
    assert Scale().budget_on(CPU) == memory / 4


def test_kernels_keep_to_the_quota(job, monkeypatch):
    def thread(start, stop):
        time.sleep(0.005)
        return threading.get_native_id()

    job("0::/", version_2(".", "max", 200000))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    assert len(set(threads.run_ranges(thread, list(range(25))))) <= 2


def test_affinity_and_rlimit_bind():
    script = """
import os, resource, torch
from neuromap_pyg._kernels.runtime.resources import cpu_limit, memory_limit
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
resource.setrlimit(resource.RLIMIT_AS, (10**9, resource.getrlimit(resource.RLIMIT_AS)[1]))
print(cpu_limit(), memory_limit(torch.device("cpu")))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"1 {10**9}\n"
