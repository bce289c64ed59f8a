"""Arrow tables, and whatever exports them: polars and DuckDB among others."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np

from .._base import Array, import_extra
from .buffers import CodesBuffer
from .codes import Codes, translated
from .diagnosis import CELLS_EXAMINED, Rejected, reject_columns
from .labels import Columns
from .levels import Levels, joined_order
from .numbers import with_nan
from .table import Table
from .vectors import arrow_vectors, spread_vectors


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


def arrow_codes(column: Any, declared: bool = False) -> Codes | None:
    """A chunked array's codes, if it holds categories. Chunks may have dictionaries of their own.

    Their order counts only if it is marked so, or was `declared` elsewhere. It is otherwise that in
    which values happened to come.
    """
    pa = import_extra("pyarrow", "arrow")
    if not pa.types.is_dictionary(column.type) or pa.types.is_nested(column.type.value_type):
        return None
    buffer, dictionary = CodesBuffer(len(column)), None
    order: Levels = ()
    for chunk in column.chunks:
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            values = dictionary.to_pylist()  # which may repeat, or be gaps themselves
            categories = tuple(dict.fromkeys(v for v in values if v is not None and v == v))
            known = {category: place for place, category in enumerate(categories)}
            places = [known.get(value, -1) for value in values]
            if declared or column.type.ordered:
                order = joined_order(order, categories)
        indices = chunk.indices
        if indices.null_count or pa.types.is_unsigned_integer(indices.type):
            indices = indices.cast(pa.int32()).fill_null(-1)
        codes = Codes.declared(translated(indices.to_numpy(), places), categories, categories)
        if column.num_chunks == 1:
            return Codes.declared(codes.values, categories, order)
        buffer.append(codes)
    whole = buffer.part()
    return Codes.declared(whole.values, whole.categories, order)


def _categorical(schema: Any) -> set[str]:
    """The columns that were pandas categories, and so have their dictionaries in that order."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {c.get("field_name", c["name"]) for c in columns if c["pandas_type"] == "categorical"}


def stored_index(schema: Any, wanted: Collection[Hashable]) -> list[str]:
    """The columns that hold a stored pandas index, apart from any that are `wanted`."""
    metadata, names = schema.pandas_metadata or {}, schema.names
    index = [n for n in metadata.get("index_columns", ()) if n in names and n not in wanted]
    if not index:
        return []
    # pandas puts the index last, and dropping columns leaves it there. So one with a name that
    # comes before a column of the frame was selected as data.
    written = {column.get("field_name", column["name"]) for column in metadata["columns"]}
    data = written.difference(n for n in metadata["index_columns"] if isinstance(n, str))
    last = max((j for j, n in enumerate(names) if n in data), default=0)
    return [n for n in index if n.startswith("__index_level_") or n not in names[:last]]


def arrow_column(X: Any) -> Any:
    """A lone column as a chunked array."""
    values = X.to_arrow() if hasattr(X, "to_arrow") else X
    chunked = hasattr(values, "__arrow_c_stream__")
    return import_extra("pyarrow", "arrow").chunked_array(values if chunked else [values])


def from_arrow(X: Any, name: str, wanted: Collection[Hashable] = ()) -> Table:
    pa = import_extra("pyarrow", "arrow")
    if hasattr(X, "columns"):
        table = X if isinstance(X, pa.Table) else pa.table(X)
        index = stored_index(table.schema, wanted)
        pairs = zip(table.column_names, table.columns, strict=True)
        named = [pair for pair in pairs if pair[0] not in index]
    else:
        named = [(getattr(X, "name", None) or None, arrow_column(X))]

    parts: list[Any] = [arrow_chunks(column) for _, column in named]
    if name == "X" and hasattr(X, "columns") and None in parts:
        declared = _categorical(table.schema)
        parts = [
            part or arrow_codes(column, label in declared)
            for (label, column), part in zip(named, parts, strict=True)
        ]
    parts = [
        part or arrow_vectors(column, label, name, arrow_chunks)
        for (label, column), part in zip(named, parts, strict=True)
    ]
    rejected = [
        Rejected(label, str(column.type), column[:CELLS_EXAMINED].to_pylist())
        for (label, column), part in zip(named, parts, strict=True)
        if part is None
    ]
    reject_columns(rejected, name, type(X).__module__.partition(".")[0])
    labels = [label for label, _ in named]
    columns = Columns(len(labels), None if labels == [None] else labels)
    parts, columns = spread_vectors(parts, columns)
    return Table.of_frame(parts, columns, None, len(X))
