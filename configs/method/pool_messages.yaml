defaults:
  - pool_none
  - _self_

pooling: messages
transform:
  _target_: neuromap_pyg.transforms.AddCommunityHierarchy
