"""NumPy arrays, plain, masked or structured, and nested sequences."""

from __future__ import annotations

from typing import Any

import numpy as np

from .diagnosis import CELLS_EXAMINED, Rejected, not_numeric
from .labels import Columns
from .numbers import real_values
from .table import Table


def as_array(X: Any, name: str) -> Any:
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


def from_array(array: Any, name: str) -> Table:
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
    if rejected:
        raise not_numeric(rejected, name)
    return Table([[part] for part in parts], Columns(len(labels), labels), rows=len(array))
