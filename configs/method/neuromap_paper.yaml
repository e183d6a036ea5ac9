# The recipe of Blöcker, Tan and Scholtes (2024). A named encoder brings its learning rate, 10,000
# epochs with patience 100, √N outputs and 4 √N hidden channels.
_target_: neuromap_pyg.clustering.Neuromap
encoder:
  name: gcn
markov_time: 1.0
refine: false
