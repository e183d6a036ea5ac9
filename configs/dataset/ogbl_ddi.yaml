_target_: neuromap_pyg.datasets.load_graph
name: ogbl-ddi
root: ${data_root}
