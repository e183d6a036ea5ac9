"""The loss and the flow on the CPU, beside one torch CSR product and PyAGC's Neuromap head."""

import argparse
import math
import warnings

import torch
from harness import Table, available, duration, enron, lfr, seconds

from neuromap_pyg.functional import codelength, compute_flow


def torch_csr(links):
    shape = links.num_rows, links.num_cols
    return torch.sparse_csr_tensor(links.ptr.int(), links.col, links.values(torch.float32), shape)


def pyagc_head(num_clusters):
    from pyagc.clusters import NeuromapClusterHead

    # The head makes its own logits; from 8 features that costs it next to nothing.
    return NeuromapClusterHead(num_clusters, 8)


def time_steps(table, name, data, with_peer):
    flow = compute_flow(data.edge_index, num_nodes=data.num_nodes)
    links = torch_csr(flow.links)
    head = None
    for width in 40, math.isqrt(data.num_nodes):
        logits = torch.randn(data.num_nodes, width, requires_grad=True)
        s = logits.detach().softmax(1)

        def step(logits=logits):
            torch.autograd.grad(codelength(flow, logits, from_logits=True), logits)

        ours, product = seconds(step, lambda s=s: links @ s)
        cells = [name, width, duration(ours), duration(product), f"{ours / product:.2f}"]
        if with_peer:
            head, z = pyagc_head(width), torch.randn(data.num_nodes, 8)
            (peer,) = seconds(lambda h=head, z=z: h(z, data.edge_index)[0].backward(), min_rounds=1)
            cells += [duration(peer), f"{peer / ours:.1f}×"]
        table.row(*cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="leave PyAGC out")
    parser.add_argument("--nodes", type=int, nargs="*", default=[20_000, 170_000])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    graphs = available([
        *((f"LFR {n:,}", lfr(n)) for n in options.nodes),
        *((f"LFR {n:,}, directed", lfr(n, directed=True)) for n in options.nodes),
        ("email-Enron", enron()),
    ])  # fmt: skip
    peer_columns = [] if options.no_peer else ["PyAGC", "Speed-up"]

    table = Table("Graph", "K", "Loss and gradient", "One product", "Ratio", *peer_columns)
    for name, data in graphs:
        time_steps(table, name, data, not options.no_peer)

    table = Table("Graph", "compute_flow", *peer_columns)
    for name, data in graphs:
        graph = data.edge_index, data.num_nodes
        (ours,) = seconds(lambda g=graph: compute_flow(g[0], num_nodes=g[1]), budget=0.3)
        cells = [name, duration(ours)]
        if not options.no_peer:
            (peer,) = seconds(lambda g=graph: pyagc_head(2).build_flow(*g), budget=0, min_rounds=1)
            cells += [duration(peer), f"{peer / ours:.0f}×"]
        table.row(*cells)


if __name__ == "__main__":
    main()
