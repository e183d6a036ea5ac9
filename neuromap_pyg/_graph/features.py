"""Node features: dense, or compressed rows where most are zero."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from neuromap_pyg._graph.arrays import to_tensor
from neuromap_pyg._graph.checks import check_same_device
from neuromap_pyg._graph.convert import GraphLike
from neuromap_pyg._kernels.sparse.csr import Csr
from neuromap_pyg._kernels.sparse.spmm import spmm

Features = Tensor | Csr

# Up to this share of non-zeros a sparse product beats the dense one.
_SPARSE_DENSITY = 0.1
_DENSITY_SAMPLE = 256
_COMPARED_ROWS = 1 << 12


def features_of(data: GraphLike, num_nodes: int) -> Tensor | None:
    """A `Data`'s `x` as [N, F], outside autograd. No other form of a graph has features."""
    if not isinstance(data, Data) or data.x is None:
        return None
    edge_index = data.edge_index if isinstance(data.edge_index, Tensor) else None
    x = to_tensor(data.x, "x", None if edge_index is None else edge_index.device).detach()
    if x.numel() == 0:
        return None
    check_same_device(edge_index=edge_index, x=x)
    if x.dim() not in (1, 2) or x.size(0) != num_nodes:
        raise ValueError(f"x must have shape [{num_nodes}, F], not {tuple(x.shape)}")
    return x.unsqueeze(1) if x.dim() == 1 else x


def check_finite(x: Features, name: str = "x") -> None:
    values = x if isinstance(x, Tensor) else x.values(torch.float32)
    if values.numel() and not torch.stack(torch.aminmax(values)).float().isfinite().all():
        raise ValueError(f"{name} must be finite in float32, but holds NaN or infinity")


def to_features(x: Features, dtype: torch.dtype = torch.float32) -> Features:
    """`x` [N, F] in `dtype`, as a `Csr` if it is a sparse tensor or a constant of mostly zeros."""
    if isinstance(x, Csr):
        return x
    if x.layout == torch.strided:
        if x.requires_grad or not is_sparse(x):
            return x.to(dtype)
        row, col = x.nonzero(as_tuple=True)
        values = x[row, col]
    else:
        entries = x.to_sparse_coo().coalesce()
        (row, col), values = entries.indices(), entries.values()
    return Csr.from_entries(row, col, values.to(dtype), (x.size(0), x.size(1)))


def is_sparse(x: Tensor) -> bool:
    """Whether `x` has a sparse layout or, going by a sample of its rows, is mostly zeros."""
    if x.layout != torch.strided:
        return True
    sample = x[:: max(len(x) // _DENSITY_SAMPLE, 1)]
    return bool(sample.count_nonzero() <= _SPARSE_DENSITY * sample.numel())


def num_channels(x: Features) -> int:
    return x.num_cols if isinstance(x, Csr) else x.size(1)


def num_rows(x: Features) -> int:
    return x.num_rows if isinstance(x, Csr) else len(x)


def transposed(x: Features) -> Features:
    return x.transposed if isinstance(x, Csr) else x.T


def times(x: Features, weight: Tensor) -> Tensor:
    """`x @ weight` for `weight` [F, K]."""
    return spmm(x, weight.contiguous()) if isinstance(x, Csr) else x @ weight


def to_dense(x: Features) -> Tensor:
    if isinstance(x, Tensor):
        return x
    values = x.values(torch.float32) if x.weight is None else x.weight
    return values.new_zeros(x.num_rows, x.num_cols).index_put_((x.rows(), x.col.long()), values)


def take_rows(x: Features, chosen: Tensor) -> Features:
    if isinstance(x, Tensor):
        return x.index_select(0, chosen.to(x.device))
    lengths = x.ptr.diff()[chosen]
    ptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    _, entries = x.entries_of(chosen)
    return Csr(ptr, x.col[entries], x.values(torch.float32)[entries], x.num_cols)


def is_constant(x: Features) -> bool:
    """Whether all rows are equal."""
    if isinstance(x, Tensor):
        return all((rows == x[0]).all() for rows in x.split(_COMPARED_ROWS))
    x = x.without_zeros()
    if x.ptr.diff().ne(x.ptr[1]).any():
        return False
    entries = (part.view(x.num_rows, int(x.ptr[1])) for part in (x.col, x.values(torch.float32)))
    return all(map(is_constant, entries))
