"""The map equation as a differentiable loss and pooling layer for PyTorch Geometric."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBMODULES = ("clustering", "datasets", "functional", "metrics", "nn", "plot", "transforms")


def __getattr__(name: str) -> Any:
    # Imported on use: Numba and scikit-learn take a second that a user of one part need not pay.
    if name == "Neuromap":
        return import_module("neuromap_pyg.clustering").Neuromap
    if name in _SUBMODULES:
        return import_module(f"neuromap_pyg.{name}")
    raise AttributeError(f"module 'neuromap_pyg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["Neuromap", *_SUBMODULES]
