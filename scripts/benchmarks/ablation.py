"""What each stage of Neuromap's default adds, and how its constants carry over between families.

python scripts/benchmarks/ablation.py stages|families FOLDER [--seeds 3]

FOLDER holds the labelled graphs of `experiment=wide`.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness import Table
from torch_geometric.data import Data

from neuromap_pyg.clustering import Neuromap, StructureWarning
from neuromap_pyg.clustering._neuromap import candidates, cluster_count
from neuromap_pyg.clustering._neuromap.constants import CONSTANTS
from neuromap_pyg.clustering._neuromap.embedding import rows
from neuromap_pyg.clustering._neuromap.embedding.projection import principal_projection
from neuromap_pyg.clustering._neuromap.feature_candidates import FeatureSource
from neuromap_pyg.clustering._neuromap.links import candidates as link_candidates
from neuromap_pyg.clustering._neuromap.links import scales
from neuromap_pyg.datasets import read_graph
from neuromap_pyg.metrics import ami

FAMILIES = {
    "citations": "acm citeseer citeseer_full cora cora_ml patent pubmed",
    "co-authors": "com_dblp_clare cs dblp dblp_prone",
    "purchases": "com_amazon_clare photo snbc_amazon",
    "social": "aucs blogcatalog email_eu facebook_pages football",
    "web": "eurosis texas uai wisconsin",
    "neighbours": "dlpfc_151510 news_3cl1 news_5cl1 reuters_knn10 starmap_bz5 usps_knn10",
}
SETTINGS = "links", "links_k", "features", "features_k"
LINKS, FEATURES = SETTINGS[:2], SETTINGS[2:]
MAX_CLASSES = 100
ANY_EXCESS = CONSTANTS._replace(over_chance=-1.0)


@contextmanager
def constants(**changes: object) -> Iterator[None]:
    changed = CONSTANTS._replace(**changes)
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("neuromap_pyg.") and "CONSTANTS" in vars(module):
                stack.enter_context(patch.object(module, "CONSTANTS", changed))
        yield


def untrained(trainer, run, exit_flow):
    return run


def never(*arguments):
    return False


def regions_alone(modules):
    return [modules.relabeled(scales._regions(modules))]


def one_region(modules):
    return np.zeros_like(modules.labels)


def only(weight):
    return patch.object(FeatureSource, "together", lambda source: source.candidate(weight))


def principal_components(source, weight):
    return principal_projection(source.moments.mean, source.moments.covariance)


def stages():
    """Each variant's name, its settings, and the patch that makes it."""
    source, trainer = link_candidates.LinkSource, cluster_count.HeadTrainer
    return [
        ("**Default**", SETTINGS, ExitStack()),
        (
            "Modules never merge",
            LINKS[:1],
            patch.object(source, "_merged", lambda _, found, __: found),
        ),
        ("Modules that last merge too", LINKS[:1], patch.object(scales, "_do_last", never)),
        ("No regions", LINKS[:1], patch.object(scales, "_regions", one_region)),
        ("Regions alone", LINKS[:1], patch.object(scales, "_at_long_time", regions_alone)),
        ("Modules always merge", LINKS[:1], patch.object(scales, "CONSTANTS", ANY_EXCESS)),
        (
            "No codes of groups",
            LINKS[1:],
            patch.object(link_candidates.Modules, "groupings", lambda *_: []),
        ),
        ("No training of the head", SETTINGS[1:], patch.object(trainer, "_round", untrained)),
        ("No bias in the last round", SETTINGS[1::2], constants(max_bias=0.0)),
        ("No smoothing", SETTINGS[1:], patch.object(rows, "diffuse", lambda _, start, __: start)),
        (
            "No weighing by links",
            FEATURES,
            patch.object(FeatureSource, "_projection", principal_components),
        ),
        ("No feature steps", FEATURES, only(0.05)),
        ("Always feature steps", FEATURES, only(CONSTANTS.feature_weight)),
        (
            "Links never set aside",
            FEATURES,
            patch.object(candidates, "_features_alone", lambda source, _: source.together()),
        ),
    ]


@cache
def graph(folder: Path, name: str) -> Data:
    return read_graph(folder / f"{name}.npz")


def scores(folder: Path, setting: str, seeds: int) -> dict[str, float]:
    """Mean AMI × 100 of each graph that the setting applies to."""
    found = {}
    for name in " ".join(FAMILIES.values()).split():
        data = graph(folder, name).clone()
        truth = data.pop("y")
        count = len(truth[truth >= 0].unique()) if setting.endswith("_k") else None
        if setting in LINKS:
            data.x = None
        if (setting in FEATURES and data.x is None) or (count or 0) > MAX_CLASSES:
            continue
        fits = (Neuromap(count, seed=seed, device="cpu").fit_predict(data) for seed in range(seeds))
        found[name] = 100 * np.mean([ami(truth, labels) for labels in fits])
    return found


def print_stages(folder: Path, seeds: int) -> None:
    table = Table("Variant", *(f"`{setting}`" for setting in SETTINGS))
    for name, settings, change in stages():
        with change:
            means = {s: np.mean([*scores(folder, s, seeds).values()]) for s in settings}
        table.row(name, *(f"{means[s]:.1f}" if s in means else "" for s in SETTINGS))


def print_families(folder: Path, seeds: int) -> None:
    """Choose the constants on five families, and score the sixth."""
    grids = {
        "links": {"long_time": [2.0, 2.8, 4.0], "resolution": [0.35, 0.5, 0.7, 1.0]},
        "features": {"feature_weight": [0.1, 0.15, 0.3]},
    }
    table = Table("Setting", "Family left out", "Chosen on the others", "With those", "Default")
    for setting, grid in grids.items():
        results = {}
        for values in product(*grid.values()):
            with constants(**dict(zip(grid, values, strict=True))):
                results[values] = scores(folder, setting, seeds)
        default = results[tuple(getattr(CONSTANTS, name) for name in grid)]
        for family, names in FAMILIES.items():
            held = default.keys() & names.split()
            others = default.keys() - held
            best = max(results, key=lambda values: sum(results[values][n] for n in others))
            means = (f"{np.mean([run[n] for n in held]):.1f}" for run in (results[best], default))
            table.row(f"`{setting}`", family, ", ".join(map(str, best)), *means)


if __name__ == "__main__":
    subjects = {"stages": print_stages, "families": print_families}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", StructureWarning)
    subjects[arguments.subject](arguments.folder, arguments.seeds)
