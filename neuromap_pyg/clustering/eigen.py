"""Node features from the leading eigenvectors of the links, in linear memory."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.solvers.subspace import leading_eigenpairs
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator

_MAX_PRODUCTS = 40  # clustering needs the leading subspace only roughly


@torch.no_grad()
def structural_features(links: Csr, channels: int, seed: int) -> Tensor:
    """Unit rows [N, at most `channels`] from the leading eigenvectors of symmetric `links`.

    Each degree is raised by the mean degree (Qin and Rohe, NIPS 2013), which keeps the vectors
    off dangling trees. A vector weighs what its eigenvalue exceeds the first one left out, so
    those in the bulk of the spectrum fade. Rows of isolated nodes are zero.
    """
    degree = links.row_sums()
    count = min(channels + 1, links.num_rows)
    operator = Propagator.symmetric(links, added_degree=float(degree.mean())).matrix()
    values, vectors = leading_eigenpairs(operator, count, seed, _MAX_PRODUCTS)
    weight = (values - values[-1].clamp_min(0)).clamp_min(0)
    linked = (degree > 0).unsqueeze(1)
    rows = normalize((vectors * weight)[:, :channels] * linked)
    # All rows share the first eigenvector's sign, which would crowd them on one side of the sphere.
    return normalize(rows.sub_(rows.sum(0) / linked.sum().clamp_min(1)).mul_(linked))
