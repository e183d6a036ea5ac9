"""From a composed config to the list of cells: one method on one data set with one seed."""

import copy
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hydra import compose
from hydra.errors import CompactHydraException
from omegaconf import DictConfig, OmegaConf

from neuromap_pyg import __version__

from . import wide
from .cell import Cell, Component, texts_in
from .execution.sources import digest

TASKS = ("clustering", "graph_classification", "node_classification")
# Keys of a data set's, method's or transform's config that are not arguments of its `_target_`.
_SETTINGS = ("task", "transform", "export", "extra")
_COUNT_RULE = "methods that take num_classes run in the settings that end in _k, and no others do"

Lineup = tuple[Component, list[Component]]  #: a data set, and the methods that run on it


class UsageError(CompactHydraException):
    """A mistake in the command or a config, which is shown without a traceback."""


def plan(config: DictConfig, choices: dict[str, str | None], code_paths: list[str]) -> list[Cell]:
    """Seeds vary slowest, so that a run that is cut off still has a result in every row."""
    _check_settings(config)
    if "compare" in config:
        lineups = _wide_lineups(config, choices, code_paths)
    else:
        datasets = _components(config, "dataset", choices, code_paths)
        methods = _components(config, "method", choices, code_paths)
        lineups = [(dataset, methods) for dataset in datasets]
    transforms: list[Component | None] = [None]
    if config.get("transform"):
        name = choices.get("transform") or "transform"
        transforms = list(_expand(_plain(config.transform), name, code_paths))
    seeds = _seeds(config)
    cells: dict[str, Cell] = {}
    for seed, (dataset, methods), transform in itertools.product(seeds, lineups, transforms):
        for method in methods:
            if method is wide.ALL_METHODS and seed != seeds[0]:
                continue
            outputs = []
            if seed == seeds[0] and method.settings.get("task", "clustering") == "clustering":
                if config.pictures:
                    outputs.append("picture")
                if config.export or dataset.settings.get("export"):
                    outputs.append("answer" if method is methods[0] else "table")
            cell = Cell(dataset, transform, method, seed, str(config.device), __version__, outputs)
            cells.setdefault(cell.key, cell)
    return list(cells.values())


def _wide_lineups(
    config: DictConfig, choices: dict[str, str | None], code_paths: list[str]
) -> list[Lineup]:
    """Each graph of `folder` in each setting, with that setting's methods."""
    _check_wide_settings(config)
    folder = Path(str(config.folder)).expanduser().resolve()
    paths = sorted(folder.glob("[!.]*.npz"))
    if not paths:
        raise UsageError(f"folder must name a folder that holds .npz files, not {folder}")
    methods = {name: _methods_in(name, config, choices, code_paths) for name in config.settings}
    settings = [name for name in methods if methods[name]]
    if not settings:
        raise UsageError(f"no chosen method fits the settings {config.settings}: {_COUNT_RULE}")
    selection = wide.Selection(settings, config.max_nodes, config.max_classes)
    return [
        (dataset, methods[setting] if setting else [wide.ALL_METHODS])
        for path in paths
        for dataset, setting in selection.datasets(path)
    ]


def _methods_in(
    setting: str, config: DictConfig, choices: dict[str, str | None], code_paths: list[str]
) -> list[Component]:
    """Those that `compare` lists for the setting, or those of `method=` or `methods=` that fit."""
    is_chosen = bool(config.methods) or "_target_" in (config.get("method") or {})
    if not is_chosen:
        config = copy.deepcopy(config)
        config.methods = config.compare[setting]
    fitting = []
    for method in _components(config, "method", choices, code_paths):
        takes_count = any(text == "num_classes" for _, text in texts_in(method.options))
        if takes_count == wide.gives_class_count(setting):
            fitting.append(method)
        elif not is_chosen:
            raise UsageError(f"{method.label} does not fit compare.{setting}: {_COUNT_RULE}")
    return fitting


def _components(
    config: DictConfig, group: str, choices: dict[str, str | None], code_paths: list[str]
) -> list[Component]:
    """`method=NAME` alone, or else the list `methods`, to each of which `method.X=` applies."""
    given = _plain(config[group]) if config.get(group) else {}
    if "_target_" in given:
        specs = [(given, choices.get(group) or str(given["_target_"]).rpartition(".")[2])]
    else:
        entries = _plain(config)[f"{group}s"]
        if not entries:
            raise UsageError(f"{group}s is empty: choose one with {group}=NAME")
        entries = entries if isinstance(entries, list) else [entries]
        specs = [_load_entry(config, group, entry, given) for entry in entries]
    components: list[Component] = []
    for spec, name in specs:
        if group == "method" and config.get("model") and "encoder" in spec:
            encoder = spec["encoder"] if isinstance(spec["encoder"], dict) else {}
            spec = spec | {"encoder": encoder | _plain(config.model)}
            name = f"{name}_{spec['encoder'].get('name')}"
        components.extend(_expand(spec, name, code_paths))
    return components


def _load_entry(
    config: DictConfig, group: str, entry: Any, overrides: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """An entry is a config's name, or a mapping with that name under `use` and changes to it."""
    changes = dict(entry) if isinstance(entry, dict) else {"use": entry}
    if "use" not in changes:
        raise UsageError(f"the entry {entry} of {group}s must name a config under `use`")
    name = str(changes.pop("use"))
    node = compose(overrides=[f"+{group}={name}"])[group]
    OmegaConf.set_struct(node, False)
    # Placed in the run's config, so that `${data_root}` and the like resolve.
    host: Any = OmegaConf.create(OmegaConf.to_container(config))
    host[group] = OmegaConf.merge(node, changes, overrides)
    spec = _plain(host[group])
    spec["grid"] = {key: row for key, row in spec.get("grid", {}).items() if key not in overrides}
    return spec, name


def _expand(spec: dict[str, Any], name: str, code_paths: list[str]) -> Iterator[Component]:
    """One component for each combination of the values under `grid`."""
    options = dict(spec)
    target, grid = options.pop("_target_", None), options.pop("grid", None) or {}
    if not isinstance(target, str):
        raise UsageError(f"the config {name!r} needs a _target_: the class or function to call")
    if not isinstance(grid, dict) or not all(isinstance(row, list) for row in grid.values()):
        raise UsageError(f"the grid of {name!r} must give a list of values for each option")
    alias = options.pop("alias", None)
    if alias is None and name == "file":
        alias = Path(str(options["path"])).name
    settings = {key: options.pop(key) for key in _SETTINGS if key in options}
    if settings.get("task", TASKS[0]) not in TASKS:
        raise UsageError(f"task must be one of {', '.join(TASKS)}, not {settings['task']!r}")
    if settings.get("task", "clustering") != "clustering":  # the task trains, not the model
        settings["training"] = options.pop("training", {})
    for values in itertools.product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        files = _digests(target, options | varied, code_paths)
        yield Component(str(alias or name), target, options | varied, list(varied), settings, files)


def _digests(target: str, options: dict[str, Any], code_paths: list[str]) -> dict[str, str]:
    """A changed input file, or a changed module of the user's own, makes a different config."""
    module = target.rpartition(".")[0].replace(".", "/")
    files = {key: Path(os.path.expanduser(text)) for key, text in texts_in(options)}
    if not target.startswith("neuromap_pyg."):
        for index, folder in enumerate(code_paths):
            files[f"source{index}"] = Path(folder, f"{module}.py")
    return {key: digest(path) for key, path in files.items() if os.path.isfile(path)}


def _seeds(config: DictConfig) -> list[int]:
    seeds = _plain(config)["seeds"]
    if _is_count(seeds, 1):
        return list(range(config.seed, config.seed + seeds))
    if isinstance(seeds, list) and seeds and all(_is_count(seed, 0) for seed in seeds):
        return seeds
    raise UsageError(f"seeds must be a count, such as 5, or a list, such as [0,7], not {seeds!r}")


def _check_settings(config: DictConfig) -> None:
    for name, least in [("seed", 0), ("workers", 0), ("threads", 1)]:
        if not (_is_count(config[name], least) or (name == "threads" and config[name] is None)):
            raise UsageError(f"{name} must be an integer of at least {least}, not {config[name]!r}")
    for name in ("time_limit", "stop_after"):
        value = config[name]
        if value is not None and not (type(value) in (int, float) and value > 0):
            raise UsageError(f"{name} must be a positive number of seconds or null, not {value!r}")
    for name in ("pictures", "export", "report_only"):
        if not isinstance(config[name], bool):
            raise UsageError(f"{name} must be true or false, not {config[name]!r}")
    if config.workers == 0 and config.time_limit is not None:
        raise UsageError("time_limit needs a worker process to stop: set workers=1 or more")


def _check_wide_settings(config: DictConfig) -> None:
    if config.get("dataset") or config.datasets:
        raise UsageError("this experiment takes its graphs from folder=, not from dataset=")
    settings = config.settings
    if not OmegaConf.is_list(settings) or not set(map(str, settings)) <= set(wide.SETTINGS):
        raise UsageError(f"settings must list some of [{','.join(wide.SETTINGS)}], not {settings}")
    for name in ("max_nodes", "max_classes"):
        if config[name] is not None and not _is_count(config[name], 1):
            raise UsageError(f"{name} must be a positive integer or null, not {config[name]!r}")


def _is_count(value: Any, least: int) -> bool:
    return type(value) is int and value >= least


def _plain(node: Any) -> dict[str, Any]:
    if not isinstance(node, DictConfig):
        raise UsageError(f"expected a config or a mapping of options, not {node!r}")
    # Through JSON, so that a cell equals its stored form.
    return json.loads(json.dumps(OmegaConf.to_container(node, resolve=True, throw_on_missing=True)))
