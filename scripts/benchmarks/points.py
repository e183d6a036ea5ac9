"""Time Neuromap, or scanpy's `neighbors` and `leiden`, on generated points of 50 dimensions.

python scripts/benchmarks/points.py neuromap 1000000
"""

import argparse
import resource
import time

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

WIDTH, NUM_CLUSTERS, INNER_WIDTH, WARM_UP = 50, 30, 10, 40_000


def generated(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Clusters of unequal size, each spread over its own ten directions, with noise in all."""
    rng = np.random.default_rng(0)
    y = rng.choice(NUM_CLUSTERS, count, p=rng.dirichlet(np.full(NUM_CLUSTERS, 3.0)))
    x = rng.standard_normal((count, WIDTH), np.float32)
    for cluster in range(NUM_CLUSTERS):
        center, axes = rng.normal(size=WIDTH), rng.normal(size=(INNER_WIDTH, WIDTH)) / 2
        x[y == cluster] += center + rng.normal(size=((y == cluster).sum(), INNER_WIDTH)) @ axes
    return x, y


def with_neuromap(x: np.ndarray) -> np.ndarray:
    import torch
    from torch_geometric.data import Data

    from neuromap_pyg import Neuromap

    return Neuromap(device="cpu").fit_predict(Data(x=torch.from_numpy(x))).numpy()


def with_scanpy(x: np.ndarray) -> np.ndarray:
    import scanpy

    cells = scanpy.AnnData(x)
    scanpy.pp.neighbors(cells, use_rep="X")
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2)
    return cells.obs["leiden"].cat.codes.to_numpy()


def main() -> None:
    methods = {"neuromap": with_neuromap, "scanpy": with_scanpy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=methods)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    method = methods[arguments.method]
    method(generated(WARM_UP)[0])  # both compile kernels
    x, y = generated(arguments.count)
    wall, cpu = time.perf_counter(), time.process_time()
    labels = method(x)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    score = adjusted_mutual_info_score(y, labels)
    print(f"{wall:.0f} s, {cpu:.0f} s of CPU, {peak:.1f} GB")
    print(f"AMI {score:.3f}, {labels.max() + 1} clusters")


if __name__ == "__main__":
    main()
