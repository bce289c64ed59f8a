"""Any container of rows in memory, as a Table."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np

from .._base import Data
from .arrow import from_arrow
from .diagnosis import CELLS_EXAMINED, Rejected, reject_columns
from .frames import from_pandas
from .kinds import dimensions_of, exports_arrow, is_arrow_stream, is_dask, is_pandas, is_sparse
from .labels import Columns
from .numbers import REAL_TYPES, real_values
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
        X = _from_sequence(X, name)

    dimensions = dimensions_of(X)
    has_fields = isinstance(X, np.ndarray) and X.dtype.names is not None
    if dimensions != 2 and (dimensions != 1 or (name == "X" and not has_fields)):
        advice = "Reshape your data: to (-1, 1) if it is one column, or to (1, -1) if it is one row"
        if dimensions > 2:
            advice = f"If the first counts the observations, reshape it to (len({name}), -1)"
        raise ValueError(
            f"{name} must have two dimensions, rows and columns, but has {dimensions}. {advice}"
        )
    if exports_arrow(X):
        return from_arrow(X, name, wanted)
    if is_sparse(X):  # y or the weights; or X of a type that the dense route will reject
        return as_table(X.toarray() if name != "X" else np.zeros((1, 1), X.dtype), name)
    return _from_array(np.asanyarray(X), name)


def _from_sequence(X: Any, name: str) -> Any:
    if X is None or isinstance(X, (dict, set)):
        raise TypeError(
            f"{name} must be an array, a frame or a sparse matrix, not {type(X).__name__}"
        )
    kinds = set(map(type, X)) if isinstance(X, (list, tuple)) else ()
    masked = any(issubclass(kind, np.ndarray) and hasattr(kind, "mask") for kind in kinds)
    try:
        array = np.ma.stack(X) if masked else np.asanyarray(X)
    except ValueError as error:
        raise ValueError(f"the rows of {name} have different lengths") from error
    # One text cell would turn every number into text.
    return np.array(X, dtype=object) if array.dtype.kind in "US" else array


def _from_array(array: Any, name: str) -> Table:
    if array.dtype.names:
        labels = list(array.dtype.names)
        columns = [array[label].reshape(len(array)) for label in labels]
    else:
        array = array[:, None] if array.ndim == 1 else array
        if (values := real_values(array)) is not None:
            return Table([values], Columns(array.shape[1]))
        labels, columns = list(range(array.shape[1])), list(np.asarray(array).T)

    parts = [real_values(column) for column in columns]
    rejected = [
        Rejected(label, str(column.dtype), column[:CELLS_EXAMINED].tolist())
        for label, column, part in zip(labels, columns, parts, strict=True)
        if part is None
    ]
    reject_columns(rejected, name)
    return Table([[part] for part in parts], Columns(len(labels), labels), rows=len(array))
