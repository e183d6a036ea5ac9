"""Supervised training that selects its epoch and learning rate on validation data alone."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

#: A model's logits on some examples, their classes, and the model's own extra loss.
Outputs = tuple[Tensor, Tensor, Tensor | float]
State = dict[str, Tensor]


@dataclass(frozen=True)
class _Epoch:
    merit: tuple[float, ...] = (-math.inf,)
    number: int = 0
    score: float = math.nan
    state: State = field(default_factory=dict)


@dataclass
class _Trial:
    """The training at one learning rate."""

    rate: float
    optimizer: torch.optim.Optimizer
    state: State
    epochs_done: int = 0
    best: _Epoch = field(default_factory=_Epoch)


class _Diverged(ValueError):
    pass


@dataclass(frozen=True)
class Training:
    epochs: int = 200
    patience: int = 50
    learning_rate: float | Sequence[float] = 0.01  #: of several, the best on validation data
    weight_decay: float = 0.0
    batch_size: int = 64  #: of graphs
    select_by: str = "score"  #: or "loss", which is steadier on a few dozen validation examples
    trial_epochs: int | None = None  #: after which only the best learning rate goes on
    cosine_decay: bool = False  #: of the learning rate, to 0 after `epochs`

    def fit(
        self,
        model: torch.nn.Module,
        outputs: Callable[[str], Iterable[Outputs]],
        score: Callable[[Tensor, Tensor], float],
    ) -> dict[str, Any]:
        """Train on `outputs("train")`; `outputs("test")` is called once, on the chosen epoch."""
        if self.epochs < 1 or self.select_by not in ("score", "loss"):
            raise ValueError("training needs epochs of at least 1, and select_by score or loss")
        if self.trial_epochs is not None and self.trial_epochs < 1:
            raise ValueError(f"trial_epochs must be at least 1, not {self.trial_epochs}")

        @torch.no_grad()
        def evaluate(split: str) -> tuple[float, float]:
            model.eval()
            all_logits, all_classes, _ = zip(*outputs(split), strict=True)
            logits, classes = torch.cat(all_logits), torch.cat(all_classes)
            loss = float(F.cross_entropy(logits, classes))
            if not math.isfinite(loss):
                raise _Diverged(f"training diverged: the {split} loss is {loss}")
            return score(logits, classes), loss

        def train(trial: _Trial, last_epoch: int) -> None:
            model.load_state_dict(trial.state)
            while trial.epochs_done < last_epoch and not self._has_stalled(trial):
                trial.optimizer.param_groups[0]["lr"] = self._current_rate(trial)
                model.train()
                for logits, classes, extra_loss in outputs("train"):
                    trial.optimizer.zero_grad()
                    (F.cross_entropy(logits, classes) + extra_loss).backward()
                    trial.optimizer.step()
                trial.epochs_done += 1
                value, loss = evaluate("valid")
                merit = (value, -loss) if self.select_by == "score" else (-loss,)
                if merit > trial.best.merit:
                    trial.best = _Epoch(merit, trial.epochs_done, value, _state_of(model))
            trial.state = _state_of(model)

        trials, sound = self._trials(model), []
        for trial in trials:
            try:
                train(trial, min(self.trial_epochs or self.epochs, self.epochs))
                sound.append(trial)
            except _Diverged:  # that rules out one rate, not the method
                if not sound and trial is trials[-1]:
                    raise
        chosen = max(sound, key=lambda trial: trial.best.merit)
        train(chosen, self.epochs)
        model.load_state_dict(chosen.best.state)
        result = {
            "test_score": evaluate("test")[0],
            "validation_score": chosen.best.score,
            "epoch": chosen.best.number,
        }
        return result if len(trials) == 1 else result | {"learning_rate": chosen.rate}

    def _trials(self, model: torch.nn.Module) -> list[_Trial]:
        """One for each learning rate, all from the model's present weights."""
        rates = self.learning_rate
        trials, start = [], _state_of(model)
        for rate in rates if isinstance(rates, Sequence) else [rates]:
            optimizer = torch.optim.Adam(
                model.parameters(), rate, weight_decay=self.weight_decay, fused=True
            )
            trials.append(_Trial(rate, optimizer, start))
        return trials

    def _has_stalled(self, trial: _Trial) -> bool:
        return trial.epochs_done - trial.best.number >= max(self.patience, 1)

    def _current_rate(self, trial: _Trial) -> float:
        if not self.cosine_decay:
            return trial.rate
        return trial.rate * (1 + math.cos(math.pi * trial.epochs_done / self.epochs)) / 2


def _state_of(model: torch.nn.Module) -> State:
    return copy.deepcopy(model.state_dict())


def accuracy(logits: Tensor, classes: Tensor) -> float:
    return float((logits.argmax(1) == classes).double().mean())
