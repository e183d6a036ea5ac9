_target_: neuromap_pyg.transforms.AddCentrality
measure: eigenvector  # or pagerank, hub, authority, degree, in_degree, out_degree
attr_name: null  # appended to the features
scale: log
