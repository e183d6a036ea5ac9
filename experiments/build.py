"""Call the targets that configs name, with the values that only the run knows."""

import copy
import inspect
import pkgutil
from typing import Any

import networkx
import torch
from torch_geometric.data import Data

from neuromap_pyg._graph.convert import links_of_data, to_links

from .cell import Cell, Component


class NotApplicable(Exception):
    """The method cannot run here, through no fault: its row says why, and the run goes on."""


def build(target: str | type, options: dict[str, Any], **offered: Any) -> Any:
    """`target(**options)`, with those `offered` values that it takes and `options` leaves open."""
    try:
        function = pkgutil.resolve_name(target) if isinstance(target, str) else target
    except (AttributeError, ValueError) as error:
        raise ImportError(f"cannot import the _target_ {target!r}: {error}") from error
    parameters = inspect.signature(function).parameters
    arguments = {key: value for key, value in offered.items() if key in parameters}
    arguments |= {key: build_nested(value) for key, value in options.items()}
    try:
        inspect.signature(function).bind(**arguments)
    except TypeError as error:
        name = getattr(function, "__name__", target)
        raise ValueError(f"{name}: {error}; its options are {', '.join(parameters)}") from None
    return function(**arguments)


def build_nested(value: Any) -> Any:
    """An option may itself be a config with a `_target_`, or a list of them."""
    if isinstance(value, list):
        return [build_nested(item) for item in value]
    if isinstance(value, dict) and "_target_" in value:
        return build(value["_target_"], {key: value[key] for key in value if key != "_target_"})
    return value


def dataset_options(dataset: Component, seed: int) -> dict[str, Any]:
    """`seed: run_seed` asks for a new graph with each of the run's seeds."""
    return {key: seed if value == "run_seed" else value for key, value in dataset.options.items()}


def single_graph(dataset: Any) -> Data:
    """The graph of a `Data`, a NetworkX graph or a PyG data set that holds one.

    Wherever it kept its links and weights, they are now `edge_index` and `edge_weight`.
    """
    if isinstance(dataset, networkx.Graph):
        data, links = Data(node_names=[str(node) for node in dataset]), to_links(dataset)
    elif isinstance(dataset, Data):
        data, links = copy.copy(dataset), links_of_data(dataset)
    elif len(dataset) == 1:
        return single_graph(dataset[0])
    else:
        raise ValueError(
            f"this method takes one graph, but the data set holds {len(dataset):,}; "
            "for those, use experiment=graph_classification"
        )
    data.edge_index = links.edge_index
    data.edge_weight = links.weight
    data.num_nodes = links.num_nodes
    return data


def transformed(data: Data, cell: Cell) -> Data:
    """After the run's transform, and then the method's own."""
    if cell.transform is not None:
        data = build(cell.transform.target, cell.transform.options)(data)
    own = build_nested(cell.method.settings.get("transform") or [])
    for transform in own if isinstance(own, list) else [own]:
        data = transform(data)
    return data


def karate_club() -> Data:
    """Zachary's karate club (1977), unweighted, with the two sides of its split as labels."""
    graph = networkx.karate_club_graph()
    sides = torch.tensor([club != "Mr. Hi" for _, club in graph.nodes(data="club")]).long()
    return Data(edge_index=to_links(graph).edge_index, y=sides, num_nodes=len(graph))
