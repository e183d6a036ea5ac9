_target_: neuromap_pyg.transforms.AddFlow
