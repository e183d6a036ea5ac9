"""The row-wise head of Neuromap's default, started from k-means and trained on the map equation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from tqdm.auto import tqdm

from neuromap_pyg.clustering.kmeans import kmeans
from neuromap_pyg.clustering.training import Schedule, draw_seed, train

_BASE_SHARPNESS = 3.0
_ROUND = 20


class PrototypeHead(nn.Module):
    """`logits = β (cos(row, prototype) + bias)`."""

    def __init__(self, prototypes: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.prototypes = nn.Parameter(normalize(prototypes.detach()))
        self.bias = nn.Parameter(bias.detach().clone())

    def forward(self, rows: Tensor) -> Tensor:
        sharpness = _BASE_SHARPNESS + math.log(len(self.bias))
        return torch.addmm(self.bias * sharpness, rows, normalize(self.prototypes).T * sharpness)

    def only(self, columns: Tensor) -> "PrototypeHead":
        return PrototypeHead(self.prototypes[columns], self.bias[columns])


#: The loss of a head over all rows.
Objective = Callable[[PrototypeHead], Tensor]


class FittedHead(NamedTuple):
    head: PrototypeHead
    history: list[float]


def start_head(rows: Tensor, count: int) -> PrototypeHead:
    centers = kmeans(
        rows, count, seed=draw_seed(), restarts=4 if count < 20 else 1, tol=1e-3
    ).centers
    return PrototypeHead(centers, centers.new_zeros(count))


def fit_head(
    rows: Tensor, objective: Objective, count: int, exact: bool, schedule: Schedule, bar: tqdm
) -> FittedHead:
    def run(_: int) -> FittedHead:
        head = start_head(rows, count)
        history = train(head, lambda: objective(head), schedule, bar, stochastic=False)
        return FittedHead(head, history)

    return min(map(run, range(schedule.restarts)), key=lambda fitted: min(fitted.history))
