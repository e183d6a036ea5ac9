"""Records as tables: a row per seed, and summaries over seeds."""

from collections import ChainMap, defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..cell import Cell, Component
from ..execution.sources import Sources
from ..store import Record

_FIRST = ["dataset", "method", "seed", "ami", "nmi", "codelength", "num_clusters", "seconds"]
#: Column: its heading, the factor it is shown with, and its decimals.
MEASURES = {
    "test_score": ("Test", 100, 1),
    "validation_score": ("Validation", 100, 1),
    "ami": ("AMI", 100, 1),
    "nmi": ("NMI", 100, 1),
    "modularity": ("Modularity", 1, 3),
    "codelength": ("Codelength", 1, 3),
    "num_clusters": ("Clusters", 1, 1),
    "num_levels": ("Levels", 1, 1),
    "seconds": ("Seconds", 1, 2),
}
_MARKS = {
    "*": "* Given the true number of clusters.",
    "(refined)": "Gradient only: before the discrete search. Refined: after it, in the same fit.",
}


@dataclass
class Table:
    title: str
    frame: pd.DataFrame  #: of text
    text_columns: int  #: how many leading columns hold names
    note: str

    @property
    def alignment(self) -> list[Any]:
        return ["left"] * self.text_columns + ["right"] * (self.frame.shape[1] - self.text_columns)


def results_frame(records: list[Record]) -> pd.DataFrame:
    """One row per data set, method and seed."""
    cells = [Cell.from_dict(record["cell"]) for record in records]
    datasets = _distinct_labels([cell.dataset for cell in cells])
    methods = _distinct_labels([cell.method for cell in cells])
    transforms = _distinct_labels([cell.transform or Component("", "") for cell in cells])
    runs = _distinct_labels(
        [Component("", "", {"device": c.device, "version": c.package_version}) for c in cells]
    )
    latest = _latest_sources(records)
    rows = []
    for record, cell, dataset, method, transform, run in zip(
        records, cells, datasets, methods, transforms, runs, strict=True
    ):
        varied = {k: part.options[k] for part in (cell.dataset, cell.method) for k in part.varied}
        name = method + (f" + {transform}" if transform else "") + run
        name += _earlier_code(record, latest)
        for scores in record.get("rows") or [{}]:
            stage = " (gradient only)" if scores.get("stage") == "gradient" else ""
            row = {"dataset": dataset, "method": name + stage, "seed": cell.seed}
            row |= {f"grid_{key}": value for key, value in varied.items()} | scores
            row |= {"status": record["status"], "message": record.get("message", "")}
            row |= {"device": record.get("environment", {}).get("device"), "key": record["key"]}
            rows.append(row)
    frame = pd.DataFrame(rows)
    columns = dict.fromkeys([*_FIRST, "status", "given_k", "stage", *frame.columns])
    return frame.reindex(columns=list(columns)).astype({"num_clusters": "Int64"})


def _distinct_labels(components: list[Component]) -> list[str]:
    """Labels, with what differs added wherever different configs share one: none are averaged."""

    def values(component: Component) -> dict[str, Any]:
        files = {f"{key}_sha": digest[:6] for key, digest in component.files.items()}
        settings = pd.json_normalize(component.settings).iloc[0] if component.settings else {}
        return {**component.options, **settings, **files, "target": component.target}

    unique = {repr(component): component for component in components}
    groups = defaultdict(list)
    for component in unique.values():
        groups[component.label].append(values(component))
    labels = {}
    for text, component in unique.items():
        own, group = values(component), groups[component.label]
        differs = [key for key in own if any(other.get(key, ...) != own[key] for other in group)]
        labels[text] = " ".join([component.label, *(f"{key}={own[key]}" for key in differs)])
    return [labels[repr(component)] for component in components]


def _latest_sources(records: list[Record]) -> Sources:
    in_order = sorted(records, key=lambda record: record["started"], reverse=True)
    return dict(ChainMap(*(record.get("sources", {}) for record in in_order)))


def _earlier_code(record: Record, latest: Sources) -> str:
    """Keeps a result apart from those that ran after its code had changed."""
    if "sources" not in record:
        return " (earlier code 0.1.0)" if latest else ""
    changed = [digest[:6] for name, digest in record["sources"].items() if digest != latest[name]]
    return f" (earlier code {' '.join(changed)})" if changed else ""


def shown_names(results: pd.DataFrame) -> pd.Series:
    """Each row's method, with its stage and a star where it was given the number of clusters."""
    refined = results["stage"].eq("refined").map({True: " (refined)", False: ""})
    return results["method"] + refined + results["given_k"].eq(True).map({True: " *", False: ""})


def main_measure(results: pd.DataFrame) -> str | None:
    present = (name for name in ("test_score", "ami", "codelength") if name in results)
    return next((name for name in present if results[name].notna().any()), None)


def summary(results: pd.DataFrame, reference: dict[str, Any] | None = None) -> Table:
    """Mean ± deviation over seeds, and how many seeds gave no result."""
    measures = [name for name in MEASURES if name in results and results[name].notna().any()]
    rows = []
    for dataset, of_dataset in results.groupby("dataset", sort=False):
        for method, group in of_dataset.groupby("method", sort=False):
            good = group[group["status"] == "ok"]
            row = {"Data set": dataset, "Method": shown_names(good if len(good) else group).iloc[0]}
            row |= {MEASURES[name][0]: _spread(good[name], name) for name in measures}
            if reference:
                row |= _beside(reference.get(str(dataset), {}).get(method), good["ami"])
            tally = group["status"].value_counts().sort_index(key=lambda status: status != "ok")
            counts = [f"{count} {status}".removesuffix(" ok") for status, count in tally.items()]
            rows.append(row | {"Seeds": ", ".join(counts)})
    frame = pd.DataFrame(rows).fillna("")
    return Table("Results", frame, 2, _note(results, measures, " ".join(frame["Method"])))


def overview(results: pd.DataFrame) -> Table | None:
    """The main measure alone, with the longer of data sets and methods down the page."""
    measure, good = main_measure(results), results[results["status"] == "ok"]
    if measure is None or results["dataset"].nunique() < 2:
        return None
    good = good.assign(method=shown_names(good))
    texts = good.groupby(["method", "dataset"], sort=False)[measure].agg(_spread, measure)
    frame = texts.unstack().reindex(good["method"].unique(), columns=good["dataset"].unique())
    note = _note(results, [measure], " ".join(frame.index))
    frame = frame.rename_axis(index="Method", columns="Data set").fillna("–")
    frame = frame.T if frame.shape[1] > max(frame.shape[0], 6) else frame
    return Table(MEASURES[measure][0], frame.reset_index(), 1, note)


def _spread(values: pd.Series, measure: str) -> str:
    _, factor, decimals = MEASURES[measure]
    values = values.dropna().astype(float) * factor
    if values.empty:
        return "–"
    if measure == "seconds":  # two significant digits, and no deviation: tables stay narrow
        return f"{values.mean():.2g}" if 1e-4 <= values.mean() < 10 else f"{values.mean():.0f}"
    if len(values) == 1:
        return f"{values.iloc[0]:z.{0 if measure.startswith('num_') else decimals}f}"
    return f"{values.mean():z.{decimals}f} ± {values.std():.{decimals}f}"


def _beside(published: list[float] | None, ami: pd.Series) -> dict[str, str]:
    if published is None or ami.empty:
        return {"Published AMI": "", "Deviations off": ""}
    mean, deviation = published
    gap = (100 * ami.mean() - mean) / deviation
    return {"Published AMI": f"{mean:.1f} ± {deviation:.1f}", "Deviations off": f"{gap:+.1f}"}


def _note(results: pd.DataFrame, measures: list[str], names: str) -> str:
    notes = [note for mark, note in _MARKS.items() if mark in names]
    if "ami" in measures:
        notes.append("AMI and NMI are × 100." if "nmi" in measures else "AMI is × 100.")
    if "codelength" in measures:
        notes.append("Codelength is in bits, of the hard labels at Markov time 1; lower is better.")
    if "num_levels" in measures:
        notes.append("With levels, it is the whole tree's; other scores are of the finest level.")
    if "test_score" in measures:
        used = results.dropna(subset="test_score").groupby("metric", sort=False)["dataset"].unique()
        notes += [f"{metric} × 100 on {', '.join(sets)}." for metric, sets in used.items()]
    if results["seed"].nunique() > 1:
        notes.append("Mean ± standard deviation over seeds.")
    return " ".join(notes)
