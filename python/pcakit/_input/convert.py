"""Any container of rows in memory, as a Table."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np

from .._base import Data
from .arrow import arrow_chunks, arrow_column, from_arrow
from .diagnosis import CELLS_EXAMINED, Rejected, reject_columns, unsupported, wrong_dimensions
from .frames import from_pandas, pandas_vectors
from .kinds import (
    dimensions_of,
    exports_arrow,
    has_members_by_key,
    is_arrow_dataset,
    is_arrow_stream,
    is_dask,
    is_lazy_frame,
    is_pandas,
    is_sparse,
    is_stored_sparse,
)
from .labelled import columns_of, index_of, is_labelled, values_of, with_labels
from .labels import Columns
from .numbers import REAL_TYPES, real_values, stacked
from .table import Part, Table
from .tensors import without_torch
from .vectors import Vectors, arrow_vectors, object_vectors, spread_vectors


def as_table(X: Data, name: str = "X", wanted: Collection[Hashable] = ()) -> Table:
    """Views of the numbers in X. Unless `name` is "X", one dimension is read as one column.

    What is on disk or in Dask is read whole. `wanted` are labels that the caller will ask for, so
    they are kept even if Arrow calls them an index.
    """
    if type(X) is np.ndarray and X.dtype.num in REAL_TYPES:
        array = X[:, None] if X.ndim == 1 and name != "X" else X
        if array.ndim == 2:
            return Table([array], Columns(array.shape[1]))
    if is_sparse(X) and name == "X" and X.ndim == 2 and X.dtype.kind in "biuf":
        return Table([X if X.format in ("csr", "csc") else X.tocsr()], Columns(X.shape[1]))
    if is_pandas(X) and (X.ndim == 2 or name != "X"):
        return from_pandas(X, name)
    if isinstance(X, Table):
        return X
    if is_labelled(X):
        if len(X.shape) not in ((2,) if name == "X" else (1, 2)):
            raise wrong_dimensions(X, name)
        return with_labels(as_table(values_of(X), name), columns_of(X), index_of(X))
    if (whole := loaded(X, name)) is not X:
        return as_table(whole, name, wanted)
    if isinstance(X, (str, bytes, os.PathLike)):
        raise TypeError(
            f"{name} is a path or text; read the file with pandas, Arrow or DuckDB first"
        )
    if not hasattr(X, "shape") and (isinstance(X, Iterator) or is_arrow_stream(X)):
        raise ValueError(f"this call needs {name} in memory, not as a stream; pass one batch")
    if not hasattr(X, "shape") and not exports_arrow(X):
        X = _from_sequence(X, name)

    dimensions = dimensions_of(X)
    if dimensions == 1 and (vectors := lone_vectors(X, name)):
        values = vectors.values  # unlabelled, so that a model takes vectors under any name
        return Table([values], Columns(values.shape[1]), X.index if is_pandas(X) else None)
    has_fields = getattr(getattr(X, "dtype", None), "names", None) is not None
    if dimensions != 2 and (dimensions != 1 or (name == "X" and not has_fields)):
        raise wrong_dimensions(X, name)
    if exports_arrow(X):
        return from_arrow(X, name, wanted)
    if is_sparse(X):  # y or the weights; or X of a type that the dense route will reject
        return as_table(X.toarray() if name != "X" else np.zeros((1, 1), X.dtype), name)
    if not _is_array(X):
        raise unsupported(X, name)
    return _from_array(np.asanyarray(X), name)


def loaded(X: Data, name: str = "X") -> Data:
    """A collection, a query or a tensor as an array or a frame in memory. Others are unchanged."""
    if is_dask(X):
        return X.compute()
    if is_stored_sparse(X):
        return X.to_memory()
    if is_arrow_dataset(X):
        return X.to_table()
    return X.collect() if is_lazy_frame(X) else without_torch(X, name)


def _is_array(X: Any) -> bool:
    protocols = "__array__", "__array_interface__", "__array_struct__"
    return isinstance(X, memoryview) or any(hasattr(X, protocol) for protocol in protocols)


def _from_sequence(X: Any, name: str) -> Any:
    if has_members_by_key(X):
        raise unsupported(X, name)
    try:
        array = stacked(X, name)
    except ValueError as error:
        if isinstance(X, (list, tuple)):
            raise
        raise unsupported(X, name) from error
    if array.ndim == 0:
        raise unsupported(X, name)
    return array


def lone_vectors(X: Any, name: str) -> Vectors | None:
    """The vectors in something of one dimension, if it holds any."""
    if is_pandas(X):
        return pandas_vectors(X, name)
    if exports_arrow(X):
        return arrow_vectors(arrow_column(X), getattr(X, "name", None) or None, name, arrow_chunks)
    holds_objects = isinstance(X, np.ndarray) and X.dtype == object
    return object_vectors(X, None, name) if holds_objects else None


def _from_array(array: Any, name: str) -> Table:
    if array.dtype.names:
        labels = list(array.dtype.names)
        columns = [array[label] for label in labels]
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
    spread = spread_vectors(list(map(_as_part, parts)), Columns(len(labels), labels))
    return Table(*spread, rows=len(array))


def _as_part(field: Any) -> Part:
    width = math.prod(field.shape[1:])
    rows = field.reshape(len(field), width)
    return [rows[:, 0]] if width == 1 else Vectors(rows)
