"""Flow and the map equation with dense matrices, straight from their definitions."""

import torch

FLOW_SETTINGS = [
    {},
    {"recorded": True},
    {"teleport_to": "nodes", "teleportation": 0.3},
    {"teleport_to": "nodes", "recorded": True, "markov_time": 0.7},
    {"markov_time": 2.5},
]


def dense_flow(a, teleportation=0.15, teleport_to="links", recorded=False, markov_time=1.0):
    """F [N, N], recorded jumps included, and p [N]."""
    eye, out = torch.eye(len(a), dtype=a.dtype, device=a.device), a.sum(1)
    step = a / torch.where(out > 0, out, 1)[:, None]
    target = torch.ones_like(out) if teleport_to == "nodes" else a.sum(0) if recorded else out
    target = target / target.sum()
    rates = torch.linalg.solve(eye - (1 - teleportation) * step.T, target)
    rates = rates / rates.sum()
    links = rates[:, None] * step
    if recorded:
        jumps = torch.where(out > 0, teleportation * rates, rates)
        return markov_time * (1 - teleportation) * links + torch.outer(jumps, target), rates
    links = links / links.sum()
    return markov_time * links, links.sum(0)


def f(x):
    return x * x.clamp_min(1e-300).log2()


def dense_codelength(links, p, s):
    c = s.T @ links @ s
    exit_, enter = c.sum(1) - c.diag(), c.sum(0) - c.diag()
    return f(enter.sum()) - (f(enter) + f(exit_) - f(exit_ + s.T @ p)).sum() - f(p).sum()


def tree_codelength(links, p, tree):
    """`tree` is nested lists of node ids: one codebook per list."""

    def leaves(module):
        return [module] if isinstance(module, int) else [n for m in module for n in leaves(m)]

    def crossing(module, matrix):
        inside = torch.zeros(len(p), dtype=torch.bool)
        inside[leaves(module)] = True
        return matrix[inside][:, ~inside].sum()

    words = [p[m] if isinstance(m, int) else crossing(m, links.T) for m in tree]
    words = torch.stack([crossing(tree, links), *words])
    below = sum(tree_codelength(links, p, m) for m in tree if isinstance(m, list))
    return f(words.sum()) - f(words).sum() + below
