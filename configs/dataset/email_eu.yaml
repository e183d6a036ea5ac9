_target_: neuromap_pyg.datasets.load_graph
name: email_eu
root: ${data_root}
