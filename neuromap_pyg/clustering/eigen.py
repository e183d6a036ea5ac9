"""Node features from the leading eigenvectors of the links, in linear memory."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from neuromap_pyg._kernels.runtime.private.huge_pages import new_matrix
from neuromap_pyg._kernels.solvers.subspace import leading_eigenpairs
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.propagate import Propagator, reciprocal
from neuromap_pyg._kernels.sparse.spmm import matvec

_MAX_PRODUCTS = 30  # clustering needs the leading subspace only roughly
_BOUND_STEPS = 8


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
    values, vectors = leading_eigenpairs(_stretched(operator), count, seed, _MAX_PRODUCTS)
    weight = (values - values[-1].clamp_min(0)).clamp_min(0)
    linked = (degree > 0).unsqueeze(1)
    rows = new_matrix(vectors, len(vectors), min(channels, count))
    torch.mul(vectors[:, :channels], weight[:channels], out=rows)
    normalize(rows.mul_(linked), out=rows)
    # All rows share the first eigenvector's sign, which would crowd them on one side of the sphere.
    return normalize(rows.sub_(rows.sum(0) / linked.sum().clamp_min(1)).mul_(linked), out=rows)


def _stretched(matrix: Csr) -> Csr:
    """A non-negative `matrix`, scaled to fill more of the spectrum [−1, 1] that the solver filters.

    No eigenvalue exceeds the most that a product raises an entry of a positive vector (Collatz
    and Wielandt), and power iteration tightens that bound.
    """
    image = matrix.row_sums()
    for _ in range(_BOUND_STEPS):
        vector, image = image, matvec(matrix, image)
    bound = float((image * reciprocal(vector)).max())
    return matrix.with_weight(matrix.values(torch.float32) / bound) if 0 < bound < 1 else matrix
