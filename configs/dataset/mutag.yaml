_target_: neuromap_pyg.datasets.load_dataset
name: tu/MUTAG
root: ${data_root}
