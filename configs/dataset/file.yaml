_target_: neuromap_pyg.datasets.read_graph
path: ???  # an edge list, or a Matrix Market, GML, GraphML or Pajek file
directed: null  # true or false; by default the file decides
labels: null  # a file of known classes by node name, used only to score the result
features: null  # a file of features by node name
export: true
# Any other argument of read_graph is set the same way, such as dataset.weight=false.
