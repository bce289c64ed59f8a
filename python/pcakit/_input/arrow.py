"""Arrow tables and streams, and whatever exports them: polars and DuckDB among others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._errors import import_extra
from .._types import Array
from .diagnosis import Rejected, not_numeric
from .labels import Columns
from .numbers import with_nan
from .table import Table


def exports_arrow(X: Any) -> bool:
    return hasattr(type(X), "__arrow_c_stream__") or hasattr(type(X), "__arrow_c_array__")


def is_arrow_stream(X: Any) -> bool:
    """Whether the rows are still to be produced. What is in memory also converts to an array."""
    return hasattr(type(X), "__arrow_c_stream__") and not hasattr(type(X), "__array__")


def arrow_batches(stream: Any) -> Iterator[Any]:
    pa = import_extra("pyarrow", "arrow")
    yield from pa.RecordBatchReader.from_stream(stream)


def arrow_chunks(column: Any) -> list[Array] | None:
    """Views of a chunked array's numbers, or None if it holds something else."""
    pa = import_extra("pyarrow", "arrow")
    kind = column.type
    if pa.types.is_null(kind):
        return [np.full(len(column), np.nan)]
    if pa.types.is_decimal(kind):  # through text, which rounds correctly
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_boolean(kind):
        column = column.cast(pa.uint8())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        return None

    def values(chunk: Any) -> Array:
        if chunk.null_count == 0 or pa.types.is_floating(chunk.type):
            return np.asarray(chunk.to_numpy(zero_copy_only=False))
        missing = chunk.is_null().to_numpy(zero_copy_only=False)
        return with_nan(chunk.fill_null(0).to_numpy(), missing)

    return [values(chunk) for chunk in column.chunks] or [np.empty(0)]


def from_arrow(X: Any, name: str) -> Table:
    pa = import_extra("pyarrow", "arrow")
    if hasattr(X, "columns"):
        table = X if isinstance(X, pa.Table) else pa.table(X)
        # pandas stores its index among the columns, and says so in the schema.
        stored_index = (table.schema.pandas_metadata or {}).get("index_columns", ())
        named = [
            c
            for c in zip(table.column_names, table.columns, strict=True)
            if c[0] not in stored_index
        ]
    else:
        column = pa.chunked_array(X) if hasattr(X, "__arrow_c_stream__") else pa.chunked_array([X])
        named = [(getattr(X, "name", None) or None, column)]

    parts = [arrow_chunks(column) for _, column in named]
    rejected = [
        Rejected(label, str(column.type), column[:500].to_pylist())
        for (label, column), part in zip(named, parts, strict=True)
        if part is None
    ]
    if rejected:
        raise not_numeric(rejected, name)
    labels = [label for label, _ in named]
    return Table(parts, Columns(len(labels), None if labels == [None] else labels), rows=len(X))
