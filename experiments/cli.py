"""The `neuromap-pyg` command."""

import os
import re
import shlex
import signal
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from rich import progress
from rich.console import Console

from .cell import Cell
from .plan import UsageError, plan
from .runner import Runner
from .store import Record, Store

_PATHS = ("dataset.path", "dataset.labels", "dataset.features", "data_root", "output")
_INTERRUPTED = 130


def main() -> None:
    sweeping = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(sys.argv))
    sys.argv[1:] = [as_override(argument, sweeping) for argument in sys.argv[1:]]
    if int(os.environ.get("RANK", "0")) > 0:  # under torchrun, only the first rank has a folder
        sys.argv += ["hydra.run.dir=.", "hydra.output_subdir=null"]
    try:
        hydra.main("pkg://neuromap_pyg.configs", "config", version_base="1.3")(run)()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def as_override(argument: str, sweeping: bool = False) -> str:
    """Spare users Hydra's grammar: any option can be set without `+`, and paths need no quotes."""
    key, equals, value = argument.partition("=")
    if not equals:
        return argument
    is_sweep = sweeping and "," in value
    if key in _PATHS and value != "null" and not is_sweep and not value.startswith(("'", '"')):
        value = "'" + re.sub(r"(\\*)('|$)", r"\1\1\\\2", value)[:-1] + "'"
    is_option = key.startswith(("dataset.", "method.", "transform.", "model."))
    return f"{'++' if is_option else ''}{key}={value}"


def run(config: DictConfig) -> None:
    """Run the cells that the folder lacks, then report on the folder."""
    try:
        status = _run(config)
    except MissingMandatoryValue as error:
        raise UsageError(f"{error.full_key} is required: add {error.full_key}=...") from None
    except (OmegaConfBaseException, OSError) as error:
        if isinstance(error, hydra.errors.HydraException):
            raise
        raise UsageError(str(error).splitlines()[0]) from None
    if status:
        sys.exit(status)


def _run(config: DictConfig) -> int:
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
    finished = _run_with_progress(runner, pending, len(cells), quiet=sweeping)
    if sweeping:  # `SweepReport` reports once, when every job has ended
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
    from .report import report

    console = _console()
    statuses = [r["status"] for r in records if keys is None or r["key"] in keys]
    if records:
        settings: Any = OmegaConf.to_container(config.report, resolve=True)
        files = report(store, records, settings, console)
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
