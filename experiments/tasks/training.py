"""Supervised training that selects its epoch on validation data alone."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

#: A model's logits on some examples, their classes, and the model's own extra loss.
Outputs = tuple[Tensor, Tensor, Tensor | float]


@dataclass(frozen=True)
class Training:
    epochs: int = 200
    patience: int = 50
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    batch_size: int = 64  #: of graphs
    select_by: str = "score"  #: or "loss", which is steadier on a few dozen validation examples

    def fit(
        self,
        model: torch.nn.Module,
        outputs: Callable[[str], Iterable[Outputs]],
        score: Callable[[Tensor, Tensor], float],
    ) -> dict[str, Any]:
        """Train on `outputs("train")`; `outputs("test")` is called once, on the chosen epoch."""
        if self.epochs < 1 or self.select_by not in ("score", "loss"):
            raise ValueError("training needs epochs of at least 1, and select_by score or loss")
        optimizer = torch.optim.Adam(
            model.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )

        @torch.no_grad()
        def evaluate(split: str) -> tuple[float, float]:
            model.eval()
            all_logits, all_classes, _ = zip(*outputs(split), strict=True)
            logits, classes = torch.cat(all_logits), torch.cat(all_classes)
            loss = float(F.cross_entropy(logits, classes))
            if not math.isfinite(loss):
                raise ValueError(f"training diverged: the {split} loss is {loss}")
            return score(logits, classes), loss

        best: tuple[float, ...] = (-math.inf,)
        best_epoch, best_score, best_state = 0, math.nan, {}
        for epoch in range(1, self.epochs + 1):
            model.train()
            for logits, classes, extra_loss in outputs("train"):
                optimizer.zero_grad()
                (F.cross_entropy(logits, classes) + extra_loss).backward()
                optimizer.step()
            value, loss = evaluate("valid")
            merit = (value, -loss) if self.select_by == "score" else (-loss,)
            if merit > best:
                best, best_epoch, best_score = merit, epoch, value
                best_state = copy.deepcopy(model.state_dict())
            elif epoch - best_epoch >= self.patience:
                break
        model.load_state_dict(best_state)
        test_score, _ = evaluate("test")
        return {"test_score": test_score, "validation_score": best_score, "epoch": best_epoch}


def accuracy(logits: Tensor, classes: Tensor) -> float:
    return float((logits.argmax(1) == classes).double().mean())
