_target_: neuromap_pyg.datasets.load_graph
name: physics
root: ${data_root}
