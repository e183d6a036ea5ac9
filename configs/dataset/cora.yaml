_target_: neuromap_pyg.datasets.load_graph
name: cora
root: ${data_root}
