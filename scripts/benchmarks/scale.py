"""Time and peak memory of the default fit on generated graphs, as shares of ogbn-products' size.

Each fit runs in fresh processes. Peak memory is the resident size, input and libraries included;
for several ranks, which map the input from disk, it is the largest rank's own memory.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import torch
from harness import Table, duration
from torch_geometric.data import Data

from neuromap_pyg import Neuromap
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.metrics import ami

NODES, EDGES, CLUSTERS, FEATURES = 2_449_029, 61_859_140, 47, 100


def generate(path, share):
    data = planted_graph(round(NODES * share), round(EDGES * share), CLUSTERS, FEATURES)
    torch.save(data.to_dict(), path)


def watch_own_memory(peak):
    process = psutil.Process()
    while True:
        memory = process.memory_info()
        peak[0] = max(peak[0], memory.rss - memory.shared)
        time.sleep(0.02)


def fit(path, budget):
    ranked, own = "RANK" in os.environ, [0]
    if ranked:
        torch.distributed.init_process_group("gloo")
        threading.Thread(target=watch_own_memory, args=(own,), daemon=True).start()
    data = Data(**torch.load(path, weights_only=True, mmap=ranked))
    model = Neuromap(CLUSTERS, device="cpu", scale={"memory_budget": budget, "distributed": ranked})
    start = time.perf_counter()
    labels = model.fit_predict(data)
    elapsed = time.perf_counter() - start
    peak = own[0] if ranked else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps([elapsed, peak, ami(data.y, labels)]), flush=True)
    if ranked:
        torch.distributed.destroy_process_group()


def loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 1])
    parser.add_argument("--budgets", type=float, nargs="+", default=[None], help="in bytes")
    parser.add_argument("--ranks", type=int, nargs="+", default=[0], help="0: no torchrun")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        name, *arguments = json.loads(options.child)
        return {"generate": generate, "fit": fit}[name](*arguments)

    def in_children(ranks, *call):
        torchrun = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"] if ranks else []
        command = [sys.executable, *torchrun, __file__, "--child", json.dumps(call)]
        lines = subprocess.check_output(command, text=True).splitlines()
        return [json.loads(line) for line in lines if line.startswith("[")]

    table = Table("Nodes", "Edges", "Ranks", "Budget", "Fit", "Peak memory", "Traffic", "AMI")
    for share in options.shares:
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "graph.pt")
            in_children(0, "generate", path, share)
            for ranks in options.ranks:
                for budget in options.budgets:
                    before = loopback_bytes()
                    results = in_children(ranks, "fit", path, budget)
                    traffic = f"{(loopback_bytes() - before) / 1e9:.2f} GB" if ranks else ""
                    elapsed, peak, score = map(max, zip(*results, strict=True))
                    table.row(
                        f"{round(NODES * share):,}", f"{round(EDGES * share):,}", ranks or "none",
                        f"{budget / 1e9:g} GB" if budget else "default", duration(elapsed),
                        f"{peak / 1e9:.2f} GB", traffic, f"{score:.3f}",
                    )  # fmt: skip


if __name__ == "__main__":
    main()
