"""pandas frames, read column by column."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._types import Array
from .arrow import arrow_chunks
from .diagnosis import Rejected, not_numeric
from .labels import Columns
from .numbers import real_values, with_nan
from .table import Part, Table

#: Up to this many cells, copying a frame takes less time than visiting its columns.
_SMALL = 1 << 15
#: From this many columns on, slicing a frame takes less time than visiting them.
_LONG_RUN = 48


def from_pandas(X: pd.DataFrame | pd.Series[Any], name: str) -> Table:
    if isinstance(X, pd.Series):
        columns = Columns(1, None if X.name is None else [X.name])
        pieces: list[Array | pd.Series[Any]] = [X]
    else:
        columns = _labels_of(X.columns)
        if (whole := _as_one_part(X)) is not None:
            return Table([whole], columns, X.index)
        pieces = list(_pieces(X))

    parts = [piece if isinstance(piece, np.ndarray) else _chunks(piece) for piece in pieces]
    rejected = [
        Rejected(column.name, str(column.dtype), column.iloc[:500].dropna().tolist())
        for column, part in zip(pieces, parts, strict=True)
        if part is None and isinstance(column, pd.Series)
    ]
    if rejected:
        raise not_numeric(rejected, name)
    return Table(parts, columns, X.index, len(X))


def _pieces(frame: pd.DataFrame) -> Iterator[Array | pd.Series[Any]]:
    """Long runs of columns that lie in one array, and the other columns one by one."""
    done = 0
    for start, end, values in _long_runs(frame):
        yield from (column for _, column in frame.iloc[:, done:start].items())
        yield values
        done = end
    yield from (column for _, column in (frame.iloc[:, done:] if done else frame).items())


def _long_runs(frame: pd.DataFrame) -> Iterator[tuple[int, int, Array]]:
    if frame.shape[1] <= _LONG_RUN:
        return
    end = 0
    for dtype, run in itertools.groupby(frame.dtypes):
        start, end = end, end + len(list(run))
        if end - start < _LONG_RUN or not isinstance(dtype, np.dtype):
            continue
        first, last = (np.asarray(frame.iloc[:, j]).base for j in (start, end - 1))
        together = first is not None and first is last  # likely so, which is quick to see
        if together and (values := _as_one_part(frame.iloc[:, start:end])) is not None:
            yield start, end, values


def _labels_of(index: pd.Index[Any]) -> Columns:
    numbered = isinstance(index, pd.RangeIndex)
    labels = range(index.start, index.stop, index.step) if numbered else index.tolist()  # type: ignore[attr-defined]
    return Columns(len(labels), labels, tuple(index.names))


def _as_one_part(frame: pd.DataFrame) -> Part | None:
    """The frame as one array or sparse matrix, where that spares visiting every column."""
    cells = len(frame.index) * len(frame.columns)
    if cells == 0:
        return None
    small = cells <= _SMALL
    # to_numpy() is a view if one array holds all columns, and otherwise a new copy each time.
    probe = frame if small else frame.iloc[:1]
    values = probe.to_numpy()
    if values.dtype.kind not in "biuf":
        return None
    if np.may_share_memory(values, probe.to_numpy()):
        return values if small else frame.to_numpy()
    dtypes = set(frame.dtypes)
    if all(isinstance(t, pd.SparseDtype) and t.fill_value == 0 for t in dtypes):
        return frame.sparse.to_coo().tocsr()  # type: ignore[attr-defined]
    # Widening keeps the values, but a float32 column's rounding would no longer be known.
    faithful = all(t == values.dtype or (t.kind in "biu" and values.itemsize == 8) for t in dtypes)
    return values if small and faithful and float(np.abs(values).max()) < 2**53 else None


def _chunks(column: pd.Series[Any]) -> list[Array] | None:
    dtype = column.dtype
    values: Array | None
    if isinstance(dtype, np.dtype):
        values = real_values(np.asarray(column.values))
    elif isinstance(dtype, pd.ArrowDtype):
        return arrow_chunks(column.array.__arrow_array__())
    elif isinstance(dtype, pd.SparseDtype):
        values = real_values(column.to_numpy())
    elif dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):  # nullable
        missing = column.isna().to_numpy()
        values = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        values = with_nan(values, missing) if missing.any() else values
    else:
        values = None
    return None if values is None else [values]
