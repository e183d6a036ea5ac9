_target_: neuromap_pyg.datasets.load_graph
name: citeseer
root: ${data_root}
