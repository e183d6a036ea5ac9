defaults:
  - gcn
  - _self_

codelength_weight: 0.3
