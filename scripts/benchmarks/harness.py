"""Timing, tables and graphs that the benchmarks share."""

import gzip
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def seconds(*jobs: Callable[[], object], budget: float = 1.0, min_rounds: int = 3) -> list[float]:
    """The median time of each job after a warm-up. Jobs take turns, so drift hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for job in jobs:
        job()
    deadline = time.perf_counter() + budget
    while len(times[0]) < min_rounds or time.perf_counter() < deadline:
        for job, record in zip(jobs, times, strict=True):
            _wait_for_device()
            start = time.perf_counter()
            job()
            _wait_for_device()
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in times]


def _wait_for_device() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


class Table:
    """A Markdown table, printed row by row."""

    def __init__(self, *header: str) -> None:
        print()
        self.row(*header)
        self.row(*["---"] * len(header))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def lfr(num_nodes: int, *, directed: bool = False, seed: int = 0) -> Data:
    """Mean degree 14, mixing 0.3."""
    from neuromap_pyg.datasets import lfr_graph

    return lfr_graph(num_nodes, 14, 100, 0.3, directed=directed, seed=seed)


def enron() -> Data | None:
    """SNAP's heavy-tailed email-Enron graph, where the public data is beside the checkout."""
    path = SHARED_DATA / "email-enron" / "email-Enron.txt.gz"
    if not path.exists():
        return None
    with gzip.open(path) as lines:
        pairs = torch.from_numpy(np.loadtxt(lines, dtype=np.int64).T.copy())
    return Data(edge_index=pairs, num_nodes=int(pairs.max()) + 1).coalesce()


def available(graphs: Sequence[tuple[str, Data | None]]) -> list[tuple[str, Data]]:
    return [(name, data) for name, data in graphs if data is not None]
