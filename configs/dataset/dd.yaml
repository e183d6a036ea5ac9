_target_: neuromap_pyg.datasets.load_dataset
name: tu/DD
root: ${data_root}
