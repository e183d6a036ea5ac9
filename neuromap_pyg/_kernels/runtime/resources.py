"""The memory and CPUs that this job may use: in a container or under Slurm, not the host's."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import torch

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def memory_limit(device: torch.device) -> float:
    """The bytes that this job may hold on `device` in all."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    limits = [_memory_quota()]
    if sys.platform == "linux":
        import resource

        for kind in resource.RLIMIT_AS, resource.RLIMIT_DATA:
            limits.append(resource.getrlimit(kind)[0])
    return min(limit for limit in limits if limit >= 0)  # -1 is no limit


def cpu_limit() -> int:
    """The CPUs that this job may keep busy."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    wanted = torch.get_num_threads()
    if allowed < wanted and ("OMP_PROC_BIND" in os.environ or "OMP_PLACES" in os.environ):
        allowed = wanted  # OpenMP has pinned this thread to one
    return math.ceil(min(allowed, _cpu_quota()))


@cache
def _memory_quota() -> float:
    limits = [psutil.virtual_memory().total]
    for folder in _cgroups("memory"):
        for name in "memory.max", "memory.high", "memory.limit_in_bytes":
            limits += _numbers(folder / name)
    return min(limits)


@cache
def _cpu_quota() -> float:
    limit = math.inf
    for folder in _cgroups("cpu"):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            match [number for name in names for number in _numbers(folder / name)]:
                case [quota, period]:
                    limit = min(limit, quota / period)
    return limit


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, since each one's limits bind."""
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            # Version 2 has one tree for all controllers, and names none.
            if not controllers or controller in controllers.split(","):
                root, own = _CGROUPS / (controller if controllers else ""), Path(path.lstrip("/"))
                yield from (root / folder for folder in (own, *own.parents))


def _numbers(file: Path) -> list[int]:
    """Without "max" and -1, which mean no limit. A container sees only some of the folders."""
    try:
        return [int(word) for word in file.read_text().split() if word.isdigit()]
    except OSError:
        return []
