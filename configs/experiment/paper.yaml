# @package _global_
# The protocol of Blöcker, Tan and Scholtes (2024) with its five encoders.
datasets: [cora, citeseer]
methods:
  - {use: neuromap_paper, alias: linear_sqrt_n, encoder: {name: linear}}
  - {use: neuromap_paper, alias: mlp_sqrt_n, encoder: {name: mlp}}
  - {use: neuromap_paper, alias: gin_sqrt_n, encoder: {name: gin}}
  - {use: neuromap_paper, alias: gcn_sqrt_n, encoder: {name: gcn}}
  - {use: neuromap_paper, alias: sage_sqrt_n, encoder: {name: sage}}
  - {use: neuromap_paper_known_k, alias: linear_num_classes, encoder: {name: linear}}
  - {use: neuromap_paper_known_k, alias: mlp_num_classes, encoder: {name: mlp}}
  - {use: neuromap_paper_known_k, alias: gin_num_classes, encoder: {name: gin}}
  - {use: neuromap_paper_known_k, alias: gcn_num_classes, encoder: {name: gcn}}
  - {use: neuromap_paper_known_k, alias: sage_num_classes, encoder: {name: sage}}
seeds: 25
pictures: false
report:
  title: The Neuromap paper's protocol
  reference:  # mean and deviation of AMI × 100 over 25 trials, as its authors report them
    cora:
      linear_sqrt_n: [31.9, 7.9]
      mlp_sqrt_n: [36.6, 2.4]
      gin_sqrt_n: [46.1, 2.0]
      gcn_sqrt_n: [38.5, 2.0]
      sage_sqrt_n: [41.6, 1.9]
      linear_num_classes: [19.9, 10.3]
      mlp_num_classes: [32.7, 4.6]
      gin_num_classes: [35.8, 4.1]
      gcn_num_classes: [31.7, 3.0]
      sage_num_classes: [32.5, 5.0]
    citeseer:
      linear_sqrt_n: [19.5, 1.6]
      mlp_sqrt_n: [15.8, 1.1]
      gin_sqrt_n: [23.1, 1.2]
      gcn_sqrt_n: [16.2, 1.3]
      sage_sqrt_n: [18.3, 1.2]
      linear_num_classes: [12.8, 6.9]
      mlp_num_classes: [13.6, 2.6]
      gin_num_classes: [16.1, 3.2]
      gcn_num_classes: [12.8, 2.9]
      sage_num_classes: [12.9, 2.7]
