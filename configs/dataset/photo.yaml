_target_: neuromap_pyg.datasets.load_graph
name: photo
root: ${data_root}
