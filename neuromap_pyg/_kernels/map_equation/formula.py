"""The two-level map equation, in operators alone: it runs on tensors, in Numba and in Triton."""

import math
from typing import Any

#: Logarithms are taken of at least this, which keeps the gradient of x log x finite at 0.
LEAST_FLOW = 1e-30
BITS_PER_NAT = 1 / math.log(2)


# Triton would look up types that are not quoted.
def cluster_nats(enter: "Any", leave: "Any", codebook: "Any", all_enter: "Any", log: "Any") -> Any:
    """A cluster's part of the codelength, and the whole codelength's slope in its three flows.

    The parts add up to the codelength less the nodes' entropy. `log` stops at `LEAST_FLOW`.
    """
    enter_length = log(all_enter) - log(enter)
    leave_length = -log(leave)
    codebook_length = log(codebook)
    nats = enter * enter_length + leave * leave_length + codebook * codebook_length
    return nats, enter_length, leave_length - 1, codebook_length + 1
