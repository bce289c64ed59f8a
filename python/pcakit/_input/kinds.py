"""Recognising other libraries' objects without importing those libraries."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_pandas(X: Any) -> bool:
    pd = sys.modules.get("pandas")
    return pd is not None and isinstance(X, (pd.DataFrame, pd.Series))


def is_dask(X: Any) -> bool:
    return _defines(X, "__dask_graph__", "to_delayed")


def is_sparse(X: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(X)


def exports_arrow(X: Any) -> bool:
    """Whether X is read through Arrow. A DataArray is not: it exports a row for each cell."""
    exports = _defines(X, "__arrow_c_stream__") or _defines(X, "__arrow_c_array__")
    return exports and not is_xarray(X)


def is_arrow_stream(X: Any) -> bool:
    """Whether the rows are still to be produced. What is in memory also converts to an array."""
    return hasattr(type(X), "__arrow_c_stream__") and not hasattr(type(X), "__array__")


def dimensions_of(X: Any) -> int:
    """The number of axes, or 0 if X is neither an array nor a table."""
    if hasattr(X, "shape"):
        return len(X.shape)
    # Arrow's columns have no shape.
    return 1 + hasattr(X, "columns") if exports_arrow(X) else 0


def is_flat(y: Any) -> bool:
    """Whether it has one dimension. Unlike `dimensions_of`, it looks inside a sequence."""
    if isinstance(y, (list, tuple)) and y:
        return not dimensions_of(y[0]) and not isinstance(y[0], Sequence)
    return (dimensions_of(y) or np.asarray(y).ndim) == 1


def _defines(X: Any, *names: str) -> bool:
    """It asks the type, since an instance may compute or read something in order to answer."""
    return all(hasattr(type(X), name) for name in names)


def is_tensor(X: Any) -> bool:
    return _defines(X, "__torch_function__", "detach")


def is_xarray(X: Any) -> bool:
    """Whether it is a DataArray."""
    return _defines(X, "variable", "dims", "indexes")


def is_anndata(X: Any) -> bool:
    return _defines(X, "obs_names", "var_names", "X")


def is_stored_array(X: Any) -> bool:
    """Whether it is an array that is read by slicing, as those of h5py and zarr are."""
    sliced = _defines(X, "chunks", "shape", "dtype", "__getitem__")
    return sliced and not is_dask(X) and not is_xarray(X)


def is_stored_sparse(X: Any) -> bool:
    """Whether it is the CSR or CSC matrix of a backed AnnData."""
    return _defines(X, "to_memory", "group", "shape")


def is_arrow_dataset(X: Any) -> bool:
    """Whether it is a pyarrow Dataset, or a Scanner of one."""
    return _defines(X, "count_rows", "to_batches", "to_table")


def is_lazy_frame(X: Any) -> bool:
    return _defines(X, "collect_schema", "collect", "explain")


def has_members_by_key(X: Any) -> bool:
    """Whether it is like a dict, as the groups of a file and xarray's Dataset are."""
    return _defines(X, "keys", "__getitem__")


def type_name(X: Any) -> str:
    """Such as "set" or "h5py.Group"."""
    package = type(X).__module__.partition(".")[0]
    return (
        type(X).__name__ if package in ("builtins", "__main__") else f"{package}.{type(X).__name__}"
    )
