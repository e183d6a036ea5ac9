_target_: neuromap_pyg.datasets.load_dataset
name: ogbg-molbace
root: ${data_root}
