_target_: neuromap_pyg.datasets.load_graph
name: citeseer_full
root: ${data_root}
