"""What a new process pays: imports after PyG's, compiling after an install, and loading later."""

import os
import subprocess
import sys
import tempfile

from harness import Table, duration

SETUP = """
import time, torch, torch_geometric
edges = torch_geometric.datasets.KarateClub()[0].edge_index
data = torch_geometric.data.Data(edge_index=edges, num_nodes=34)
s = torch.randn(34, 4, requires_grad=True)
start = time.perf_counter()
{}
imported = time.perf_counter()
{}
print(imported - start, time.perf_counter() - imported)
"""
CALLS = {
    "the package": ("import neuromap_pyg", ""),
    "MapEquationPooling": (
        "from neuromap_pyg.nn import MapEquationPooling",
        "MapEquationPooling(edges, from_logits=True)(s, s).loss.backward()",
    ),
    "AddPageRank": ("from neuromap_pyg.transforms import AddPageRank", "AddPageRank()(data)"),
    "CentralityLifting": (
        "from neuromap_pyg.transforms import CentralityLifting",
        "CentralityLifting()(data)",
    ),
    "MapEquationSearch": (
        "from neuromap_pyg.clustering import MapEquationSearch",
        "MapEquationSearch().fit(data)",
    ),
    "Neuromap, no features": ("from neuromap_pyg import Neuromap", "Neuromap().fit(data)"),
}


def main():
    table = Table("Use", "Import", "First call after installing", "First call of a later process")
    for name, code in CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", SETUP.format(*code)]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            (_, cold), (imported, warm) = (
                map(float, subprocess.check_output(command, env=environment).split())
                for _ in range(2)
            )
        table.row(name, duration(imported), *(duration(t) if code[1] else "" for t in (cold, warm)))


if __name__ == "__main__":
    main()
