defaults:
  - pool_none
  - _self_

pooling: map_equation
