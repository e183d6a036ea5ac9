_target_: neuromap_pyg.datasets.load_dataset
name: tu/IMDB-BINARY
root: ${data_root}
