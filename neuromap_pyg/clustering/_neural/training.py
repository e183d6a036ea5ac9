"""The one training loop, with early stopping that stays on the device."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from neuromap_pyg._graph.checks import check_positive
from neuromap_pyg.clustering._neural.checkpoint import Checkpoint, State

Settings = TypeVar("Settings")

_CHECK_EVERY = 10  # epochs between two looks at the stopping rule, each a wait for a GPU


@dataclass(frozen=True)
class Training:
    """How long and how often to train. `None` leaves a value to the encoder.

    Args:
        epochs: The most steps of Adam in one run.
        patience: Stop after this many epochs without a lower loss in evaluation mode.
        learning_rate: Adam's rate.
        restarts: Runs from fresh starts; the best is kept.

    Example:
        >>> from neuromap_pyg import Neuromap
        >>> model = Neuromap(encoder="gcn", training=Training(epochs=200, restarts=3))
    """

    epochs: int | None = None
    patience: int | None = None
    learning_rate: float | None = None
    restarts: int | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "patience", "restarts"):
            if getattr(self, name) is not None:
                check_positive(getattr(self, name), name)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise ValueError(f"learning_rate must be positive, not {self.learning_rate!r}")

    def over(self, defaults: "Schedule") -> "Schedule":
        return replace(defaults, **{k: v for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True)
class Schedule:
    """`Training` with every value chosen."""

    epochs: int
    patience: int
    learning_rate: float
    restarts: int = 1
    checkpoint: Checkpoint | None = None
    generator: torch.Generator = field(default_factory=torch.Generator)


def to_settings[Settings](kind: type[Settings], value: Any, name: str) -> Settings:
    """The dataclass `kind` from itself, a mapping of its fields or `None`."""
    if isinstance(value, kind):
        return value
    known = [setting.name for setting in fields(kind)]  # type: ignore[arg-type]
    if value is not None and (not isinstance(value, Mapping) or set(value) - set(known)):
        raise ValueError(f"{name} must be a mapping of {', '.join(known)}, not {value!r}")
    return kind(**(value or {}))


def train(
    model: nn.Module,
    loss: Callable[[], Tensor],
    schedule: Schedule,
    bar: tqdm,
    *,
    stochastic: bool,
    notes: list[Tensor] | None = None,
) -> list[float]:
    """Minimise `loss()` with Adam, and leave `model` in its best state, in evaluation mode.

    A `stochastic` model (dropout, batch norm) is scored by a second pass in evaluation mode.
    `notes` is a list that `loss` appends to, which a checkpoint keeps too.

    Returns:
        The loss of each epoch.
    """
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(parameters, schedule.learning_rate, fused=True)
    best = _BestState([*parameters, *model.buffers()], schedule.patience)
    progress = _Progress(optimizer, best, [] if notes is None else notes, schedule.generator)
    checkpoint, first = schedule.checkpoint, 1
    if checkpoint is not None and (state := checkpoint.next_run()) is not None:
        progress.load(state)
        first = (schedule.epochs if best.waited >= schedule.patience else len(best.history)) + 1
    for epoch in range(first, schedule.epochs + 1):
        model.train()
        optimizer.zero_grad()
        value = loss()
        if not stochastic:
            best.offer(value)
        value.backward()
        optimizer.step()
        if stochastic:
            model.eval()
            with torch.no_grad():
                best.offer(loss())
        bar.update()
        if epoch % _CHECK_EVERY == 0:
            if not bar.disable:
                bar.set_postfix(loss=f"{best.loss.item():.4f}", refresh=False)
            if best.waited >= schedule.patience:
                break
        if checkpoint is not None:
            checkpoint.offer(progress.state, finished=False)
    if checkpoint is not None:
        checkpoint.offer(progress.state, finished=True)
    optimizer.zero_grad()
    model.eval()
    return best.restore()


class _BestState:
    """The values of `tensors` at the lowest loss, kept without reading from the device."""

    def __init__(self, tensors: list[Tensor], patience: int) -> None:
        self.tensors = [tensor for tensor in tensors if tensor.layout == torch.strided]
        self.kept = [tensor.detach().clone() for tensor in self.tensors]
        self.patience = patience
        self.loss = torch.full((), torch.inf, dtype=torch.float64, device=tensors[0].device)
        self.waited = torch.zeros_like(self.loss, dtype=torch.int64)
        self.history: list[Tensor] = []

    @torch.no_grad()
    def offer(self, loss: Tensor) -> None:
        # Epochs run after patience ended do not count, so the result ignores `_CHECK_EVERY`.
        better = (loss < self.loss) & (self.waited < self.patience)
        self.loss = torch.where(better, loss, self.loss)
        self.waited.add_(1).masked_fill_(better, 0)
        for tensor, kept in zip(self.tensors, self.kept, strict=True):
            torch.where(better, tensor, kept, out=kept)
        self.history.append(loss.detach())

    @torch.no_grad()
    def restore(self) -> list[float]:
        if not self.loss.isfinite():
            raise ValueError("the loss was never finite: check the features and the learning rate")
        for tensor, kept in zip(self.tensors, self.kept, strict=True):
            tensor.copy_(kept)
        counted = len(self.history) - max(int(self.waited) - self.patience, 0)
        return torch.stack(self.history[:counted]).tolist()


@dataclass(frozen=True)
class _Progress:
    """All that `train` needs in order to go on from the end of an epoch."""

    optimizer: torch.optim.Optimizer
    best: _BestState
    notes: list[Tensor]
    generator: torch.Generator

    @property
    def random_key(self) -> str:
        return "cuda_random" if self.generator.device.type == "cuda" else "random"

    def state(self) -> State:
        best = self.best
        return {
            "tensors": [tensor.detach() for tensor in [*best.tensors, *best.kept]],
            "loss": best.loss,
            "waited": best.waited,
            "history": torch.stack(best.history),
            "notes": self.notes,
            "optimizer": self.optimizer.state_dict(),
            self.random_key: self.generator.get_state(),
        }

    @torch.no_grad()
    def load(self, state: State) -> None:
        best, device = self.best, self.best.loss.device
        for tensor, stored in zip([*best.tensors, *best.kept], state["tensors"], strict=True):
            tensor.copy_(stored)
        best.loss.copy_(state["loss"])
        best.waited.copy_(state["waited"])
        best.history = list(state["history"].to(device))
        self.notes[:] = [note.to(device) for note in state["notes"]]
        self.optimizer.load_state_dict(state["optimizer"])
        self.generator.set_state(state[self.random_key])


def progress_bar(name: str, progress: bool | None) -> tqdm:
    """A count of epochs. With `progress=None` it shows on a terminal, after two seconds."""
    if progress is None:
        return tqdm(desc=name, unit=" epochs", disable=None, delay=2, leave=False)
    return tqdm(desc=name, unit=" epochs", disable=not progress)
