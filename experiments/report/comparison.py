"""The tables of `experiment=wide`: in each setting, Neuromap beside the best of its peers."""

import pandas as pd

from ..store import Record
from ..wide import LOADER, SETTINGS
from .tables import Table

_FAR_BEHIND = 5  # points of AMI × 100
_NEUROMAP = "neuromap_pyg.clustering.Neuromap"


def compared_results(records: list[Record], results: pd.DataFrame) -> pd.DataFrame:
    """The final scores of the cells that have a setting, with `graph`, `setting` and `is_peer`."""
    facts = []
    for record in records:
        dataset, method = record["cell"]["dataset"], record["cell"]["method"]
        if dataset["target"] == LOADER and "setting" in dataset["options"]:
            is_peer = method["target"] != _NEUROMAP
            facts.append((record["key"], dataset["alias"], dataset["options"]["setting"], is_peer))
    compared = results.merge(pd.DataFrame(facts, columns=["key", "graph", "setting", "is_peer"]))
    # A file that has changed left results of two data sets, and must count once.
    latest = compared.groupby(["graph", "setting"])["dataset"].transform("last")
    is_final = compared["stage"].ne("gradient")
    return compared[compared["dataset"].eq(latest) & is_final & compared["ami"].notna()]


def comparisons(compared: pd.DataFrame) -> list[Table]:
    by_setting = dict(list(compared.groupby("setting")))
    return [_comparison(name, by_setting[name]) for name in SETTINGS if name in by_setting]


def pooled_by_setting(compared: pd.DataFrame) -> pd.DataFrame:
    """For charts: a setting's graphs as one data set, and each method one, refined or not."""
    titles = compared["setting"].map("{}: mean and deviation over graphs".format)
    return compared.assign(dataset=titles, stage=None)


def _comparison(setting: str, results: pd.DataFrame) -> Table:
    ours = list(results.loc[~results["is_peer"], "method"].unique())
    peers = list(results.loc[results["is_peer"], "method"].unique())
    scores = 100 * results.pivot_table("ami", "graph", "method")[ours + peers]
    is_complete = scores.notna().all(axis=1)
    notes = ["AMI × 100 over the labelled nodes."]
    if results["seed"].nunique() > 1:
        notes.append("Each is a mean over seeds.")
    if not is_complete.all():
        lacking = ", ".join(scores.index[~is_complete])
        notes.append(f"The means leave out {lacking}, where a method has no result.")
    if peers:
        notes.append("The best peer is chosen for each graph, by its score.")
        notes = [_far_behind(scores[name], scores[peers]) for name in ours] + notes
        scores["Best peer"] = scores[peers].max(axis=1)
    means = scores[is_complete].mean().to_frame(f"Mean of {is_complete.sum()}").T
    texts = pd.concat([scores, means]).map("{:z.1f}".format, na_action="ignore")
    frame = texts.astype(object).fillna("–").rename_axis(index="Graph").reset_index()
    return Table(f"{SETTINGS[setting]} ({setting})", frame, 1, " ".join(notes))


def _far_behind(own: pd.Series, peers: pd.DataFrame) -> str:
    gaps = (peers.max(axis=1) - own).dropna()
    losses = [
        f"{graph} ({gap:.1f} behind {peers.loc[graph].idxmax()})"
        for graph, gap in gaps[gaps > _FAR_BEHIND].sort_values(ascending=False).items()
    ]
    claim = f"{own.name} is more than {_FAR_BEHIND} points behind its best peer"
    claim += f" on {len(losses)} of {len(gaps)} graphs"
    return f"{claim}: {', '.join(losses)}." if losses else f"{claim}."
