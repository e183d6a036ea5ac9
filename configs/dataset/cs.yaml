_target_: neuromap_pyg.datasets.load_graph
name: cs
root: ${data_root}
