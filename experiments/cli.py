"""The `neuromap-pyg` command: its arguments, and short messages for mistakes in them."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from . import job
from .store import Store

_PATHS = ("dataset.path", "dataset.labels", "dataset.features", "data_root", "output")


def main() -> None:
    arguments = sys.argv[1:]
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    # Hydra wants its overrides side by side, so those added here go next to the user's first.
    first = next((i for i, text in enumerate(arguments) if re.match(r"[^-].*=", text)), 0)
    keys = {argument.partition("=")[0] for argument in arguments}
    if "dataset.path" in keys and "dataset" not in keys:
        arguments.insert(first, "dataset=file")
    if int(os.environ.get("RANK", "0")) > 0:  # under torchrun, only the first rank has a folder
        arguments = [text for text in arguments if not text.startswith("hydra.run.dir=")]
        arguments[first:first] = ["hydra.run.dir=.", "hydra.output_subdir=null"]
    sys.argv[1:] = [as_override(argument, sweeping) for argument in arguments]
    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    guard = nullcontext if wants_traceback else _short_errors

    def run_job(config: DictConfig) -> None:
        with guard():
            if status := job.run(config):
                sys.exit(status)

    # With this variable set, Hydra leaves errors to the guard.
    with env_override({"HYDRA_FULL_ERROR": "1"}), guard():
        hydra.main("pkg://neuromap_pyg.configs", "config", version_base="1.3")(run_job)()


class SweepReport(Callback):
    """After `--multirun`, with any launcher: one report on all jobs, and one exit status."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        if status := job.report_on_folder(Store(Path(config.hydra.sweep.dir)), config):
            sys.exit(status)


def as_override(argument: str, sweeping: bool = False) -> str:
    """Spare users Hydra's grammar: any option can be set without `+`, and paths need no quotes."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    is_sweep = sweeping and "," in value
    if key in _PATHS and value != "null" and not is_sweep and not value.startswith(("'", '"')):
        value = QuotedString(value, Quote.single).with_quotes()
    is_option = key.startswith(("dataset.", "method.", "transform.", "model."))
    return f"{'++' if is_option else ''}{key}={value}"


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(job.INTERRUPTED)
    except (HydraException, OmegaConfBaseException, YAMLError, OSError) as error:
        sys.exit(f"neuromap-pyg: {_short_message(error)}")


def _short_message(error: Exception) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} is required: add {error.full_key}=..."
    if isinstance(error, MissingConfigException):
        choices = f"; choose from {', '.join(error.options)}" if error.options else ""
        return f"there is no config {error.missing_cfg_file}{choices}"
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override!r}: write KEY=VALUE, and lists as KEY=[a,b]"
    if unknown := re.match(r"Could not override '(.*)'\.\s+To append", str(error)):
        return f"there is no setting {unknown[1]!r}; --help lists them"
    return str(error).splitlines()[0] if isinstance(error, OmegaConfBaseException) else str(error)
