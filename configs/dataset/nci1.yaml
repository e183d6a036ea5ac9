_target_: neuromap_pyg.datasets.load_dataset
name: tu/NCI1
root: ${data_root}
