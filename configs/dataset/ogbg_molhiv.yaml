_target_: neuromap_pyg.datasets.load_dataset
name: ogbg-molhiv
root: ${data_root}
