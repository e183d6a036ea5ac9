_target_: neuromap_pyg.datasets.load_graph
name: wiki_cs
root: ${data_root}
