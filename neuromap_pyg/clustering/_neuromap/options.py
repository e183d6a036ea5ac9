"""Checks of Neuromap's options."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

from torch import Tensor

from neuromap_pyg.clustering._guidance.inputs import PartialLabels
from neuromap_pyg.clustering._neural.scale import Scale
from neuromap_pyg.clustering._neural.training import to_settings
from neuromap_pyg.functional._flow import FlowSettings

if TYPE_CHECKING:
    from neuromap_pyg.clustering._neuromap.estimator import Neuromap


def check_guided(model: "Neuromap", **labels: PartialLabels | None) -> None:
    """Refuse the options that guidance does not work with."""
    sizes = {name: getattr(model, name) for name in ("min_cluster_size", "max_cluster_size")}
    is_distributed = to_settings(Scale, model.scale, "scale").distributed
    for name, value in (labels | sizes).items():
        conflicts = {
            "refine=False, which allows no search": model.refine is False,
            "a distributed fit, as it needs the whole graph in one process": is_distributed,
            "refine=True, which would undo it": name in labels and model.refine is True,
            "an encoder other than 'auto'": name in labels and model.encoder != "auto",
        }
        for option, is_set in conflicts.items():
            if value is not None and is_set:
                raise ValueError(f"{name} does not combine with {option}")


def checked_feature_weight(model: "Neuromap", x: Tensor | None) -> float | None:
    """`None` for "auto"."""
    weight = model.feature_weight
    if weight == "auto":
        return None
    if not isinstance(weight, Real) or not 0 <= float(weight) <= 1:
        raise ValueError(f"feature_weight must be 'auto' or from 0 to 1, not {weight!r}")
    if weight != 0 and x is None:
        raise ValueError(f"feature_weight={weight} needs node features, but the data has no x")
    if weight != 0 and model.encoder != "auto":
        raise ValueError(
            "an encoder weighs the features itself: feature_weight must be 'auto' or 0"
        )
    return float(weight)


def flow_settings(model: "Neuromap") -> dict[str, Any]:
    if isinstance(model.flow, Mapping) and "markov_time" in model.flow:
        raise ValueError("markov_time is an argument of Neuromap itself, not a key of flow")
    value = 1.0 if model.markov_time == "auto" else model.markov_time
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"markov_time must be 'auto' or positive and finite, not {value!r}")
    return vars(to_settings(FlowSettings, model.flow, "flow")) | {"markov_time": float(value)}
