"""The loss and the default fit on CUDA, on generated graphs of OGB's sizes."""

import argparse
import time
import warnings

import torch
from harness import Table, duration, seconds
from map_equation import torch_csr

from neuromap_pyg import Neuromap
from neuromap_pyg._kernels.runtime.backend import use_backend
from neuromap_pyg.datasets import planted_graph
from neuromap_pyg.functional import codelength, compute_flow
from neuromap_pyg.functional._flow import plogp
from neuromap_pyg.metrics import ami

# Nodes, edges, clusters, features, and whether the graph is directed.
SIZES = {
    "ogbn-arxiv": (169_343, 1_166_243, 40, 128, True),
    "ogbn-products": (2_449_029, 61_859_140, 47, 100, False),
}
REPEATS = 10  # per timing, so that launches overlap with the device's work as in training


def make_graph(name):
    *shape, directed = SIZES[name]
    return planted_graph(*shape, directed=directed, device="cuda")


def captured(job):
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        job()
    with torch.cuda.graph(graph, stream=stream):
        job()
    return graph.replay


def per_call(*jobs):
    repeated = [lambda job=job: [job() and None for _ in range(REPEATS)] for job in jobs]
    return [total / REPEATS for total in seconds(*repeated, budget=0.3)]


def time_loss(table, name, data):
    flow = compute_flow(data.edge_index, num_nodes=data.num_nodes)
    links, p = torch_csr(flow.links), flow.node_flow
    adjacency = flow.adjacency
    per_weight = (flow.out_flow / adjacency.row_sums()).float()[adjacency.rows()]
    f = torch_csr(adjacency.with_weight(per_weight))
    logits = torch.randn(data.num_nodes, SIZES[name][2], device="cuda", requires_grad=True)
    s = logits.detach().softmax(1)

    def step():
        torch.autograd.grad(codelength(flow, logits, from_logits=True), logits)

    def torch_step():
        with use_backend("torch"):
            step()

    def plain_formula():
        s = logits.softmax(1)
        c = s.T @ (f @ s)
        leave, enter = c.sum(1) - c.diag(), c.sum(0) - c.diag()
        bits = plogp(enter.sum()) + (plogp(leave + p @ s) - plogp(enter) - plogp(leave)).sum()
        torch.autograd.grad(bits, logits)

    def product():
        torch.mm(links, s)

    times = per_call(captured(step), step, torch_step, product, plain_formula)
    replayed, eager, _, one_product, plain = times
    table.row(
        name,
        *map(duration, times),
        f"{replayed / one_product:.2f} ({eager / one_product:.2f})",
        f"{plain / replayed:.1f}× ({plain / eager:.1f}×)",
    )


def time_fit(table, name, data):
    for count in SIZES[name][2], None:
        times = []
        for _ in range(2):
            torch.cuda.reset_peak_memory_stats()
            start = time.perf_counter()
            labels = Neuromap(num_clusters=count, device="cuda").fit_predict(data).cpu()
            times.append(time.perf_counter() - start)
        peak = f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB"
        quality = f"{ami(data.y.cpu(), labels):.3f}", int(labels.max()) + 1
        table.row(name, count or "unknown", *map(duration, times), peak, *quality)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=list(SIZES), choices=SIZES)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    graphs = {name: make_graph(name) for name in options.sizes}
    table = Table(
        "Size", "Step, CUDA graph", "Step, eager", "Torch form", "One product", "SᵀFS formula",
        "Step / product (eager)", "Speed-up on SᵀFS (eager)",
    )  # fmt: skip
    for name, data in graphs.items():
        time_loss(table, name, data)
    table = Table("Size", "Clusters", "First fit", "Second fit", "Peak memory", "AMI", "Found")
    for name in options.sizes:
        time_fit(table, name, graphs.pop(name))


if __name__ == "__main__":
    main()
