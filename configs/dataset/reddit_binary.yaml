_target_: neuromap_pyg.datasets.load_dataset
name: tu/REDDIT-BINARY
root: ${data_root}
