"""The figures of a report."""

import io
import math
import re
import textwrap
import warnings
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.image import imread

from .tables import MEASURES, main_measure, shown_names

_MAX_PANELS = 12
_MAX_GALLERY_PICTURES = 20
_MAX_GALLERY_COLUMNS = 5
_LOGARITHMIC = ("seconds", "num_clusters")


def quality_against_time(results: pd.DataFrame) -> Figure | None:
    """A panel per data set; for a grid of many, one panel of means over them all."""
    measure = main_measure(results)
    if measure is None:
        return None
    good = results.assign(method=shown_names(results)).dropna(subset=[measure, "seconds"])
    if good["dataset"].nunique() > _MAX_PANELS:
        good = good.assign(dataset=f"mean over {good['dataset'].nunique()} data sets")
    heading, factor, _ = MEASURES[measure]
    styles = _styles(good["method"])
    panels = list(good.groupby("dataset", sort=False))
    figure, grid = _panels(len(panels), min(len(panels), 3))
    for axes, (dataset, of_dataset) in zip(grid, panels, strict=True):
        for method, group in of_dataset.groupby("method", sort=False):
            score = group[measure] * factor
            spread = score.std() if len(score) > 1 else None
            style = styles[method] | {"linestyle": "none", "markersize": 7, "elinewidth": 1}
            axes.errorbar(group["seconds"].mean(), score.mean(), spread, label=method, **style)
        axes.set(xscale="log", xlabel="Seconds", ylabel=heading)
        axes.set_title(str(dataset), parse_math=False)
        axes.tick_params(which="minor", labelbottom=False)
        low, high = axes.get_xlim()
        axes.set_xlim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
    _legend(figure)
    return figure


def curves(results: pd.DataFrame, x: str, y: list[str], log: bool = False) -> Figure | None:
    """Each measure in `y` against the grid option `x`: a row per data set, a line per method."""
    column = f"grid_{x}"
    good = results[results["status"] == "ok"]
    y = [name for name in y if name in good and good[name].notna().any()]
    if column not in good or good[column].isna().all() or not y:
        return None
    without_x = rf" {re.escape(x)}=\S+"
    good = good.dropna(subset=column).assign(
        method=shown_names(good).str.replace(without_x, "", regex=True),
        dataset=good["dataset"].str.replace(without_x, "", regex=True),
    )
    styles = _styles(good["method"])
    figure, grid = _panels(good["dataset"].nunique() * len(y), len(y))
    panels = iter(grid)
    for dataset, of_dataset in good.groupby("dataset", sort=False):
        for measure in y:
            axes = next(panels)
            heading, factor, _ = MEASURES.get(measure, (measure, 1, 0))
            for method, group in of_dataset.groupby("method", sort=False):
                values = (group[measure].astype(float) * factor).groupby(group[column])
                mean, spread, style = values.mean(), values.std().fillna(0), styles[method]
                axes.plot(mean.index, mean, label=method, markersize=4, linewidth=1.3, **style)
                low = (mean - spread).clip(lower=values.min())
                axes.fill_between(mean.index, low, mean + spread, color=style["color"], alpha=0.12)
            if measure == "num_clusters" and "num_classes" in of_dataset:
                truth = of_dataset.groupby(column)["num_classes"].mean()
                axes.plot(truth.index, truth, "k--", linewidth=1, label="true number")
            axes.set(xlabel=x, ylabel=heading, xscale="log" if log else "linear")
            axes.set_yscale("log" if measure in _LOGARITHMIC else "linear")
            axes.set_title(str(dataset), fontsize=10, parse_math=False)
    _legend(figure)
    return figure


def gallery(pictures: dict[str, dict[str, Path]]) -> Figure:
    """The pictures of each data set side by side, under their captions."""
    columns = min(max(map(len, pictures.values())), _MAX_GALLERY_COLUMNS)
    titled = [
        (f"{dataset}: {caption}", path)
        for dataset, captioned in pictures.items()
        for caption, path in captioned.items()
    ][:_MAX_GALLERY_PICTURES]
    rows = math.ceil(len(titled) / columns)
    inches = 4.4 if len(titled) > 2 else 6.6
    figure = Figure(figsize=(inches * columns, (inches + 0.4) * rows), layout="constrained")
    for index, (title, path) in enumerate(titled, 1):
        axes = figure.add_subplot(rows, columns, index)
        axes.imshow(imread(path))
        # Matplotlib's own `wrap` reads `$` as mathematics, whatever `parse_math` says.
        axes.set_title(textwrap.fill(title, round(10 * inches)), fontsize=11, parse_math=False)
        axes.set_axis_off()
    return figure


def to_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():  # the page and the tables show such a name in full
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()


def _panels(count: int, columns: int) -> tuple[Figure, list[Any]]:
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(4 * columns, 7), 2.9 * rows + 0.4), layout="constrained")
    grid = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in grid:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, grid


def _styles(methods: pd.Series) -> dict[Any, dict[str, Any]]:
    colors, markers = cycle(colormaps["tab10"](range(10))), cycle("osD^vP*X<>h")
    return {name: {"color": next(colors), "marker": next(markers)} for name in methods.unique()}


def _legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    width = 0.08 * max(map(len, entries), default=1) + 0.7  # inches
    columns = max(int(figure.get_figwidth() / width), 1)
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(entries) / columns))
    legend = figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
