"""Run one cell in this process."""

import json
import os
import re
import sys
import traceback
import warnings
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from neuromap_pyg._kernels.runtime.resources import cpu_limit
from neuromap_pyg.clustering.base import resolve_device
from neuromap_pyg.datasets import GraphFileError

from ..build import NotApplicable, build, dataset_options
from ..cell import Cell
from ..store import Record
from .fit_warnings import is_for_the_user
from .provenance import environment
from .stopwatch import Clock, Stopwatch


def prepare_process(code_paths: list[str], threads: int | None, workers: int = 1) -> None:
    """By default the `workers` share the cores that the job may use."""
    sys.path.extend(path for path in code_paths if path not in sys.path)
    if threads is None and "OMP_NUM_THREADS" in os.environ:
        return
    if threads is None:
        cores = min(torch.get_num_threads(), cpu_limit())  # torch counts the host's physical ones
        threads = max(cores // workers, 1)
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    for library in ("OMP", "MKL", "OPENBLAS"):  # for those that a method loads later
        os.environ[f"{library}_NUM_THREADS"] = str(threads)


def execute(cell: Cell, files: Path | None, clock: Clock = lambda used: None) -> Record:
    """The outcome of a cell, whatever goes wrong in it. With `files=None` nothing is written."""
    outcome: Record = {"status": "ok"}
    with warnings.catch_warnings(record=True) as caught:
        try:
            device = resolve_device(cell.device)
            outcome["environment"] = environment(device)
            if left_out := cell.dataset.settings.get("left_out"):
                raise NotApplicable(left_out)
            extra = cell.method.settings.get("extra")
            if extra and find_spec(extra) is None:
                raise NotApplicable(f"it is not installed; add it with `pip install {extra}`")
            options = json.dumps(dataset_options(cell.dataset, cell.seed))
            dataset = _dataset(cell.dataset.target, options, json.dumps(cell.dataset.files))
            if isinstance(dataset, Exception):
                raise dataset
            # Ranks must make the same calls, and need not agree on whether a fit was cold.
            stopwatch = Stopwatch(cell.seed, device, clock, not torch.distributed.is_initialized())
            outcome["warnings"] = stopwatch.warnings  # filled by the fit, even one that fails
            task = import_module(f"..tasks.{cell.task}", __package__)
            outcome |= task.run(cell, dataset, stopwatch, files)
        except NotApplicable as reason:
            outcome |= {"status": "skipped", "message": str(reason)}
        except Exception as error:
            explains_itself = isinstance(error, ValueError | OSError | ImportError)
            message = str(error) if explains_itself else f"{type(error).__name__}: {error}"
            if isinstance(error, GraphFileError) and re.search(r"\bpass \w", message):
                message += " (on the command line, as dataset.KEYWORD=VALUE)"
            outcome |= {"status": "failed", "message": message, "traceback": traceback.format_exc()}
    # Outside the fit, subclasses are libraries' notices to one another.
    plain = [warning for warning in caught if warning.category is UserWarning]
    notes = {str(warning.message) for warning in plain if is_for_the_user(warning)}
    return outcome | {"notes": sorted(notes)}


@lru_cache(maxsize=1)
def _dataset(target: str, options: str, digests: str) -> Any:
    """The data set, or why it did not load: a download that fails is tried once, not per method."""
    try:
        return build(target, json.loads(options))
    except Exception as error:
        return error
