"""Version 0.1.0 kept no list of the files that it wrote, so they are told by their content."""

import re
import shutil
from pathlib import Path

from ..store import Record, Store
from . import formats, tables

_PATTERNS = {
    "report.html": r'<!doctype html>\n<html lang="en"><head>.*<h2>How it was run</h2>.*</html>\n',
    "results.md": r"## .*\n\| Data set \| Method \|.*\|\n\n[^\n]*\n",
    "results.tex": r"\\begin\{table\}\n\\centering\n.*\nData set & Method & .*\\end\{table\}\n",
    "config*.yaml": r"datasets:\n- alias: .*\noverrides:.*",
}
_FIGURE_HEADINGS = {
    "curves.png": "<h2>Curves</h2>",
    "quality_time.png": "<h2>Quality against time</h2>",
    "communities.png": "<h2>Communities</h2>",
}


def adopt_report(store: Store) -> None:
    """Let new reports replace that version's. An edit may pass unseen, so copies are kept."""
    records = [] if store.written_list.exists() else store.records()
    if all("sources" in record for record in records):
        return
    adopted = [
        path
        for names, pattern in _PATTERNS.items()
        for path in store.folder.glob(names)
        if re.fullmatch(pattern, _text(path), re.DOTALL)
    ]
    if (page := store.folder / "report.html") in adopted:
        figures = [name for name, heading in _FIGURE_HEADINGS.items() if heading in _text(page)]
        adopted += [store.folder / name for name in figures]
    if _is_table_of(_text(store.folder / "results.csv"), records):
        adopted.append(store.folder / "results.csv")
    copies = store.folder / "cells" / "report-0.1.0"
    copies.mkdir(exist_ok=True)
    for path in filter(Path.is_file, adopted):
        shutil.copyfile(path, copies / path.name)
        store.list_as_own(path.name, path.read_bytes())


def _is_table_of(text: str, records: list[Record]) -> bool:
    listed = [record for record in records if record["key"] in text]
    listed.sort(key=lambda record: text.index(record["key"]))
    return bool(listed) and text == formats.to_csv(tables.results_frame(listed))


def _text(path: Path) -> str:
    return path.read_text("utf-8", "replace") if path.is_file() else ""
