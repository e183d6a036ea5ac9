"""Write what a folder's records say: files for people and programs, and a table to look at."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table as TerminalTable
from rich.text import Text

from . import charts, page, tables
from .store import Record, Store, replacing, write_text

_MAX_TERMINAL_ROWS = 40
_MAX_GALLERY_PICTURES = 20


def report(
    store: Store, records: list[Record], settings: dict[str, Any], console: Console
) -> list[Path]:
    """Write the report's files and print its table. Returns the files that users open first."""
    results = write_results(store, records)
    summary = tables.summary(results, settings.get("reference"))
    overview = tables.overview(results)
    both = [table for table in (overview, summary) if table is not None]
    write_text(store.folder / "results.md", "\n".join(map(tables.to_markdown, both)))
    write_text(store.folder / "results.tex", "\n".join(map(tables.to_latex, both)))

    problems = _problems(results)
    parts = [page.bullets(_descriptions(records, results))]
    parts += [page.heading("Without a result"), page.bullets(problems)] if problems else []
    is_long = len(summary.frame) > _MAX_TERMINAL_ROWS
    parts.append(page.table(both[0] if is_long else summary))
    written = [store.folder / "report.html", store.folder / "results.csv"]
    curves = settings.get("curves")
    for name, title, figure in [
        ("curves", "Curves", curves and charts.curves(results, **curves)),
        ("quality_time", "Quality against time", charts.quality_against_time(results)),
    ]:
        if figure:
            path = _save(figure, store.folder / f"{name}.png")
            parts += [page.heading(title), page.image(path, title)]
    pictures = _pictures(store, records, results)
    if pictures:
        parts.append(page.heading("Communities"))
        for dataset, captioned in pictures.items():
            parts += [page.heading(dataset, 3), page.pictures(captioned)]
        titled = [(f"{name}: {text}", p) for name, row in pictures.items() for text, p in row]
        columns = min(max(map(len, pictures.values())), 5)
        figure = charts.gallery(titled[:_MAX_GALLERY_PICTURES], columns)
        written.append(_save(figure, store.folder / "communities.png"))
    parts += [page.table(summary)] if is_long and overview else []
    parts += _provenance(store, records)
    write_text(written[0], page.document(str(settings.get("title", "Results")), parts))

    if results["status"].eq("ok").any():
        for line in _descriptions(records, results)[: _MAX_TERMINAL_ROWS // 4]:
            console.print(line)
        _print_table(both[0] if is_long else summary, console)
    for line in problems:
        Console(stderr=True).print(Text(line, "yellow"), soft_wrap=True)
    return written


def write_results(store: Store, records: list[Record]) -> pd.DataFrame:
    results = tables.results_frame(records)
    write_text(store.folder / "results.csv", tables.to_csv(results))
    return results


def _descriptions(records: list[Record], results: pd.DataFrame) -> list[str]:
    """What each data set turned out to be, and what methods and readers had to say."""
    names = dict(zip(results["key"], results["dataset"], strict=True))
    described: dict[str, str] = {}
    for record in records:
        if "description" in record and not record["cell"]["dataset"]["varied"]:
            described.setdefault(names[record["key"]], record["description"])
    notes = [f"{names[r['key']]}: {note}" for r in records for note in r.get("notes", [])]
    return [f"{name}: {text}" for name, text in described.items()] + list(dict.fromkeys(notes))


def _problems(results: pd.DataFrame) -> list[str]:
    """One line for each cause, however many cells share it."""

    def some(names: pd.Series) -> str:
        unique = names.unique()
        return ", ".join(unique[:4]) + (f" and {len(unique) - 4} more" if len(unique) > 4 else "")

    verbs = {"failed": "failed on", "timeout": "stopped on", "skipped": "left out on"}
    bad = results[results["status"] != "ok"].groupby(["status", "message"], sort=False)
    return [
        f"{some(group['method'])} {verbs[status]} {some(group['dataset'])}: {message}"
        for (status, message), group in bad
    ]


def _pictures(
    store: Store, records: list[Record], results: pd.DataFrame
) -> dict[str, list[tuple[str, Path]]]:
    final = results.assign(method=tables.shown_names(results)).drop_duplicates("key", keep="first")
    pictures: dict[str, dict[str, Path]] = defaultdict(dict)
    for record, row in zip(records, final.itertuples(), strict=True):
        files = store.files_of(record["key"])
        if (files / "transform.png").exists():
            caption = f"transform={record['cell']['transform']['alias']}"
            pictures[row.dataset].setdefault(caption, files / "transform.png")
        if (files / "picture.png").exists():
            pictures[row.dataset].setdefault(row.method, files / "picture.png")
    return {dataset: list(row.items()) for dataset, row in pictures.items()}


def publish_answers(store: Store, records: list[Record]) -> list[Path]:
    """`communities.*` for a run's first method, and `communities-METHOD.csv` for its others."""
    published = []
    for record in records:
        files = sorted(store.files_of(record["key"]).glob("communities.*"))
        if files and record["status"] == "ok":
            method = re.sub(r"[^\w.]+", "_", record["cell"]["method"]["alias"])
            is_main = "answer" in record["cell"]["outputs"]
            published += store.publish(files, "communities" + ("" if is_main else f"-{method}"))
    return list(dict.fromkeys(published))


def _provenance(store: Store, records: list[Record]) -> list[str]:
    parts = [page.heading("How it was run")]
    used = {json.dumps(r["environment"]): r["environment"] for r in records if "environment" in r}
    for environment in used.values():
        title = f"{environment['hardware']}, {environment['threads']} thread(s): versions"
        parts.append(page.folded(title, json.dumps(environment, indent=2)))
    for path in sorted(store.folder.glob("config*.yaml")):
        parts.append(page.folded(path.name, path.read_text(encoding="utf-8")))
    return parts


def _save(figure: Any, path: Path) -> Path:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
    return path


def _print_table(table: tables.Table, console: Console) -> None:
    """In a narrow window the lesser columns go; no figure is ever cut short."""
    frame, unbounded = table.frame, console.options.update_width(10_000)
    for lesser in ([], ["NMI"], ["Modularity"], ["Validation"]):
        frame = frame.drop(columns=lesser, errors="ignore")
        shown = _terminal_table(frame, table.text_columns)
        shown.width = console.measure(shown, options=unbounded).maximum
        if shown.width <= console.width or not console.is_terminal:
            break
    console.print()
    console.print(shown, crop=False, soft_wrap=False, width=shown.width)
    console.print("\n" + " ".join(table.notes), style="dim", soft_wrap=False)


def _terminal_table(frame: pd.DataFrame, text_columns: int) -> TerminalTable:
    shown = TerminalTable(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(frame.columns):
        shown.add_column(Text(name), justify="left" if index < text_columns else "right")
    previous = None
    for first, *rest in frame.to_numpy():
        shown.add_row(Text(first if first != previous else ""), *map(Text, rest))
        previous = first
    return shown
