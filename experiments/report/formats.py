"""Tables as CSV, Markdown and LaTeX, and in the terminal. Names stay text in each."""

import re
from typing import Any

import pandas as pd
import rich.table
from rich import box
from rich.console import Console

from neuromap_pyg._spreadsheet import spreadsheet_text

from .tables import Table

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "×": r"$\times$", "–": "--", "\n": " "}
)


def to_csv(frame: pd.DataFrame) -> str:
    """With an apostrophe before text that a spreadsheet would take for a formula."""

    def as_text(value: Any) -> Any:
        return spreadsheet_text(value) if isinstance(value, str) else value

    return frame.astype(object).map(as_text).to_csv(index=False, lineterminator="\n")


def to_markdown(table: Table) -> str:
    frame = table.frame.map(_markdown_text).rename(columns=_markdown_text)
    body = frame.to_markdown(index=False, colalign=table.alignment, disable_numparse=True)
    return f"## {table.title}\n\n{body}\n\n{_markdown_text(table.note)}\n"


def to_markdown_list(title: str, lines: list[str]) -> str:
    return f"## {title}\n\n" + "".join(f"- {_markdown_text(line)}\n" for line in lines)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&$~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def to_latex(table: Table) -> str:
    """For the booktabs package. pandas' own escaping leaves out `<`, `|`, `[` and `±`."""

    def escaped(text: str) -> str:
        return text.translate(_LATEX)

    style = table.frame.map(escaped).rename(columns=escaped).style.hide()
    columns = "".join(side[0] for side in table.alignment)
    caption = escaped(f"{table.title}. {table.note}")
    return style.to_latex(
        column_format=columns, caption=caption, hrules=True, position_float="centering"
    )


def print_table(table: Table, lines_above: list[str]) -> None:
    """In a narrow window the lesser columns go; no figure is ever cut short."""
    console = Console(markup=False, emoji=False, highlight=False)
    names = table.frame.iloc[:, 0]
    frame = table.frame.assign(**{names.name: names.where(names != names.shift(), "")})
    for lesser in ([], ["NMI"], ["Modularity"], ["Validation"]):
        frame = frame.drop(columns=lesser, errors="ignore")
        shown = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
        for name, side in zip(frame.columns, table.alignment, strict=False):
            shown.add_column(name, justify=side)
        for row in frame.to_numpy():
            shown.add_row(*row)
        shown.width = console.measure(shown, options=console.options.update_width(10_000)).maximum
        if shown.width <= console.width or not console.is_terminal:
            break
    print(*lines_above, "", sep="\n")
    console.print(shown, crop=False, width=shown.width)
    console.print("\n" + table.note, style="dim")
