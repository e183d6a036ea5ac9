_target_: neuromap_pyg.datasets.load_graph
name: cornell
root: ${data_root}
