# Your own graph. The keys are read_graph's; null leaves a matter to the file.
_target_: neuromap_pyg.datasets.read_graph
path: ???  # an edge list or matrix (text, Parquet, xlsx), Matrix Market, Pajek, GML, GraphML, GEXF, JSON or .npz
directed: null  # true or false
bipartite: null  # true if sources and targets are two kinds of node, such as users and items
labels: null  # a file of known classes by node name, used only to score the result
features: null  # a file of features by node name
source: null  # a column's name, or its position from 0
target: null
weight: null  # a column or attribute; false ignores weights
numeric_ids: null  # true if 2 and 2.0 are one node
format: null  # edges, matrix, mtx, pajek, gml, graphml, gexf, json or npz; points for a table of features without links
header: null  # true if the first row is no edge
separator: null
decimal: null
comments: "#%"
encoding: utf-8-sig
sheet: null  # of a workbook
max_bytes: null  # the limit on the decompressed size
export: true
