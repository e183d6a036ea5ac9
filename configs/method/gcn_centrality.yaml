defaults:
  - gcn
  - _self_

transform:
  - _target_: neuromap_pyg.transforms.AddPageRank
    attr_name: null
    scale: max
  - _target_: neuromap_pyg.transforms.AddHITS
    attr_name: null
    scale: max
