"""The search and the default on links beside NetworKit, on all threads.

    python scripts/benchmarks/fastest.py [search] [default] [cores] [GRAPH ...]

Our times run from `edge_index` to labels; NetworKit gets its graph ready-made. `cores` times a
million nodes on one thread, on some and on all.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import networkit
import numpy as np
import torch
from harness import SHARED_DATA, Table, duration, enron, lfr, seconds
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from torch_geometric.data import Data
from torch_geometric.utils import grid, to_undirected

from neuromap_pyg.clustering import Infomap, Leiden, MapEquationSearch, Neuromap
from neuromap_pyg.datasets import planted_graph, read_graph
from neuromap_pyg.functional import codelength, compute_flow

WIDE = ["com_dblp_clare", "snbc_amazon", "walmart_bipartite", "com_dblp"]


def wide(name: str) -> Data | None:
    path = SHARED_DATA / "wide" / f"{name}.npz"
    return read_graph(path) if path.exists() else None


def neighbor_graph() -> Data:
    nearest = kneighbors_graph(make_blobs(60_000, 5, centers=12, random_state=0)[0], 10)
    return Data(edge_index=torch.from_numpy(np.stack(nearest.nonzero())).long(), num_nodes=60_000)


def square_lattice() -> Data:
    edge_index, position = grid(200, 200)
    is_straight = position[edge_index].diff(dim=0)[0].abs().sum(1) == 1
    return Data(edge_index=edge_index[:, is_straight], num_nodes=40_000)


GRAPHS: dict[str, Callable[[], Data | None]] = {
    "email-Enron": enron,
    **{name: partial(wide, name) for name in WIDE},
    **{f"LFR {size:,}": partial(lfr, size) for size in (30_000, 100_000, 500_000)},
    "40 blocks": partial(planted_graph, 169_343, 1_166_243, 40),
    "neighbours": neighbor_graph,
    "lattice, 8 neighbours": lambda: Data(edge_index=grid(200, 200)[0], num_nodes=40_000),
    "lattice, 4 neighbours": square_lattice,
}


def graphs(names: list[str]) -> Iterator[tuple[str, Data, networkit.Graph]]:
    for name in names:
        if (data := GRAPHS[name]()) is not None:
            links = to_undirected(data.edge_index[:, data.edge_index[0] != data.edge_index[1]])
            data = Data(edge_index=links, num_nodes=data.num_nodes)
            yield name, data, ready_made(data)


def ready_made(data: Data) -> networkit.Graph:
    row, col = data.edge_index[:, data.edge_index[0] < data.edge_index[1]].contiguous().numpy()
    return networkit.GraphFromCoo((row, col), n=data.num_nodes)


def by_networkit(method: type, graph: networkit.Graph) -> Callable[[], list[int]]:
    return lambda: method(graph).run().getPartition()


def search(names: list[str]) -> None:
    community = networkit.community
    table = Table(
        "Graph", "Nodes", "Search", "PLM", "ParallelLeiden", "Faster", "LouvainMapEquation",
        "Codelength", "LouvainMapEquation's",
    )  # fmt: skip
    for name, data, ready in graphs(names):
        method = MapEquationSearch()
        peers = [by_networkit(peer, ready) for peer in (community.PLM, community.ParallelLeiden)]
        ours, *theirs = seconds(partial(method.fit, data), *peers)
        start = time.perf_counter()
        modules = by_networkit(community.LouvainMapEquation, ready)()
        map_seconds = time.perf_counter() - start
        map_bits = codelength(compute_flow(data).double(), torch.tensor(modules.getVector()))
        infomap_bits = Infomap(trials=1).fit(data).codelength_
        table.row(
            name,
            f"{data.num_nodes:,}",
            *map(duration, (ours, *theirs)),
            f"{min(theirs) / ours:.1f}×",
            duration(map_seconds),
            *(f"{bits / infomap_bits - 1:+.2%}" for bits in (method.codelength_, map_bits.item())),
        )


def default(names: list[str]) -> None:
    table = Table("Graph", "ParallelLeiden", "`Neuromap()`", "Ratio", "`Leiden()`", "Ratio")
    for name, data, ready in graphs(names):
        peer, *ours = seconds(
            by_networkit(networkit.community.ParallelLeiden, ready),
            partial(Neuromap().fit, data),
            partial(Leiden().fit, data),
        )
        cells = (cell for each in ours for cell in (duration(each), f"{each / peer:.1f}"))
        table.row(name, duration(peer), *cells)


def cores(names: list[str]) -> None:
    """The serial share follows by Amdahl's law from the time on one thread."""
    data = lfr(1_000_000)
    plm = by_networkit(networkit.community.PLM, ready_made(data))
    jobs = partial(MapEquationSearch().fit, data), partial(Neuromap(device="cpu").fit, data), plm
    table = Table("Threads", "Search", "Serial share", "`Neuromap()`", "Serial share", "PLM")
    most = torch.get_num_threads()
    for threads in sorted({1, math.isqrt(most), most}):
        torch.set_num_threads(threads)
        networkit.setNumberOfThreads(threads)
        times = seconds(*jobs, min_rounds=2)
        if threads == 1:
            alone, shares = times, ["", "", ""]
        else:
            pairs = zip(times, alone, strict=True)
            shares = [f"{(threads * many / one - 1) / (threads - 1):.0%}" for many, one in pairs]
        search, default, peer = map(duration, times)
        table.row(threads, search, shares[0], default, shares[1], peer)


def main() -> None:
    parts = [part for part in (search, default, cores) if part.__name__ in sys.argv]
    for part in parts or (search, default):
        part([name for name in GRAPHS if name in sys.argv] or list(GRAPHS))


if __name__ == "__main__":
    main()
