defaults:
  - pool_none
  - _self_

pooling: topk
