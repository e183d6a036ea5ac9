_target_: neuromap_pyg.datasets.load_graph
name: blogcatalog
root: ${data_root}
