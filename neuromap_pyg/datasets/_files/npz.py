"""NumPy's .npz files: a graph as named arrays, or one of SciPy's sparse matrices. No pickles."""

import io
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse

from neuromap_pyg.datasets._files.links import Links, is_believable
from neuromap_pyg.datasets._files.options import Options
from neuromap_pyg.datasets._files.text import GraphFileError, check_unpacked_size, read_bytes

Arrays = dict[str, np.ndarray]

_CSR_KEYS = ("x_data", "x_indices", "x_indptr", "x_shape")
_KEYS = ("edge_index", "edge_weight", "num_nodes", "directed", "y", "node_type", "x", *_CSR_KEYS)
_SCIPY_KEYS = {"format", "shape", "data"}
_DTYPE_KINDS = {"integers": "iu", "numbers": "biuf", "true or false": "biu"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError)


def read_npz(path: Path, options: Options) -> Links:
    content = read_bytes(path, options)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked_size(path, sum(item.file_size for item in archive.infolist()), options)
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            if set(file) >= _SCIPY_KEYS:
                return _links(_matrix_arrays(content), options, "a SciPy matrix")
            links = _links(_graph_arrays(file), options, "NumPy arrays")
            if ignored := [key for key in file if key not in _KEYS]:
                links.notes.append(f"ignored {', '.join(ignored)}")
            return links
    except GraphFileError:
        raise
    except _DAMAGE as error:
        raise GraphFileError(f"{path}: not a readable .npz file: {error}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise GraphFileError(f"{path}: {error}") from None


def _graph_arrays(file: np.lib.npyio.NpzFile) -> Arrays:
    if not {"edge_index", "x", *_CSR_KEYS} & set(file):
        raise ValueError(
            f"expected edge_index or x, or a matrix from scipy.sparse.save_npz, not {list(file)}"
        )
    arrays = {}
    for key in set(file) & set(_KEYS):
        try:
            arrays[key] = np.asarray(file[key])
        except ValueError as error:
            raise ValueError(f"{key} must be a plain array of numbers: {error}") from None
    return arrays


def _matrix_arrays(content: bytes) -> Arrays:
    matrix = scipy.sparse.load_npz(io.BytesIO(content))
    if matrix.shape != (matrix.shape[0],) * 2:
        raise ValueError(f"an adjacency matrix is square, but this one is {list(matrix.shape)}")
    if hasattr(matrix, "check_format"):  # SciPy's kernels trust the indices
        matrix.check_format(full_check=True)
    entries = matrix.tocoo()
    return {
        "edge_index": np.stack([entries.row, entries.col]),
        "edge_weight": entries.data,
        "num_nodes": np.array(matrix.shape[0]),
    }


def _links(arrays: Arrays, options: Options, form: str) -> Links:
    ends = _checked(arrays, "edge_index", "integers", [2, "E"])
    ends = np.zeros((2, 0), np.int64) if ends is None else np.ascontiguousarray(ends, np.int64)
    x = _features(arrays)
    num_nodes = _num_nodes(arrays, ends, x)
    if (outside := ends[(ends < 0) | (ends >= num_nodes)]).size:
        raise ValueError(f"edge_index holds {outside[0]}, but the nodes are 0 to {num_nodes - 1}")
    if x is not None and x.shape[0] != num_nodes:
        raise ValueError(f"x has {x.shape[0]:,} rows for {num_nodes:,} nodes")
    y = _checked(arrays, "y", "integers", [num_nodes])
    if y is not None and (y < -1).any():
        raise ValueError(f"y holds {y.min()}, but classes start at 0, and -1 is unknown")
    weight = None if options.weight is False else _weights(arrays, ends.shape[1])
    stated = _checked(arrays, "directed", "true or false", [])
    # As in PyG, an undirected edge is listed both ways, so any other link has a direction.
    directed = ends.size > 0 if stated is None else bool(stated)
    node_type = _checked(arrays, "node_type", "integers", [num_nodes])
    names = list(map(str, range(num_nodes)))
    links = Links(names, ends, weight, directed, form, x=x, y=y, node_type=node_type)
    return replace(links, are_points="edge_index" not in arrays)


def _num_nodes(arrays: Arrays, ends: np.ndarray, x: np.ndarray | None) -> int:
    """As stated, or else by the rows of `y` or `x`, or else by the highest id."""
    stated = _checked(arrays, "num_nodes", "integers", [])
    y = _checked(arrays, "y", "integers", ["N"])
    row_counts = [table.shape[0] for table in (y, x) if table is not None]
    if stated is not None:
        count = int(stated)
    elif row_counts:
        count = row_counts[0]
    else:
        count = int(ends.max(initial=-1)) + 1
    if not is_believable(count, sum(array.size for array in arrays.values())):
        raise ValueError(f"{count:,} nodes are too many for what the file holds of them")
    return count


def _weights(arrays: Arrays, num_links: int) -> np.ndarray | None:
    weight = _checked(arrays, "edge_weight", "numbers", [num_links])
    if weight is None:
        return None
    if (wrong := weight[(weight < 0) | ~np.isfinite(weight)]).size:
        raise ValueError(f"weights must be finite and not negative, but one is {wrong[0]}")
    return weight.astype(np.float64)


def _features(arrays: Arrays) -> np.ndarray | scipy.sparse.csr_array | None:
    dense = _checked(arrays, "x", "numbers", ["N", "F"])
    missing = [key for key in _CSR_KEYS if key not in arrays]
    if len(missing) == len(_CSR_KEYS):
        return None if dense is None else _finite_floats(dense)
    if dense is not None:
        raise ValueError("there are both dense features, x, and sparse ones; keep one")
    if missing:
        raise ValueError(f"the sparse features lack {', '.join(missing)}")
    _checked(arrays, "x_data", "numbers", ["entries"])
    _checked(arrays, "x_indices", "integers", ["entries"])
    _checked(arrays, "x_indptr", "integers", ["N + 1"])
    _checked(arrays, "x_shape", "integers", [2])
    parts = (_finite_floats(arrays["x_data"]), arrays["x_indices"], arrays["x_indptr"])
    try:
        x = scipy.sparse.csr_array(parts, shape=tuple(arrays["x_shape"]))
        x.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"the sparse features are not valid CSR: {error}") from None
    return x


def _finite_floats(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        floats = values.astype(np.float32, copy=False)
    if not np.isfinite(floats).all():
        raise ValueError("the features hold NaN, infinity or numbers beyond float32")
    return floats


def _checked(arrays: Arrays, key: str, holding: str, shape: list[int | str]) -> np.ndarray | None:
    """The array, if there is one. A name in `shape` stands for any size."""
    array = arrays.get(key)
    if array is None:
        return None
    sizes = zip(shape, array.shape, strict=False)
    sizes_fit = all(isinstance(wanted, str) or wanted == size for wanted, size in sizes)
    if array.dtype.kind not in _DTYPE_KINDS[holding] or array.ndim != len(shape) or not sizes_fit:
        raise ValueError(
            f"{key} must hold {holding} in the shape [{', '.join(map(str, shape))}], "
            f"not {array.dtype} in {list(array.shape)}"
        )
    return array
