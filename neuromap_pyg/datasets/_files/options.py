"""What the user has said of a file, and the names that its columns commonly have."""

import codecs
import re
from dataclasses import dataclass

SPACES = " "  #: the separator that stands for any run of spaces and tabs
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces"}
#: How R, pandas, spreadsheets and databases write a missing value.
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", "?"]
TOTALS = {"total", "totals", "sum", "grand total"}
_FORMATS = ["edges", "matrix", "mtx", "pajek", "gml", "graphml", "gexf", "json", "npz", "points"]


@dataclass(frozen=True)
class Options:
    """The keywords of `read_graph`; None leaves a matter to the file."""

    format: str | None = None
    directed: bool | None = None
    bipartite: bool | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | bool | None = None
    numeric_ids: bool | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    comments: str = "#%"
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    max_bytes: int | None = None
    labels: str | None = None  #: may name a column of a table of points

    def __post_init__(self) -> None:
        choices: dict[str, list[str] | list[bool]] = {
            **{key: [True, False] for key in ("directed", "bipartite", "numeric_ids", "header")},
            "format": _FORMATS,
            "separator": list(SEPARATORS),
            "decimal": [".", ","],
        }
        for key, allowed in choices.items():
            if getattr(self, key) not in (None, *allowed):
                raise ValueError(f"{key} must be one of {allowed}, not {getattr(self, key)!r}")
        try:
            codecs.lookup(self.encoding)
        except LookupError as error:
            raise ValueError(str(error)) from None


def plain(name: str) -> str:
    """A column's name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold()


def find_name(names: list[str], patterns: list[str]) -> int | None:
    """The position of the name that matches the earliest pattern."""
    matches = (i for p in patterns for i, name in enumerate(names) if re.fullmatch(p, plain(name)))
    return next(matches, None)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+(\.\d*|,\d+)?|[.,]\d+)([eE][-+]?\d+)?", cell))
