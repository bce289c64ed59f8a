"""Any container of rows in memory, as a Table."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np

from .._base import Data
from .arrays import as_array, from_array
from .arrow import from_arrow
from .frames import from_pandas
from .kinds import dimensions_of, exports_arrow, is_arrow_stream, is_dask, is_pandas, is_sparse
from .labels import Columns
from .numbers import REAL_TYPES
from .table import Table


def as_table(X: Data, name: str = "X", wanted: Collection[Hashable] = ()) -> Table:
    """Views of the numbers in X. Unless `name` is "X", one dimension is read as one column.

    `wanted` are labels that the caller will ask for, so they are kept even if Arrow calls them an
    index.
    """
    if type(X) is np.ndarray and X.dtype.num in REAL_TYPES:
        array = X[:, None] if X.ndim == 1 and name != "X" else X
        if array.ndim == 2:
            return Table([array], Columns(array.shape[1]))
    if is_sparse(X) and name == "X" and X.ndim == 2 and X.dtype.kind in "biuf":
        return Table([X if X.format in ("csr", "csc") else X.tocsr()], Columns(X.shape[1]))
    if is_pandas(X) and (X.ndim == 2 or name != "X"):
        return from_pandas(X, name)
    if is_dask(X):
        return as_table(X.compute(), name)
    if isinstance(X, (str, bytes, os.PathLike)):
        raise TypeError(
            f"{name} is a path or text; read the file with pandas, Arrow or DuckDB first"
        )
    if not hasattr(X, "shape") and (isinstance(X, Iterator) or is_arrow_stream(X)):
        raise ValueError(f"this call needs {name} in memory, not as a stream; pass one batch")
    if not hasattr(X, "shape") and not exports_arrow(X):
        X = as_array(X, name)

    dimensions = dimensions_of(X)
    if dimensions > 2:
        raise ValueError(
            f"{name} must have two dimensions, rows and columns, but has {dimensions}. If the "
            f"first counts the observations, reshape it to (len({name}), -1)"
        )
    if dimensions != 2 and (dimensions != 1 or name == "X") and not _has_fields(X):
        raise ValueError(
            f"{name} must have two dimensions, rows and columns, but has {dimensions}. Reshape "
            "your data: to (-1, 1) if it is one column, or to (1, -1) if it is one row"
        )
    if exports_arrow(X):
        return from_arrow(X, name, wanted)
    if is_sparse(X):  # y or the weights; or X of a type that the dense route will reject
        return as_table(X.toarray() if name != "X" else np.zeros((1, 1), X.dtype), name)
    return from_array(np.asanyarray(X), name)


def _has_fields(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.names is not None
