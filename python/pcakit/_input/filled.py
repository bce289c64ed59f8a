"""Putting fills into the kind of table that had the gaps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import Array, Data, import_extra, pd
from .gaps import is_nullable_integer
from .kinds import exports_arrow, is_pandas, is_tensor, is_xarray
from .labelled import is_labelled
from .table import Table


def with_fills(X: Data, table: Table, filled: Array, one_of_many: bool) -> Data:
    """A copy of X whose gaps have the values of `filled`. `table` is the columns of X that it has.

    Integers with gaps become floats. In `one_of_many` batches so do all that could have gaps, so
    that the batches agree in their types.
    """
    if is_pandas(X) and X.ndim == 2 and (positions := _positions(X.columns.tolist(), table)):
        return _filled_frame(X, positions, filled, one_of_many)
    if exports_arrow(X) and hasattr(X, "columns"):
        whole = import_extra("pyarrow", "arrow").table(X)
        if positions := _positions(whole.column_names, table):
            return _filled_arrow(X, whole, positions, filled, one_of_many)
    if is_tensor(X):
        return X.new_tensor(filled) if X.is_floating_point() else X
    if not isinstance(X, np.ndarray):
        if table.columns.labels is None:
            return filled
        return pd.DataFrame(filled, index=table.index, columns=table.columns.to_index(), copy=False)
    if X.dtype.kind == "f" and X.dtype != filled.dtype:
        values = np.ma.filled(X, np.nan)
        filled = np.where(np.isnan(values), filled, values).astype(X.dtype)
    return np.ma.masked_invalid(filled, copy=False) if np.ma.isMaskedArray(X) else filled


def relabelled(X: Data, filled: Data) -> Data:
    """The values in a copy of X if that is a DataArray or an AnnData, and otherwise as they are."""
    if not is_labelled(X):
        return filled
    values = filled.to_numpy() if is_pandas(filled) else filled
    if is_xarray(X):
        return X.copy(data=values)
    copy = X.to_memory(copy=True)
    copy.X = values
    return copy


def _positions(labels: Sequence[Any], table: Table) -> list[int]:
    """Where the table's columns are among X's, whose order they keep; none if X holds vectors."""
    wanted = set(table.columns.keys())
    same = len(labels) == table.columns.width
    found = [j for j, label in enumerate(labels) if same or label in wanted]
    return found if len(found) == table.columns.width else []


def _filled_frame(
    X: pd.DataFrame, positions: list[int], filled: Array, one_of_many: bool
) -> pd.DataFrame:
    if X.shape == filled.shape and set(X.dtypes) == {filled.dtype}:
        return pd.DataFrame(filled, index=X.index, columns=X.columns, copy=False)
    dtypes = X.dtypes.tolist()
    columns: list[Any] = [column.array for _, column in X.items()]
    for j, values in zip(positions, filled.T, strict=True):
        dtype = dtypes[j]
        if columns[j].isna().any() or (one_of_many and is_nullable_integer(dtype)):
            columns[j] = pd.Series(values).astype(_holding_fills(dtype)).array
    frame = pd.DataFrame(dict(enumerate(columns)), index=X.index, copy=True)
    frame.columns = X.columns
    return frame


def _holding_fills(dtype: Any) -> Any:
    if dtype.kind == "f":
        return dtype
    if isinstance(dtype, pd.ArrowDtype):
        return "double[pyarrow]"
    return "Float64" if is_nullable_integer(dtype) else float


def _filled_arrow(
    X: Any, whole: Any, positions: list[int], filled: Array, one_of_many: bool
) -> Any:
    pa = import_extra("pyarrow", "arrow")
    columns, fields = whole.columns, list(whole.schema)
    for j, values in zip(positions, filled.T, strict=True):
        floats = pa.types.is_floating(fields[j].type)
        if floats or columns[j].null_count or one_of_many:
            fields[j] = fields[j] if floats else fields[j].with_type(pa.float64())
            dtype = fields[j].type.to_pandas_dtype()
            columns[j] = pa.array(values.astype(dtype), from_pandas=True)  # so that NaN is null
    result = pa.Table.from_arrays(columns, schema=pa.schema(fields, whole.schema.metadata))
    if isinstance(X, pa.RecordBatch):
        batches = result.combine_chunks().to_batches()
        return batches[0] if batches else pa.RecordBatch.from_pylist([], result.schema)
    return type(X)(result) if type(X).__module__.startswith("polars") else result
