"""What a result was computed with."""

import platform
import shutil
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from torch import distributed

_PACKAGES = (
    *("neuromap-pyg", "torch", "torch-geometric", "numba", "numpy", "scipy", "scikit-learn"),
    *("scikit-network", "infomap", "networkx", "ogb", "triton", "hydra-core"),
)


@cache
def environment(device: torch.device) -> dict[str, Any]:
    on_gpu = device.type == "cuda"
    installed = [name for name in _PACKAGES if any(metadata.distributions(name=name))]
    return {
        "python": platform.python_version(),
        "system": platform.platform(),
        "packages": {name: metadata.version(name) for name in installed},
        "git_revision": _git_revision(),
        "device": str(device),
        "hardware": torch.cuda.get_device_name(device) if on_gpu else _processor(),
        "threads": torch.get_num_threads(),
        "processes": distributed.get_world_size() if distributed.is_initialized() else 1,
    }


def _git_revision() -> str | None:
    """The checkout's commit, marked `-dirty` if files differ from it; `None` for a wheel."""
    checkout = Path(__file__).resolve().parents[2]
    if not (checkout / ".git").exists() or shutil.which("git") is None:
        return None
    command = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40"]
    answer = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    return answer.stdout.strip() or None


def _processor() -> str:
    details = Path("/proc/cpuinfo")
    for line in details.read_text().splitlines() if details.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
