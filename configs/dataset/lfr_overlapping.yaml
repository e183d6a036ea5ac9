defaults:
  - lfr
  - _self_

mu: 0.1
num_overlapping: 100
num_memberships: 2
