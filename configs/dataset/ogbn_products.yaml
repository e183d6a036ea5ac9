_target_: neuromap_pyg.datasets.load_graph
name: ogbn-products
root: ${data_root}
