"""A fitted Neuromap as a file of tensors and plain values."""

import copy
import os
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neuromap_pyg.clustering._estimator import Estimator
from neuromap_pyg.clustering._neural.encoder_fit import Network
from neuromap_pyg.clustering._neural.tensor_file import load_verified, save_atomically
from neuromap_pyg.clustering._neuromap.embedding.fence import Fence
from neuromap_pyg.clustering._neuromap.embedding.projection import Projection
from neuromap_pyg.clustering._neuromap.embedding.reduction import Reduction
from neuromap_pyg.clustering._neuromap.embedding.rows import Embedding
from neuromap_pyg.clustering._neuromap.fitted.predictors import (
    CorrectedPredictor,
    EmbeddingPredictor,
    LinkPredictor,
    NetworkPredictor,
    PointPredictor,
    RenamedPredictor,
)
from neuromap_pyg.clustering.point_space import PointSpace
from neuromap_pyg.nn.encoders import Encoder

FORMAT, VERSION = "neuromap_pyg.Neuromap", 3

# These names and the records' field names are part of the format. A field that version 2 added
# has a default, which is what version 1 meant.
_RECORDS: dict[str, Any] = {
    "fence": Fence,
    "reduction": Reduction,
    "projection": Projection,
    "embedding": Embedding,
    "embedding_predictor": EmbeddingPredictor,
    "network_predictor": NetworkPredictor,
    "link_predictor": LinkPredictor,
    "corrected_predictor": CorrectedPredictor,
    "renamed_predictor": RenamedPredictor,
    "point_space": PointSpace,
    "point_predictor": PointPredictor,
}
_NAMES = {record: name for name, record in _RECORDS.items()}
_OWN_MODULE = {"kind": "own_module"}


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    arguments = model.get_params(deep=False)
    del arguments["device"], arguments["scale"]
    results = {name: value for name, value in vars(model).items() if name.endswith("_")}
    content = {"format": FORMAT, "version": VERSION, "arguments": arguments, "results": results}
    save_atomically(_plain(content), path)


def load(
    path: str | os.PathLike[str], encoder: nn.Module | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The constructor's arguments and the fitted attributes."""
    content = load_verified(path, ", or is not a saved Neuromap")
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved Neuromap")
    if content["version"] > VERSION:
        raise ValueError(
            f"{path} has format version {content['version']}, but this release reads up to "
            f"{VERSION}; upgrade neuromap-pyg"
        )
    if encoder is None and content["arguments"]["encoder"] == _OWN_MODULE:
        raise ValueError(f"{path} was fitted with your own module: pass one as load(encoder=...)")
    arguments, results = (_rebuilt(content[part], encoder) for part in ("arguments", "results"))
    if content["version"] == 1:
        results["levels_"] = [results["labels_"]]
        results["feature_weight_"] = None if results["used_features_"] else 0.0
    if content["version"] < 3:
        results["changes_"] = None
    return arguments, results


def moved(value: Any, device: torch.device) -> Any:
    """A predictor on `device`."""
    if type(value) in _NAMES:
        return type(value)(*(moved(field, device) for field in value))
    return value.to(device) if isinstance(value, Tensor | nn.Module) else value


def _plain(value: Any) -> Any:
    if type(value) in _NAMES:
        return {"kind": _NAMES[type(value)], **_plain(value._asdict())}
    if isinstance(value, Network):
        shape = value.encoder.arguments if isinstance(value.encoder, Encoder) else None
        return {"kind": "network", "encoder": shape, "state": _plain(value.state_dict())}
    if isinstance(value, nn.Module):
        return _OWN_MODULE
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Tensor):
        return value.detach().cpu()
    return value.item() if isinstance(value, np.generic) else value


def _rebuilt(value: Any, own_module: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kind = value.get("kind")
    if kind == "own_module":
        return own_module
    if kind == "network":
        if value["encoder"]:
            with torch.device("meta"):  # so that no first weights are drawn
                encoder = Encoder(**value["encoder"])
        else:
            encoder = copy.deepcopy(own_module)
        network = Network(encoder)
        network.load_state_dict(value["state"], assign=bool(value["encoder"]))
        return network.eval()
    items = {key: _rebuilt(item, own_module) for key, item in value.items() if key != "kind"}
    return _RECORDS[kind](**items) if kind else items
