"""Rows with gaps, as the core takes them: in memory with a mask, or as passes over a source."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Data, NonFiniteError, Run, import_extra, pd
from .batch import Batch, read_batch
from .convert import as_table
from .dispatch import source_of
from .kinds import dimensions_of, exports_arrow, is_arrow_stream, is_pandas
from .labels import Columns, column_keys
from .schema import Schema
from .source import InMemory, Source
from .table import Table

_SPARSE = "gaps in a sparse matrix cannot be filled, as their fills are dense; pass X.toarray()"
FILLS_NUMBERS = "missing='impute' fills only numbers. Drop them, or pass missing='drop'"
_ONE_PASS = (
    "missing='impute' reads the rows many times, but this stream can be read only once. Pass a "
    "list of its batches, a file or a Dask collection, or use missing='drop'"
)


class Gapped(NamedTuple):
    """A table whose gaps are its NaNs, and the cells that a table of the same shape marks."""

    table: Table
    mask: Table | None = None

    @property
    def data(self) -> tuple[Any, Any]:
        return self.table.data, self.mask and self.mask.data

    def given_to[T](self, call: Callable[[tuple[Any, Any]], T]) -> T:
        """`call(data)`, with any error put in the table's terms."""
        if self.table.sparse:
            raise ValueError(_SPARSE)
        try:
            return call(self.data)
        except NonFiniteError as error:
            raise self.table.explain(error) from None

    def if_complete[T](self, call: Callable[[Table], T]) -> T | None:
        """`call(table)`, or None if there is a gap. It is tried, so complete rows are read once."""
        if self.mask is None and (self.table.sparse or not _starts_with_gap(self.table)):
            with _unless_gap():
                return call(self.table)
        return None


def read_gapped(X: Data, schema: Schema, owner: str) -> Gapped:
    """New rows for a model with this schema."""
    values, mask = _without_masks(X, ())
    table = schema.conform(as_table(values), owner)
    return Gapped(table, None if mask is None else schema.conform(as_table(mask), owner))


def estimate[T](
    X: Data,
    weights: Data,
    run: Run,
    of_gaps: Callable[[Any, Array | None, Columns], T],
    of_complete: Callable[[], tuple[T, Schema]],
    takes_complete: bool = False,
) -> tuple[T, Schema]:
    """`of_complete()`, or if that meets a gap, the core's `of_gaps(rows, weights, columns)`.

    Either comes with the schema. If `of_gaps` also `takes_complete` rows, it gets all dense ones
    that are in memory.
    """
    source = source_of(X)
    if isinstance(source, InMemory):
        values, mask = _without_masks(X, _labels_in(weights))
        batch = read_batch(values, None, weights, False)
        batch.schema.columns.require_numbers(FILLS_NUMBERS)
        rows = Gapped(batch.x, None if mask is None else batch.schema.conform(as_table(mask), ""))
        tried = batch.x.sparse or not takes_complete
        if tried and (result := rows.if_complete(lambda _: of_complete())):
            return result
        columns = batch.schema.columns
        return rows.given_to(lambda data: of_gaps(data, batch.weights, columns)), batch.schema
    with _unless_gap():
        return of_complete()
    if not source.rereadable:
        raise ValueError(_ONE_PASS)
    passes = _Passes(source, weights, run)
    return of_gaps(passes, None, passes.schema.columns), passes.schema


@contextmanager
def _unless_gap() -> Iterator[None]:
    """Goes on after the block if that meets a NaN."""
    try:
        yield
    except NonFiniteError as error:
        if not error.is_nan:
            raise


def _starts_with_gap(table: Table) -> bool:
    return table.rows > 0 and bool(np.isnan(table.take_rows(slice(0, 1)).to_doubles()).any())


class _Passes:
    """Makes each pass that the core asks for. The first is made at once, as it shows the schema."""

    def __init__(self, source: Source, weights: Data, run: Run) -> None:
        self._source, self._weights = source, weights
        self._run = run if source.joins else run.quiet  # a stream would open a bar for each pass
        self.schema, first = self._make(_core.GapPass())
        self._waiting = [first]

    def __call__(self, what: _core.GapPass) -> _core.GapSums:
        return self._waiting.pop() if self._waiting else self._make(what)[1]

    def _make(self, what: _core.GapPass) -> _Sums:
        measure = functools.partial(_measure, what, self._source.part_run(self._run))
        add = functools.partial(_add, self._source.name)
        sums: _Sums = self._source.total(measure, add, None, self._weights, False, self._run)
        return sums


type _Sums = tuple[Schema, _core.GapSums]


def _measure(what: _core.GapPass, run: Run, batch: Batch) -> _Sums:
    batch.schema.columns.require_numbers(FILLS_NUMBERS)
    return batch.schema, Gapped(batch.x).given_to(lambda x: what.measure(x, batch.weights, run))


def _add(owner: str, first: _Sums, second: _Sums) -> _Sums:
    return first[0].joined(second[0], owner), first[1] + second[1]


def _labels_in(weights: Data) -> Collection[Hashable]:
    """The columns that may be the weights. A gap in those must stay an error."""
    return () if weights is None else column_keys(weights) or ()


def _without_masks(X: Data, spared: Collection[Hashable]) -> tuple[Data, Data]:
    """X with any number in the gaps of its integers, and a table that marks them, or None.

    Otherwise those columns would be copied as floats, to hold NaN.
    """
    if isinstance(X, np.ndarray):
        if type(X) is not np.ndarray and X.dtype.kind in "biu" and np.ma.is_masked(X):
            return np.ma.getdata(X), np.ma.getmaskarray(X)
    elif is_pandas(X):
        dtypes = set(X.dtypes) if X.ndim == 2 else set()
        if any(map(is_nullable_integer, dtypes)) and all(t.kind in "biuf" for t in dtypes):
            return _without_pandas_masks(X, spared)
    elif exports_arrow(X) and not is_arrow_stream(X) and dimensions_of(X) == 2:
        return _without_arrow_masks(X, spared)
    return X, None


def is_nullable_integer(dtype: Any) -> bool:
    return hasattr(dtype, "numpy_dtype") and dtype.kind in "biu"


def _without_pandas_masks(X: pd.DataFrame, spared: Collection[Hashable]) -> tuple[Data, Data]:
    mask = X.isna()
    if not mask.to_numpy().any():
        return X, None
    columns = [
        column.to_numpy(column.dtype.numpy_dtype, na_value=column.dtype.numpy_dtype.type(0))  # type: ignore[union-attr]
        if is_nullable_integer(column.dtype) and label not in spared
        else column.array
        for label, column in X.items()
    ]
    values = pd.DataFrame(dict(enumerate(columns)), index=X.index, copy=False)
    values.columns = X.columns
    return values, mask


def _without_arrow_masks(X: Any, spared: Collection[Hashable]) -> tuple[Data, Data]:
    pa = import_extra("pyarrow", "arrow")
    table = X if isinstance(X, pa.Table) else pa.table(X)
    gapped = [
        pa.types.is_integer(column.type) and column.null_count > 0 and label not in spared
        for label, column in zip(table.column_names, table.columns, strict=True)
    ]
    if not any(gapped) or not all(map(pa.types.is_primitive, table.schema.types)):
        return X, None
    values = [c.fill_null(0) if gap else c for c, gap in zip(table.columns, gapped, strict=True)]
    marks = [column.is_null() for column in table.columns]
    labels = {"names": table.column_names, "metadata": table.schema.metadata}
    return pa.Table.from_arrays(values, **labels), pa.Table.from_arrays(marks, **labels)
