"""The map equation as a differentiable loss and pooling layer for PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neuromap_pyg import clustering, datasets, functional, metrics, nn, plot, transforms
    from neuromap_pyg.clustering import Neuromap

__version__ = "0.1.0"

__all__ = [
    "Neuromap",
    "clustering",
    "datasets",
    "functional",
    "metrics",
    "nn",
    "plot",
    "transforms",
]


def __getattr__(name: str) -> Any:
    # Imported on use: a user of one part need not wait for the libraries of the others.
    if name == "Neuromap":
        return import_module("neuromap_pyg.clustering").Neuromap
    if name in __all__:
        return import_module(f"neuromap_pyg.{name}")
    raise AttributeError(f"module 'neuromap_pyg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
