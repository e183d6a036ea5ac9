_target_: neuromap_pyg.datasets.load_graph
name: computers
root: ${data_root}
