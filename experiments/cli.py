"""The `neuromap-pyg` command: its start, and short messages for mistakes."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from . import job
from .arguments import for_hydra
from .store import Store

OmegaConf.register_resolver("neuromap_pyg.expanduser", os.path.expanduser, replace=True)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that it cannot show must not end the run
            stream.reconfigure(errors="backslashreplace")
    wants_traceback = os.environ.get("HYDRA_FULL_ERROR") == "1"
    guard = nullcontext if wants_traceback else _short_errors

    def run_job(config: DictConfig) -> None:
        # Paths are meant from where the command was typed, under `hydra.job.chdir=true` too.
        with guard(), chdir(hydra.utils.get_original_cwd()):
            if status := job.run(config):
                sys.exit(status)

    with (
        env_override({"HYDRA_FULL_ERROR": "1"}),  # so that Hydra leaves errors to the guard
        guard(),
        TemporaryDirectory() as scratch,
    ):
        sys.argv[1:] = for_hydra(sys.argv[1:], scratch)
        callback = f"{__name__}.{SweepReport.__name__}"
        hydra.main("pkg://neuromap_pyg.configs", "config", execution_whitelist=callback)(run_job)()


class SweepReport(Callback):
    """After `--multirun`, with any launcher: one report on all jobs, and one exit status."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        path = Path(config.hydra.sweep.dir, "multirun.yaml")
        if path.exists() and SweepReport.__name__.encode() not in path.read_bytes():
            sys.exit(f"neuromap-pyg: a sweep would replace {path}; choose another output=")
        Store(path.parent).unfinished_list.unlink(missing_ok=True)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        if sys.exception():  # Hydra calls this on its way out of a failed sweep too
            return
        store = Store(Path(config.hydra.sweep.dir))
        if status := job.report_on_folder(store, config, store.unfinished()):
            sys.exit(status)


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
