_target_: neuromap_pyg.datasets.load_graph
name: cora_ml
root: ${data_root}
