_target_: neuromap_pyg.datasets.load_dataset
name: tu/PROTEINS
root: ${data_root}
