_target_: neuromap_pyg.datasets.load_graph
name: ogbn-arxiv
root: ${data_root}
