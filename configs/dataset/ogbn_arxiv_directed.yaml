defaults:
  - ogbn_arxiv
  - _self_

undirected: false
