"""PyG transforms."""

from neuromap_pyg.transforms.add_flow import AddFlow

__all__ = [
    "AddFlow",
]
