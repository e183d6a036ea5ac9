_target_: neuromap_pyg.datasets.load_graph
name: ogbn-arxiv
root: ${data_root}
undirected: true  # as OGB's baselines have it: citations are nearly acyclic, so flow never returns
