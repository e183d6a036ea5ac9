_target_: neuromap_pyg.datasets.load_graph
name: wisconsin
root: ${data_root}
