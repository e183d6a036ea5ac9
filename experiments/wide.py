"""The data sets of `experiment=wide`: each graph of a folder, in the settings that it allows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .cell import Component
from .execution.sources import digest

if TYPE_CHECKING:
    from torch_geometric.data import Data

SETTINGS = {
    "links": "Links alone, number of clusters unknown",
    "links_k": "Links alone, number of classes given",
    "features": "Links and features, number of clusters unknown",
    "features_k": "Links and features, number of classes given",
    "points": "Points without links, number of clusters unknown",
    "points_k": "Points without links, number of classes given",
    "typed": "Several types of node, number of clusters unknown",
    "typed_k": "Several types of node, number of classes given",
}
LOADER = f"{__name__}.graph_in_setting"
#: Stands in the one row of a graph or setting in which nothing can run, so that reports say why.
ALL_METHODS = Component("all methods", "neuromap_pyg.clustering.Clusterer")


def keeps_features(setting: str) -> bool:
    return not setting.startswith("links")


def allows(data: "Data", setting: str) -> bool:
    kind = setting.removesuffix("_k")
    if data.num_edges == 0:
        return kind == "points" and data.x is not None
    if "node_type" in data and len(data.node_type.unique()) > 1:
        return kind == "typed"
    return kind == "links" or (kind == "features" and data.x is not None)


def gives_class_count(setting: str) -> bool:
    return setting.endswith("_k")


def graph_in_setting(path: str, setting: str = "features") -> "Data":
    from neuromap_pyg.datasets import read_graph  # imports torch, which takes seconds

    data = read_graph(path)
    if not keeps_features(setting):
        data.x = None
    return data


@dataclass
class Selection:
    settings: list[str]
    max_nodes: int | None
    max_classes: int | None  #: where methods are given their number

    def datasets(self, path: Path) -> Iterator[tuple[Component, str | None]]:
        """Each with the setting whose methods run on it, or with None if none can."""
        files = {"path": digest(path)}

        def dataset(left_out: str | None = None, **varied: str) -> Component:
            options = {"path": str(path), **varied}
            settings = {"left_out": left_out} if left_out else {}
            return Component(path.stem, LOADER, options, list(varied), settings, files)

        try:
            data = graph_in_setting(str(path))
        except (ValueError, OSError):
            yield dataset(), None  # its cell fails in the same way, and the other files run
            return
        if reason := self._reason_to_leave_out(data):
            yield dataset(reason), None
            return
        has_too_many = self.max_classes is not None and len(data.class_names) > self.max_classes
        for setting in self.settings:
            if not allows(data, setting):
                continue
            if gives_class_count(setting) and has_too_many:
                reason = f"more classes than max_classes={self.max_classes}"
                yield dataset(reason, setting=setting), None
            else:
                yield dataset(setting=setting), setting

    def _reason_to_leave_out(self, data: "Data") -> str | None:
        if data.y is None or not data.class_names:
            return "no classes to score against"
        if self.max_nodes is not None and data.num_nodes > self.max_nodes:
            return f"more nodes than max_nodes={self.max_nodes}"
        if not any(allows(data, setting) for setting in self.settings):
            fitting = [setting for setting in SETTINGS if allows(data, setting)]
            return f"none of the chosen settings fits it, only [{','.join(fitting)}]"
        return None
