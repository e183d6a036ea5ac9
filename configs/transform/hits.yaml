_target_: neuromap_pyg.transforms.AddHITS
attr_name: null  # appended to the features
scale: log
