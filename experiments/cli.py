"""The `neuromap-pyg` command."""

import os
import re
import shlex
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from rich import progress
from rich.console import Console
from yaml import YAMLError

from .cell import Cell
from .plan import plan
from .runner import Runner
from .store import Record, Store

_PATHS = ("dataset.path", "dataset.labels", "dataset.features", "data_root", "output")
_INTERRUPTED = 130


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

    def job(config: DictConfig) -> None:
        with guard():
            if status := run(config):
                sys.exit(status)

    # With this variable set, Hydra leaves errors to the guard.
    with env_override({"HYDRA_FULL_ERROR": "1"}), guard():
        hydra.main("pkg://neuromap_pyg.configs", "config", version_base="1.3")(job)()


@contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (HydraException, OmegaConfBaseException, YAMLError, OSError) as error:
        sys.exit(f"neuromap-pyg: {_short_message(error)}")


def _short_message(error: Exception) -> str:
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} is required: add {error.full_key}=..."
    if isinstance(error, MissingConfigException):
        known = ", ".join(error.options or [])
        return f"there is no config {error.missing_cfg_file}" + (known and f"; choose from {known}")
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override!r}: write KEY=VALUE, and lists as KEY=[a,b]"
    if unknown := re.match(r"Could not override '(.*)'\.\s+To append", str(error)):
        return f"there is no setting {unknown[1]!r}; --help lists them"
    return str(error).splitlines()[0] if isinstance(error, OmegaConfBaseException) else str(error)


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


def run(config: DictConfig) -> int:
    """Run the cells that the folder lacks, report on the folder, and return the exit status."""
    job = HydraConfig.get()
    sweeping = job.mode == RunMode.MULTIRUN
    own_folder = Store(Path(job.runtime.output_dir))
    # The jobs of a sweep share one store, so that any of them resumes from any other.
    store = Store(Path(job.sweep.dir).resolve()) if sweeping else own_folder
    if config.report_only:
        return _finish(store, store.records(), None, config)

    config_dirs = [source.path for source in job.runtime.config_sources if source.schema == "file"]
    code_paths = [job.runtime.cwd, *config_dirs]
    cells = plan(config, dict(job.runtime.choices), code_paths)
    runner = Runner(
        store, code_paths, config.workers, config.threads, config.time_limit, config.stop_after
    )
    if "TORCHELASTIC_RUN_ID" in os.environ:
        from .ranks import join_ranks

        pending, writes = join_ranks(runner, cells, str(config.device))
        if not writes:
            runner.run(pending, write=False)
            return 0
    else:
        pending = [cell for cell in cells if not store.is_done(cell, config.time_limit)]
    _save_config(own_folder, config, cells, list(job.overrides.task))
    if runner.workers:  # pandas and Matplotlib load while this process has only to wait
        threading.Thread(target=import_module, args=(".report", __package__)).start()
    finished = _run_with_progress(runner, pending, len(cells), quiet=sweeping)
    if sweeping:  # `SweepReport` reports once, when every job has ended
        from .report import write_results

        if own := [record for cell in cells if (record := store.load(cell.key))]:
            write_results(own_folder, own)
        return 0 if finished else _INTERRUPTED

    order = {cell.key: index for index, cell in enumerate(cells)}
    # Earlier results stay in the report; earlier failures of other configs do not.
    records = [r for r in store.records() if r["key"] in order or r["status"] == "ok"]
    records.sort(key=lambda record: order.get(record["key"], -1))
    status = _finish(store, records, set(order), config)
    return status if finished else _INTERRUPTED


class SweepReport(Callback):
    """After `--multirun`, with any launcher: one report on all jobs, and one exit status."""

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        store = Store(Path(config.hydra.sweep.dir))
        if _finish(store, store.records(), None, config):
            sys.exit(1)


def _run_with_progress(runner: Runner, pending: list[Cell], total: int, quiet: bool) -> bool:
    """False if Ctrl-C or SIGTERM cut the run short."""
    console = _console(stderr=True)
    if len(pending) < total:
        console.print(f"Resuming: {total - len(pending)} of {total} results are there already.")
    columns = [
        *(progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()),
        progress.TextColumn("{task.description}", markup=False),
    ]
    live = console.is_terminal and not quiet
    with progress.Progress(*columns, console=console, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=total, completed=total - len(pending))

        def on_finish(record: Record) -> None:
            bar.advance(task)
            if not live:
                name = _name(Cell.from_dict(record["cell"]))
                console.print(f"[{bar.tasks[0].completed:.0f}/{total}] {name}: {record['status']}")

        runner.on_start = lambda cell: bar.update(task, description=_name(cell))
        runner.on_finish = on_finish
        # In a sweep the signal belongs to the launcher: submitit requeues on it.
        previous = None if quiet else signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            runner.run(pending)
        except KeyboardInterrupt:
            return False
        finally:
            if previous is not None:
                signal.signal(signal.SIGTERM, previous)
    return True


def _finish(store: Store, records: list[Record], keys: set[str] | None, config: DictConfig) -> int:
    """Report, and return the exit status that the cells in `keys` (by default all) call for."""
    from .report import publish_answers, report

    console = _console()
    own = [record for record in records if keys is None or record["key"] in keys]
    statuses = [record["status"] for record in own]
    if records:
        settings: Any = OmegaConf.to_container(config.report, resolve=True)
        files = report(store, records, settings, console) + publish_answers(store, own)
        if "ok" in statuses:
            console.print(f"\nSaved in {store.folder}: {', '.join(path.name for path in files)}")
    elif keys is None:
        console.print(f"There are no results in {store.folder}; name a run's folder with output=")
    missing = 0 if keys is None else len(keys) - len(statuses)
    if missing:
        again = shlex.quote(f"output={store.folder}")
        console.print(f"{missing} results are still to do: run the same command with {again}")
    return int(bool(missing) or "ok" not in statuses or bool({"failed", "timeout"} & set(statuses)))


def _save_config(store: Store, config: DictConfig, cells: list[Cell], overrides: list[str]) -> None:
    """The config with every name and reference resolved. An earlier, different one is kept."""
    resolved: Any = OmegaConf.to_container(config, resolve=True)
    for group in ("dataset", "method"):
        parts = {repr(part): asdict(part) for part in (getattr(cell, group) for cell in cells)}
        resolved[f"{group}s"] = [{k: v for k, v in p.items() if v} for p in parts.values()]
    resolved |= {"seeds": sorted({cell.seed for cell in cells}), "overrides": overrides}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.yaml")
        OmegaConf.save(resolved, path)
        store.publish([path], "config")


def _name(cell: Cell) -> str:
    return f"{cell.method.label} on {cell.dataset.label}, seed {cell.seed}"


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
