"""Telling the kinds of input apart."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._types import Data
from .arrow import arrow_batches, exports_arrow, from_arrow, is_arrow_stream
from .diagnosis import Rejected, not_numeric
from .labels import Columns
from .numbers import REAL_TYPES, real_values
from .table import Table, is_sparse

#: Arrays with over this many rows for each column are taken for batches, and not for images.
_TALL = 4


def is_pandas(X: Any) -> bool:
    pd = sys.modules.get("pandas")
    return pd is not None and isinstance(X, (pd.DataFrame, pd.Series))


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "to_delayed")


def dimensions_of(X: Any) -> int:
    """0 for what is neither an array nor a table."""
    if hasattr(X, "shape"):
        return len(X.shape)
    # Arrow's columns have no shape, and nor have the record batches of pyarrow 15.
    return 1 + hasattr(X, "columns") if exports_arrow(X) else 0


def batches_of(X: Data) -> Iterator[Any] | None:
    """The batches of a stream, or None if X is not one."""
    if isinstance(X, (list, tuple)):
        first = X[0] if X else None
        first = first[0] if isinstance(first, tuple) and first else first
        if dimensions_of(first) != 2:
            return None
        if _may_be_images(X):
            raise ValueError(
                f"X is a list of arrays that together have three dimensions, {np.shape(X)}. "
                "If they are batches of rows, pass iter(X). If each is one observation, such as an "
                "image, pass np.reshape(X, (len(X), -1))"
            )
        return iter(X)
    if is_arrow_stream(X):
        return arrow_batches(X)
    in_memory = hasattr(X, "shape") or isinstance(X, (str, bytes, dict)) or hasattr(X, "__array__")
    return iter(X) if not in_memory and isinstance(X, Iterable) else None


def _may_be_images(arrays: Sequence[Any]) -> bool:
    """Whether each could be one observation: they are alike, not tall, and not cut from a table."""
    first = arrays[0]
    alike = all(isinstance(a, np.ndarray) and a.shape == first.shape for a in arrays)
    if len(arrays) < 2 or not alike:
        return False
    rows, width = first.shape
    return rows <= _TALL * width and getattr(first.base, "shape", ())[1:] != (width,)


def as_table(X: Data, name: str = "X", wanted: Collection[Hashable] = ()) -> Table:
    """X, which must have two dimensions; or y or the weights, which may have one.

    `wanted` are labels that the caller will ask for.
    """
    if type(X) is np.ndarray and X.dtype.num in REAL_TYPES:
        array = X[:, None] if X.ndim == 1 and name != "X" else X
        if array.ndim == 2:
            return Table([array], Columns(array.shape[1]))
    if is_sparse(X) and name == "X" and X.ndim == 2 and X.dtype.kind in "biuf":
        return Table([X if X.format in ("csr", "csc") else X.tocsr()], Columns(X.shape[1]))
    if is_pandas(X) and (X.ndim == 2 or name != "X"):
        from .frames import from_pandas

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
    if is_sparse(X):  # y, the weights, or of a type to be rejected
        return as_table(X.toarray() if name != "X" else np.zeros((1, 1), X.dtype), name)
    return _from_array(np.asanyarray(X), name)


def _has_fields(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.names is not None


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
        Rejected(label, str(column.dtype), column[:500].tolist())
        for label, column, part in zip(labels, columns, parts, strict=True)
        if part is None
    ]
    if rejected:
        raise not_numeric(rejected, name)
    return Table([[part] for part in parts], Columns(len(labels), labels), rows=len(array))
