"""pandas frames, read column by column."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import Array, pd
from .arrow import arrow_chunks, arrow_codes
from .codes import Codes
from .diagnosis import CELLS_EXAMINED, Rejected, reject_columns
from .labels import Columns
from .numbers import EXACT_INTEGERS, REAL_TYPES, real_values, with_nan
from .table import Part, Table
from .vectors import Vectors, arrow_vectors, object_vectors, spread_vectors

#: Up to this many cells, copying a frame takes less time than visiting its columns.
_SMALL = 1 << 15
#: From this many columns on, slicing a frame takes less time than visiting them.
_LONG_RUN = 48
#: A stored cell takes an index and is held twice while it is sorted into rows, so a frame is read
#: as a sparse matrix only if at most this share of its cells is stored.
_MOSTLY_SPARSE = 1 / 4


def from_pandas(X: pd.DataFrame | pd.Series[Any], name: str) -> Table:
    if isinstance(X, pd.Series):
        columns = Columns(1, None if X.name is None else [X.name])
        pieces: list[Array | pd.Series[Any]] = [X]
    else:
        columns = labels_of(X.columns)
        if (whole := _as_one_part(X)) is not None:
            return Table([whole], columns, X.index)
        pieces = list(_pieces(X))

    keep_sparse = name == "X" and _suits_sparse(pieces, len(X), columns.width)
    parts: list[Part] = [
        piece
        if isinstance(piece, np.ndarray) or (keep_sparse and _is_sparse(piece))
        else (_codes(piece) if name == "X" else None) or _chunks(piece)
        for piece in pieces
    ]
    pairs = zip(pieces, parts, strict=True)
    parts = [pandas_vectors(piece, name) if part is None else part for piece, part in pairs]
    rejected = [
        Rejected(column.name, str(column.dtype), column.iloc[:CELLS_EXAMINED].dropna().tolist())
        for column, part in zip(pieces, parts, strict=True)
        if part is None and isinstance(column, pd.Series)
    ]
    reject_columns(rejected, name, "pandas")
    parts, columns = spread_vectors(parts, columns)
    parts = [_sparse_matrix(parts, len(X))] if keep_sparse else parts
    return Table.of_frame(parts, columns, X.index, len(X))


def _codes(column: pd.Series[Any]) -> Codes | None:
    """A column's codes, if it holds categories."""
    values: Any = column.array
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = tuple(values.categories.tolist())
        return Codes.declared(values.codes, categories, categories)
    return (
        arrow_codes(values.__arrow_array__()) if isinstance(column.dtype, pd.ArrowDtype) else None
    )


def _is_sparse(piece: Any) -> bool:
    """Whether it is a column of numbers that leaves out its zeros."""
    dtype = piece.dtype
    return (
        isinstance(dtype, pd.SparseDtype)
        and dtype.subtype.num in REAL_TYPES
        and not pd.isna(dtype.fill_value)
        and dtype.fill_value == 0
    )


def _suits_sparse(pieces: list[Any], rows: int, width: int) -> bool:
    dense = [piece for piece in pieces if not _is_sparse(piece)]
    if len(dense) == len(pieces) or any(isinstance(p, pd.Series) and _codes(p) for p in dense):
        return False
    stored = sum(piece.array.npoints if _is_sparse(piece) else piece.size for piece in pieces)
    # One matrix has one type. Widening float32 columns would hide that they depend on each other
    # to within their rounding.
    narrow = sum(p.size for p in dense if p.dtype.kind == "f" and p.dtype.itemsize < 8)
    widened = len({getattr(piece.dtype, "subtype", piece.dtype) for piece in pieces}) > 1
    return stored <= _MOSTLY_SPARSE * rows * width and not (widened and narrow > rows)


def _sparse_matrix(parts: list[Any], rows: int) -> Part:
    """CSR of sparse Series, 2-D arrays and lists of chunks, in a type that holds them all."""
    from scipy import sparse

    values, positions = [], []
    for part in parts:
        if isinstance(part, pd.Series):
            stored: Any = part.array
            values.append(stored.sp_values)
            positions.append(stored.sp_index.to_int_index().indices)
            continue
        for column in part.T if isinstance(part, np.ndarray) else [np.concatenate(part)]:
            positions.append(np.flatnonzero(column))
            values.append(column[positions[-1]])
    long = any(
        v.dtype.char == "g"
        or (v.dtype.kind in "iu" and (np.abs(v.astype(float)) >= EXACT_INTEGERS).any())
        for v in values
    )
    dtype = "g" if long else "f" if all(v.dtype.char == "f" for v in values) else "d"
    starts = np.cumsum([0, *map(len, values)])
    by_columns = np.concatenate(values, dtype=dtype), np.concatenate(positions), starts
    return sparse.csc_matrix(by_columns, shape=(rows, len(values))).tocsr()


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
        together = first is not None and first is last  # a quick sign that one array holds the run
        if together and (values := _as_one_part(frame.iloc[:, start:end])) is not None:
            yield start, end, values


def labels_of(index: pd.Index[Any]) -> Columns:
    numbered = isinstance(index, pd.RangeIndex)
    labels = range(index.start, index.stop, index.step) if numbered else index.tolist()  # type: ignore[attr-defined]
    return Columns(len(labels), labels, tuple(index.names))


def _as_one_part(frame: pd.DataFrame) -> Array | None:
    """The frame as one array, where that spares visiting every column."""
    cells = len(frame.index) * len(frame.columns)
    if cells == 0:
        return None
    small = cells <= _SMALL
    # to_numpy() is a view if one array holds all columns, and otherwise a new copy each time.
    probe = frame if small else frame.iloc[:1]
    values = probe.to_numpy()
    if values.dtype.num not in REAL_TYPES:
        return None
    # The array of a lone nullable or sparse column has a type that depends on the rows in it.
    if values.shape[1] == 1 and not isinstance(frame.dtypes.iloc[0], np.dtype):
        return None
    if np.may_share_memory(values, probe.to_numpy()):
        return values if small else frame.to_numpy()
    dtypes = set(frame.dtypes)
    # Widening keeps the values, but a float32 column's rounding would no longer be known.
    faithful = all(t == values.dtype or (t.kind in "biu" and values.itemsize == 8) for t in dtypes)
    return values if small and faithful and float(np.abs(values).max()) < EXACT_INTEGERS else None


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


def pandas_vectors(column: Any, name: str) -> Vectors | None:
    if isinstance(column.dtype, pd.ArrowDtype):
        return arrow_vectors(column.array.__arrow_array__(), column.name, name, arrow_chunks)
    return object_vectors(column.to_numpy(), column.name, name) if column.dtype == object else None
