_target_: neuromap_pyg.datasets.load_graph
name: texas
root: ${data_root}
