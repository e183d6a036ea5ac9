"""What a folder's records say: files for people and programs, and a table to look at."""

import re
from base64 import b64encode
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from rich.console import Console
from rich.text import Text

from ..cell import FILE_NAMES
from ..execution.sources import are_current
from ..store import Record, Store
from . import charts, comparison, formats, tables

_MAX_MAIN_ROWS = 40  # a longer summary gives way to the overview
_MAX_PRINTED_DESCRIPTIONS = 10
_MAX_LISTED_NAMES = 8


def write_report(store: Store, records: list[Record], settings: dict[str, Any]) -> list[Path]:
    """Write the report's files and print its table. Returns the files that users open first."""
    results = tables.results_frame(records)
    csv = store.write("results.csv", formats.to_csv(results))
    summary = tables.summary(results, settings.get("reference"))
    compared = comparison.compared_results(records, results)
    comparisons = comparison.comparisons(compared)
    overview = None if comparisons else tables.overview(results)
    all_tables = [*comparisons, overview, summary] if overview else [*comparisons, summary]
    warnings, problems = _warnings(records, results), _problems(results)
    remarks = {"Warnings": warnings, "Without a result": problems}
    sections = [formats.to_markdown(table) for table in all_tables]
    sections += [formats.to_markdown_list(*titled) for titled in remarks.items() if titled[1]]
    store.write("results.md", "\n".join(sections))
    store.write("results.tex", "\n".join(map(formats.to_latex, all_tables)))

    pictures = _pictures(store, records, results)
    curves = settings.get("curves")
    timed = comparison.pooled_by_setting(compared) if comparisons else results
    drawn = {
        "curves.png": charts.curves(results, **curves) if curves else None,
        "quality_time.png": charts.quality_against_time(timed),
        "communities.png": charts.gallery(pictures) if pictures else None,
    }
    figures = {
        name: store.write(name, charts.to_png(figure)) for name, figure in drawn.items() if figure
    }

    main_table = overview if overview and len(summary.frame) > _MAX_MAIN_ROWS else summary
    descriptions = _descriptions(records, results)
    loader = jinja2.PackageLoader(__name__, "")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    page = templates.get_template("report.html.jinja").render(
        title=settings.get("title", "Results"),
        descriptions=descriptions,
        warnings=warnings,
        problems=problems,
        main_tables=comparisons or [main_table],
        summary=summary,
        figures=figures,
        pictures=pictures,
        records=records,
        configs=sorted(filter(store.is_own, store.folder.glob("config*.yaml"))),
        b64encode=b64encode,
    )
    html = store.write("report.html", page)

    printed = descriptions[:_MAX_PRINTED_DESCRIPTIONS]
    if comparisons:
        for table in comparisons:
            formats.print_table(table, [*printed, "", table.title])
            printed = []
    elif results["status"].eq("ok").any():
        formats.print_table(main_table, printed)
    for line in [f"Warning: {line}" for line in warnings] + problems:
        Console(stderr=True).print(Text(line, "yellow"), soft_wrap=True)
    return [html, csv, figures["communities.png"]] if pictures else [html, csv]


def write_results(store: Store, records: list[Record]) -> None:
    store.write("results.csv", formats.to_csv(tables.results_frame(records)))


def publish_answers(store: Store, records: list[Record]) -> list[Path]:
    """`communities.*` for a run's first method, and `communities-METHOD.csv` for its others."""
    published = []
    for record in records:
        found = store.files_of(record["key"]).glob("communities.*")
        files = sorted(file for file in found if file.name in FILE_NAMES)
        if files and record["status"] == "ok":
            method = re.sub(r"[^\w.]+", "_", record["cell"]["method"]["alias"])
            is_main = "answer" in record["cell"]["outputs"]
            stem = "communities" if is_main else f"communities-{method}"
            published += store.publish(stem, {file.suffix: file.read_bytes() for file in files})
    return list(dict.fromkeys(published))


def _descriptions(records: list[Record], results: pd.DataFrame) -> list[str]:
    """What each data set turned out to be, what its reader said, and what is outdated."""
    names = dict(zip(results["key"], results["dataset"], strict=True))
    described: dict[str, str] = {}
    for record in records:
        if "description" in record and not record["cell"]["dataset"]["varied"]:
            described.setdefault(names[record["key"]], record["description"])
    notes = [f"{names[r['key']]}: {note}" for r in records for note in r.get("notes", [])]
    lines = [f"{name}: {text}" for name, text in described.items()] + list(dict.fromkeys(notes))
    if outdated := sum(not are_current(record.get("sources", {})) for record in records):
        lines.insert(0, f"{outdated} of {len(records)} results come from code that has changed.")
    return lines


def _warnings(records: list[Record], results: pd.DataFrame) -> list[str]:
    """Each warning once for a method and a data set, however many seeds gave it."""
    said = {record["key"]: record.get("warnings", []) for record in records}
    fits = results.drop_duplicates("key").groupby(["dataset", "method"], sort=False)["key"]
    lines = []
    for (dataset, method), keys in fits:
        for text, count in Counter(text for key in keys for text in said[key]).items():
            seeds = f" ({count} of {len(keys)} seeds)" if count < len(keys) else ""
            lines.append(f"{method} on {dataset}{seeds}: {' '.join(text.split())}")
    return lines


def _problems(results: pd.DataFrame) -> list[str]:
    """One line for each cause, however many cells share it."""

    def some(names: pd.Series) -> str:
        unique = names.unique()
        more = len(unique) - _MAX_LISTED_NAMES
        return ", ".join(unique[:_MAX_LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")

    verbs = {"failed": "failed on", "timeout": "stopped on", "skipped": "left out on"}
    bad = results[results["status"] != "ok"].groupby(["status", "message"], sort=False)
    return [
        f"{some(group['method'])} {verbs[status]} {some(group['dataset'])}: {message}"
        for (status, message), group in bad
    ]


def _pictures(
    store: Store, records: list[Record], results: pd.DataFrame
) -> dict[str, dict[str, Path]]:
    """By data set and caption."""
    final = results.assign(method=tables.shown_names(results)).drop_duplicates("key")
    pictures: dict[str, dict[str, Path]] = defaultdict(dict)
    for record, row in zip(records, final.itertuples(), strict=True):
        if record["status"] != "ok":
            continue
        files = store.files_of(record["key"])
        if (files / "transform.png").exists():
            caption = f"transform={record['cell']['transform']['alias']}"
            pictures[row.dataset].setdefault(caption, files / "transform.png")
        if (files / "picture.png").exists():
            pictures[row.dataset].setdefault(row.method, files / "picture.png")
    return pictures
