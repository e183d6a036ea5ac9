"""One Hydra job: plan its cells, run those that the folder lacks, and report."""

import shlex
import signal
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from types import FrameType
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from . import report
from .arguments import is_under_torchrun
from .cell import Cell
from .execution.progress import Progress
from .execution.runner import Runner
from .plan import plan
from .report.first_release import adopt_report
from .store import Record, Store

INTERRUPTED = 130


def run(config: DictConfig) -> int:
    """Returns the exit status."""
    hydra = HydraConfig.get()
    sweeping = hydra.mode == RunMode.MULTIRUN
    own_folder = Store(Path(hydra.runtime.output_dir))
    # The jobs of a sweep share one store, so that any of them resumes from any other.
    store = Store(Path(hydra.sweep.dir).resolve()) if sweeping else own_folder
    if config.report_only:
        return report_on_folder(store, config, unfinished=set())

    sources = hydra.runtime.config_sources
    code_paths = [hydra.runtime.cwd, *(item.path for item in sources if item.schema == "file")]
    cells = plan(config, dict(hydra.runtime.choices), code_paths)
    pending = [cell for cell in cells if not store.is_done(cell, config.time_limit)]
    runner = Runner(
        store, code_paths, config.workers, config.threads, config.time_limit, config.stop_after
    )
    if is_under_torchrun():
        from .execution.ranks import join_ranks

        if not join_ranks(runner, pending, str(config.device)):
            return 0
    adopt_report(store)
    _save_config(own_folder, config, cells, list(hydra.overrides.task))
    outdated = {cell.key: store.load(cell.key) for cell in pending}
    finished = _run_until_stopped(runner, pending, len(cells), sweeping)
    records = filter(None, (store.load(cell.key) for cell in cells))
    own = [record for record in records if record != outdated.get(record["key"])]
    keys = {cell.key for cell in cells}
    if not sweeping:
        status = _report_on_run(store, own, keys, config)
        return status if finished else INTERRUPTED
    if unfinished := keys - {record["key"] for record in own}:
        store.list_as_unfinished(unfinished)
    if own:  # `SweepReport` writes the report, once every job has ended
        report.write_results(own_folder, own)
    return 0 if finished else INTERRUPTED


def report_on_folder(store: Store, config: DictConfig, unfinished: set[str]) -> int:
    """Report on all that the folder holds but the `unfinished` keys; return the exit status."""
    adopt_report(store)
    records = store.records()
    if not records and not unfinished:
        print(f"There are no results in {store.folder}; name a run's folder with output=")
    own = [record for record in records if record["key"] not in unfinished]
    return _report_on_run(store, own, {record["key"] for record in own} | unfinished, config)


def _run_until_stopped(runner: Runner, pending: list[Cell], total: int, sweeping: bool) -> bool:
    """False if Ctrl-C or SIGTERM cut the run short."""
    with Progress(total, len(pending), live=not sweeping) as progress, ExitStack() as undo:
        if not sweeping:  # there the signal belongs to the launcher: submitit requeues on it
            previous = signal.signal(signal.SIGTERM, _as_ctrl_c)
            undo.callback(signal.signal, signal.SIGTERM, previous)
        try:
            runner.run(pending, progress)
        except KeyboardInterrupt:
            return False
    return True


def _as_ctrl_c(number: int, frame: FrameType | None) -> None:
    """asyncio's handler cancels its tasks; raising inside one of them would print a traceback."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(number, frame)


def _report_on_run(store: Store, own: list[Record], keys: set[str], config: DictConfig) -> int:
    """Report, and return the exit status. `own` holds the records of those `keys` that ran."""
    # Earlier results stay in the report; earlier failures of other configs do not.
    earlier = [r for r in store.records() if r["key"] not in keys and r["status"] == "ok"]
    statuses = {record["status"] for record in own}
    if earlier or own:
        settings: Any = OmegaConf.to_container(config.report, resolve=True)
        files = report.write_report(store, earlier + own, settings)
        files += report.publish_answers(store, own)
        if "ok" in statuses:
            print(f"\nSaved in {store.folder}: {', '.join(path.name for path in files)}")
    if missing := len(keys) - len(own):
        again = shlex.quote(f"output={store.folder}")
        print(f"{missing} results are still to do: run the same command with {again}")
        return 1
    return 0 if "ok" in statuses and statuses <= {"ok", "skipped"} else 1


def _save_config(store: Store, config: DictConfig, cells: list[Cell], overrides: list[str]) -> None:
    """The config with every name and reference resolved. An earlier, different one is kept."""
    resolved: Any = OmegaConf.to_container(config, resolve=True)
    for group in ("dataset", "method"):
        parts = {repr(part): asdict(part) for part in (getattr(cell, group) for cell in cells)}
        resolved[f"{group}s"] = [{k: v for k, v in p.items() if v} for p in parts.values()]
    resolved |= {"seeds": sorted({cell.seed for cell in cells}), "overrides": overrides}
    text = yaml.safe_dump(resolved, allow_unicode=True, sort_keys=False)
    store.publish("config", {".yaml": text.encode()})
