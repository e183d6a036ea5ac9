defaults:
  - pool_none
  - _self_

pooling: hierarchy
transform:
  _target_: neuromap_pyg.transforms.AddCommunityHierarchy
