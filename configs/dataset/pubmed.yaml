_target_: neuromap_pyg.datasets.load_graph
name: pubmed
root: ${data_root}
