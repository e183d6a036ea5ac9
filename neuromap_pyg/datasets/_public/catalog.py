"""Public data sets by name, under one data root."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from torch_geometric import datasets as pyg
from torch_geometric.data import Data, InMemoryDataset
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import index_to_mask

from neuromap_pyg.datasets._public.storage import DatasetUnavailable, StoredDataset

_MASKS = {"train": "train_mask", "valid": "val_mask", "test": "test_mask"}


def load_dataset(
    name: str,
    root: str | os.PathLike[str] = "data",
    *,
    transform: Callable[[Data], Data] | None = None,
    download: bool = True,
) -> InMemoryDataset:
    """A public data set as PyG's own class, downloaded only if it is not on disk.

    Args:
        name: cora, citeseer, pubmed, cora_ml (directed), photo, computers, cs, physics, wiki_cs
            (directed), citeseer_full, texas, wisconsin, cornell, email_eu (these five directed),
            blogcatalog, facebook_pages, an OGB name such as ogbn-arxiv, or a TU set such as
            tu/MUTAG.
        root: The folder that holds planetoid/, amazon/, ogb/ and so on, or one of those folders.
        transform: Applied to each graph as it is accessed.
        download: With False, missing files raise `DatasetUnavailable` at once.

    Returns:
        The data set, with its masks or splits.

    Example:
        >>> from pathlib import Path
        >>> (raw := Path("data/tu/MINE/raw")).mkdir(parents=True)  # a set in TU's layout
        >>> _ = (raw / "MINE_A.txt").write_text("1, 2\\n3, 4\\n4, 5\\n")
        >>> _ = (raw / "MINE_graph_indicator.txt").write_text("1\\n1\\n2\\n2\\n2\\n")
        >>> [graph.num_nodes for graph in load_dataset("tu/MINE", root="data")]
        [2, 3]
    """
    key = name.lower().replace("-", "_")
    if key.startswith("ogb"):
        stems = {key, name.replace("-", "_")}
        folder = _family_root(root, ["ogb"], [*stems, *(f"{stem}_pyg" for stem in stems)])
        return load_ogb(name, folder, transform=transform, download=download)
    if key.startswith("tu/"):
        family, marker, build = _Entry("tu", f"{name[3:]}/raw", partial(TUDataset, name=name[3:]))
    elif key in _CATALOG:
        family, marker, build = _CATALOG[key]
    else:
        raise ValueError(
            f"unknown data set {name!r}; choose from {', '.join(_CATALOG)}, an OGB name such as "
            "ogbn-arxiv, or a TU set such as tu/MUTAG"
        )
    # PyG's examples name the folder after the class.
    folder = _family_root(root, [family, build.func.__name__], [marker])
    return build(str(folder), transform=transform, download=download)


def load_graph(
    name: str,
    root: str | os.PathLike[str] = "data",
    *,
    undirected: bool = False,
    download: bool = True,
) -> Data:
    """The one graph of a data set, ready to cluster.

    Args:
        name: As in `load_dataset`.
        root: As in `load_dataset`.
        undirected: Whether to give the links of a directed set both directions, each pair once.
            Flow finds better communities so where links rarely form cycles, as in ogbn-arxiv.
        download: With False, missing files raise `DatasetUnavailable` at once.

    Returns:
        `edge_index` [2, E] and, where the set has them, `x` [N, F] and `y` [N] (−1 if unknown).
        Its split, OGB's too, is in `train_mask`, `val_mask` and `test_mask` [N].

    Example:
        >>> load_graph("cora", root="data").num_nodes  # doctest: +SKIP
        2708
        >>> load_graph("cora", root="new", download=False)  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        DatasetUnavailable: Files of the data set are missing, and downloading is turned off.
    """
    dataset = load_dataset(name, root, download=download)
    if len(dataset) != 1:
        raise ValueError(f"{name} holds {len(dataset):,} graphs, not one; use load_dataset")
    data = dataset[0]
    if data.edge_index is None:
        raise ValueError(f"{name} has several types of node or edge; use load_dataset")
    if data.y is not None and data.y.shape[1:] == (1,):
        data.y = data.y[:, 0].nan_to_num(-1).long()
    if data.edge_weight is not None:
        data.edge_weight = data.edge_weight.flatten().float()
    if hasattr(dataset, "get_idx_split"):
        with suppress(DatasetUnavailable):  # clustering needs no split
            for part, nodes in dataset.get_idx_split().items():
                data[_MASKS[part]] = index_to_mask(nodes, data.num_nodes)
    # Spare OGB's large undirected sets a sort of all their links.
    has_both_directions = getattr(dataset, "meta_info", {}).get("add_inverse_edge") == "True"
    return ToUndirected()(data) if undirected and not has_both_directions else data


def load_ogb(
    name: str,
    root: str | os.PathLike[str] = "data/ogb",
    *,
    transform: Callable[[Data], Data] | None = None,
    download: bool = True,
) -> InMemoryDataset:
    """An `Open Graph Benchmark <https://arxiv.org/abs/2005.00687>`__ data set (Hu et al., 2020).

    Unlike OGB's classes, it never prompts, deletes nothing, loads its cache and splits with
    `weights_only=True`, and uses the network only for missing files.

    Args:
        name: Such as ogbn-arxiv, ogbg-molhiv or ogbl-ddi.
        root: The folder that holds ogbn_arxiv/ and the like.
        transform: Applied to each graph as it is accessed.
        download: With False, missing files raise `DatasetUnavailable` at once.

    Returns:
        A subclass of OGB's PyG class, with `get_idx_split` or `get_edge_split`.

    Example:
        >>> len(load_ogb("ogbg-molbace").get_idx_split()["train"])  # doctest: +SKIP
        1210
        >>> load_ogb("ogbn-arxiv", download=False)  # doctest: +IGNORE_EXCEPTION_DETAIL
        Traceback (most recent call last):
        DatasetUnavailable: Files of the data set are missing, and downloading is turned off.
    """
    from neuromap_pyg.datasets._public.open_graph_benchmark import open_dataset

    return open_dataset(name, Path(root).expanduser(), transform=transform, download=download)


class _FilesFromFolder(StoredDataset):
    url: str

    def sources(self) -> dict[str, Path]:
        folder = self.url.removesuffix("{}.npz").rstrip("/")
        return {f"{folder}/{path.name}": path for path in self.needed_files()}


class Planetoid(_FilesFromFolder, pyg.Planetoid):
    pass


class Amazon(_FilesFromFolder, pyg.Amazon):
    pass


class Coauthor(_FilesFromFolder, pyg.Coauthor):
    pass


class CitationFull(_FilesFromFolder, pyg.CitationFull):
    pass


class WikiCS(_FilesFromFolder, pyg.WikiCS):
    pass


class WebKB(StoredDataset, pyg.WebKB):
    def sources(self) -> dict[str, Path]:
        folders = {".txt": f"{self.url}/new_data/{self.name}", ".npz": f"{self.url}/splits"}
        return {f"{folders[path.suffix]}/{path.name}": path for path in self.needed_files()}


class AttributedGraphDataset(StoredDataset, pyg.AttributedGraphDataset):
    def sources(self) -> dict[str, Path]:
        url = f"https://drive.usercontent.google.com/download?id={self.datasets[self.name]}"
        # The fragment is not sent: it says what kind of file comes back.
        return {f"{url}&confirm=t#{self.name}.zip": Path(self.raw_dir)}


class FacebookPagePage(StoredDataset, pyg.FacebookPagePage):
    def sources(self) -> dict[str, Path]:
        return {self.url: self.needed_files()[0]}


class EmailEUCore(StoredDataset, pyg.EmailEUCore):
    def sources(self) -> dict[str, Path]:
        return dict(zip(self.urls, self.needed_files(), strict=True))

    def process(self) -> None:
        with warnings.catch_warnings():  # PyG wraps a read-only column of pandas, only to save it
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            super().process()


class TUDataset(StoredDataset, pyg.TUDataset):
    def sources(self) -> dict[str, Path]:
        return {f"{self.url}/{self.name}.zip": Path(self.raw_dir)}


class _Entry(NamedTuple):
    family: str  #: the folder under the data root
    marker: str  #: a path in it that shows the data set is there
    build: partial[Any]


_CATALOG = {
    **{
        name.lower(): _Entry(family, f"{name}/raw", partial(build, name=name))
        for family, build, names in [
            ("planetoid", Planetoid, ["Cora", "CiteSeer", "PubMed"]),
            ("amazon", Amazon, ["Photo", "Computers"]),
            ("coauthor", Coauthor, ["CS", "Physics"]),
            ("webkb", WebKB, ["texas", "wisconsin", "cornell"]),
            ("attributed", AttributedGraphDataset, ["blogcatalog"]),
        ]
        for name in names
    },
    "cora_ml": _Entry(
        "citation-full", "cora_ml/raw", partial(CitationFull, name="cora_ml", to_undirected=False)
    ),
    "wiki_cs": _Entry("wikics", "raw/data.json", partial(WikiCS, is_undirected=False)),
    "citeseer_full": _Entry(
        "citation-full", "citeseer/raw", partial(CitationFull, name="citeseer", to_undirected=False)
    ),
    "facebook_pages": _Entry("facebook-pages", "raw/facebook.npz", partial(FacebookPagePage)),
    "email_eu": _Entry("email-eu", "raw/email-Eu-core.txt", partial(EmailEUCore)),
}


def _family_root(root: str | os.PathLike[str], folders: list[str], markers: list[str]) -> Path:
    """The folder that already holds one of `markers`, or else the one to download to."""
    base = Path(root).expanduser()
    candidates = [*(base / folder for folder in folders), base]
    default = base if base.name in folders else candidates[0]
    found = (path for path in candidates for marker in markers if (path / marker).exists())
    return next(found, default)
