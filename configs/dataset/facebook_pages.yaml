_target_: neuromap_pyg.datasets.load_graph
name: facebook_pages
root: ${data_root}
