"""Train a named encoder, or the user's own module, on a loss of its logits."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg._graph.features import Features, is_constant, num_channels, to_dense
from neuromap_pyg._graph.graph import Graph
from neuromap_pyg.clustering._neural.checkpoint import Checkpoint
from neuromap_pyg.clustering._neural.randomness import draw_seed
from neuromap_pyg.clustering._neural.training import Schedule, Training, to_settings, train
from neuromap_pyg.clustering.eigen import structural_features
from neuromap_pyg.nn.encoders import ENCODERS, Encoder

_LEARNING_RATES = {"linear": 0.1, "mlp": 0.01}
# The paper's widths grow with √N. These limits keep memory linear in N.
_MAX_HIDDEN, _MAX_OUTPUTS = 1024, 256
_STRUCTURAL_CHANNELS = 64


@dataclass(frozen=True)
class Architecture:
    """A named encoder. The defaults are the paper's.

    Args:
        name: `"linear"`, `"mlp"`, `"gcn"`, `"gin"`, `"gat"` or `"sage"`.
        hidden_channels: By default 4 √N, at most 1,024.
        num_layers: Of every encoder but the linear one.
        dropout: The share of channels dropped.
        features: `"auto"` reads `data.x`, or spectral features where there is none;
            `"adjacency"` reads the sparse rows of the adjacency matrix.

    Example:
        >>> from neuromap_pyg import Neuromap
        >>> model = Neuromap(encoder=Architecture("gin", hidden_channels=64))
    """

    name: str = "gcn"
    hidden_channels: int | None = None
    num_layers: int = 2
    dropout: float = 0.5
    features: str = "auto"

    def __post_init__(self) -> None:
        if self.name not in ENCODERS:
            raise ValueError(f"unknown encoder {self.name!r}: choose from {', '.join(ENCODERS)}")
        if self.features not in ("auto", "adjacency"):
            raise ValueError(f"features must be 'auto' or 'adjacency', not {self.features!r}")
        check_positive(self.num_layers, "num_layers")
        if self.hidden_channels is not None:
            check_positive(self.hidden_channels, "hidden_channels")


def to_architecture(encoder: Any) -> Architecture | nn.Module:
    if isinstance(encoder, nn.Module):
        if not any(parameter.requires_grad for parameter in encoder.parameters()):
            raise ValueError("the encoder has no parameters to train")
        return encoder
    if isinstance(encoder, str):
        return Architecture(encoder)
    return to_settings(Architecture, encoder, "encoder, unless a name or a module,")


class Network(nn.Module):
    """An encoder whose output is divided by the learned temperature `sigmoid(t)`."""

    def __init__(self, encoder: nn.Module, tempered: bool = True) -> None:
        super().__init__()
        self.encoder = encoder
        self.t = nn.Parameter(torch.zeros((), dtype=torch.float32)) if tempered else None

    def bind(
        self, graph: Graph, x: Features, generator: torch.Generator | None = None
    ) -> Callable[[], Tensor]:
        """The logits [N, K] as a function of the parameters alone."""
        if isinstance(x, Tensor) and x.is_inference():  # autograd refuses to keep those
            x = x.clone()
        if isinstance(self.encoder, Encoder):
            args: tuple[Any, ...] = (self.encoder.prepare(x, graph, generator=generator),)
            keywords: dict[str, Tensor] = {}
        else:
            args, keywords = _arguments_of(self.encoder, graph, x)

        def logits() -> Tensor:
            out = self.encoder(*args, **keywords)
            if not isinstance(out, Tensor) or out.dim() != 2 or len(out) != graph.num_nodes:
                found = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
                raise ValueError(f"the encoder must return [{graph.num_nodes}, K], not {found}")
            return out if self.t is None else out / self.t.sigmoid()

        return logits


def network_inputs(
    encoder: Architecture | nn.Module, graph: Graph, x: Features | None, generator: torch.Generator
) -> Features:
    if isinstance(encoder, Architecture) and encoder.features == "adjacency":
        return graph.outgoing.with_weight(graph.outgoing.values(torch.float32))
    # Equal rows give every node the same logits. Your own module may add what tells them apart.
    if x is not None and not (isinstance(encoder, Architecture) and is_constant(x)):
        return x
    channels = _STRUCTURAL_CHANNELS
    if isinstance(encoder, nn.Module):
        channels = _input_width(encoder) or channels
    features = structural_features(graph.undirected, channels, draw_seed(generator))
    features = features * channels**0.5
    return nn.functional.pad(features, (0, channels - features.size(1)))


def fit_network(
    encoder: Architecture | nn.Module,
    graph: Graph,
    x: Features,
    loss: Callable[[Tensor], Tensor],
    *,
    num_clusters: int | None,
    max_clusters: int | None,
    training: Training,
    bar: tqdm,
    generator: torch.Generator,
    tempered: bool = True,
    checkpoint: Checkpoint | None = None,
) -> tuple[Network, Tensor, list[float]]:
    """The restart with the lowest `loss(logits)`: its network, logits [N, K] and losses."""
    rate = _LEARNING_RATES.get(encoder.name, 1e-3) if isinstance(encoder, Architecture) else 1e-3
    schedule = training.over(
        Schedule(
            epochs=10_000,
            patience=100,
            learning_rate=rate,
            checkpoint=checkpoint,
            generator=generator,
        )
    )

    def run(restart: int) -> tuple[Network, Tensor, list[float]]:
        if isinstance(encoder, Architecture):
            module = _new_encoder(encoder, graph, x, num_clusters or max_clusters, generator)
        else:
            module = _copy_of(encoder, reset=restart > 0)  # the user's weights may be pretrained
        network = Network(module, tempered).to(graph.device).eval()
        logits = network.bind(graph, x, generator)
        with torch.no_grad():  # this pass also gives lazy layers their shapes
            width = logits().size(1)
        if width != (num_clusters or width) or width > (max_clusters or width):
            asked = f"{num_clusters=}" if num_clusters else f"{max_clusters=}"
            raise ValueError(f"the encoder has {width} output channels, but {asked}")
        history = []
        if graph.num_nodes > 1:  # batch norm cannot train on one row, and nothing is to be learned
            history = train(network, lambda: loss(logits()), schedule, bar, stochastic=True)
        with torch.no_grad():
            return network, logits(), history

    def lowest_loss(result: tuple[Network, Tensor, list[float]]) -> float:
        return min((value for value in result[2] if not math.isnan(value)), default=0.0)

    return min(map(run, range(schedule.restarts)), key=lowest_loss)


def _new_encoder(
    shape: Architecture, graph: Graph, x: Features, width: int | None, generator: torch.Generator
) -> nn.Module:
    root = graph.num_nodes**0.5
    hidden = shape.hidden_channels or min(round(4 * root), _MAX_HIDDEN)
    width = width or min(round(root), _MAX_OUTPUTS)
    with torch.device("meta"):  # so that nothing is drawn from the global generator
        encoder = Encoder(
            shape.name, num_channels(x), hidden, width, shape.num_layers, shape.dropout
        )
    encoder.float().to_empty(device=graph.device).reset_parameters(generator)
    return encoder


def _copy_of(encoder: nn.Module, reset: bool) -> nn.Module:
    module = copy.deepcopy(encoder)
    if reset:
        for part in reversed(list(module.modules())):  # a parent's rule overrides its children's
            getattr(part, "reset_parameters", lambda: None)()
    return module


def _arguments_of(
    module: nn.Module, graph: Graph, x: Features
) -> tuple[tuple[Tensor, ...], dict[str, Tensor]]:
    """`x`, then `edge_index` and `edge_weight` as far as `forward` asks for them."""
    dtype = next((parameter.dtype for parameter in module.parameters()), torch.float32)
    dense, links = to_dense(x).to(dtype), graph.outgoing
    names = inspect.signature(module.forward).parameters
    required = sum(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in names.values())
    if required < 2 and not {"edge_index", "args"} & set(names):
        return (dense,), {}
    edge_index = torch.stack([links.rows(), links.col.long()])
    weighted = "edge_weight" in names and (links.weight is not None or required > 2)
    return (dense, edge_index), {"edge_weight": links.values(dtype)} if weighted else {}


def _input_width(module: nn.Module) -> int | None:
    for part in module.modules():
        width = getattr(part, "in_channels", getattr(part, "in_features", None))
        if isinstance(width, int):
            return width if width > 0 else None  # a lazy layer takes any width
    return None
