"""The rows that cross-validation splits: in memory, or in a source that can be read again."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Data, Run
from .._input import (
    Batch,
    Columns,
    LabelledMoments,
    Schema,
    Source,
    Table,
    column_keys,
    is_dask,
    loaded,
    require_aligned,
    source_of,
)
from .._input.on_disk import OnDisk
from .._input.queries import require_ordered
from .splits import EachRow, Split, fill_unused_groups, make_splits, read_grouped, usable_splits

#: Some rows, by their positions in the whole of X.
type Selection = slice | Array

#: Scattered rows are gathered in this many parts of X, unless that leaves a part under 2 MB.
_PARTS, _FEWEST_PART_CELLS = 16, 1 << 18


class Rows:
    schema: Schema
    #: For each row, whether it is complete and has a weight above zero.
    used: Array

    def moments(self, selections: Sequence[Selection], run: Run) -> Iterator[_core.Moments]:
        """Those of [X | y] in each selection, none of which may be empty."""
        raise NotImplementedError

    def each[T](self, measure: Callable[[int, Batch], T], run: Run) -> Iterator[T]:
        """One pass: `measure` of each batch, after the position of its first row."""
        raise NotImplementedError


def read_rows(
    X: Data, y: Data, weights: Data, groups: Data, cv: Any, owner: str, run: Run
) -> tuple[Rows, Sequence[Split]]:
    """The rows, and those of the splits that `cv` describes which have rows to work with.

    Data on disk is read into memory only if its splits cannot be made otherwise.
    """
    source = source_of(X)
    names_column = not isinstance(groups, list) and column_keys(groups) is not None
    if not source.rereadable:
        raise ValueError(
            f"{owner} reads its rows twice, so it needs them in memory, or in a source that can be "
            "read again: a list of batches, data on disk or a Dask collection"
        )
    if source.lazy and not (source.joins and (names_column or not _keeps_its_order(source))):
        if names_column or is_dask(groups):
            raise ValueError("for rows that come in batches, groups must be an array in memory")
        streamed = StreamedRows(source, y, weights, hasattr(cv, "split"), run)
        outline, used = streamed.outline, streamed.used
        if groups is not None:
            require_aligned(outline.x, len(groups), groups, "groups")
        splits = _splits_of(cv, np.empty((len(used), 0)), y, groups, outline, used)
        if not isinstance(splits, EachRow):
            return streamed, splits
        if not source.joins:
            raise ValueError("leaving out one row at a time needs the rows in memory")
        cv, groups = "loo", None
    for name, value in (("y", y), ("sample_weight", weights)):
        if value is not None and column_keys(value) is None:
            require_ordered(name, X)
    X = loaded(X)
    batch, groups = read_grouped(X, y, weights, groups)
    batch = batch._replace(x=batch.x.by_rows()).with_levels_in_use(run)
    batch.x.reject_empty_columns()
    held = HeldRows.of(batch, run)
    return held, _splits_of(cv, X, y, groups, batch, held.used)


def _splits_of(
    cv: Any, X: Data, y: Data, groups: Data, batch: Batch, used: Array
) -> Sequence[Split]:
    return usable_splits(make_splits(cv, X, y, fill_unused_groups(groups, used), batch), used)


def _keeps_its_order(source: Source) -> bool:
    """Whether a row has the same position in every pass, as it may not after a query's join."""
    try:
        if isinstance(source, OnDisk):
            source.require_fixed_order("a fold")
    except ValueError:
        return False
    return True


class HeldRows(Rows):
    """Rows in memory. In `batch`, unlike `given`, those that a fit drops have weight 0."""

    def __init__(self, given: Batch, batch: Batch, used: Array) -> None:
        self.given, self.batch, self.used, self.schema = given, batch, used, given.schema

    @classmethod
    def of(cls, batch: Batch, run: Run) -> HeldRows:
        if batch.weights is not None:  # a fold would count a bad weight's row from its own first
            _core.check_weights(batch.weights, run)
        used = np.ones(batch.x.rows, dtype=bool) if batch.weights is None else batch.weights != 0
        if len(used) and not used.any():
            raise ValueError("every weight is zero")
        if run.drop and not (used := batch.usable_rows(run)).all():
            return cls(batch, batch.reweighted(used), used)
        return cls(batch, batch, used)

    def moments(self, selections: Sequence[Selection], run: Run) -> Iterator[_core.Moments]:
        for rows in selections:
            yield merged([part.moments(run) for part in parts_of(self.given, rows)], run)

    def each[T](self, measure: Callable[[int, Batch], T], run: Run) -> Iterator[T]:
        yield measure(0, self.batch)


class _Glance(NamedTuple):
    """What the first pass keeps of a batch."""

    place: str | int
    schema: Schema
    used: Array
    y: Array | None


class StreamedRows(Rows):
    """Rows that come in batches. A first pass numbers them, and finds the levels in use."""

    def __init__(self, source: Source, y: Data, weights: Data, keep_y: bool, run: Run) -> None:
        self._source, self._y, self._weights = source, y, weights
        glance = functools.partial(_glance, keep_y, self._for_batches(run))
        seen = list(source.each(glance, y, weights, True, run))
        if not seen:
            raise ValueError("the stream has no batches")
        self.schema = functools.reduce(
            lambda a, b: a.joined(b, source.name), (batch.schema for batch in seen)
        )
        self.used = np.concatenate([batch.used for batch in seen])
        edges = itertools.pairwise([0, *itertools.accumulate(len(batch.used) for batch in seen)])
        self._spans = {batch.place: range(*ends) for batch, ends in zip(seen, edges, strict=True)}

        targets, kept = self.schema.targets, [batch.y for batch in seen if batch.y is not None]
        assert targets is not None
        #: For a splitter: as many rows with no columns, and y if it was kept.
        self.outline = Batch(
            Table([], Columns(0), rows=len(self.used)),
            Table([np.vstack(kept)], targets) if kept else None,
            None,
            self.schema,
        )

    def _for_batches(self, run: Run) -> Run:
        """Dask already runs a task on each core."""
        return run._replace(threads=run.threads or 1) if is_dask(self._source.X) else run

    def moments(self, selections: Sequence[Selection], run: Run) -> Iterator[_core.Moments]:
        ordered, inner = list(map(in_order, selections)), self._for_batches(run)
        measure = self._on_known_rows(functools.partial(_pieces, ordered, inner))
        add = functools.partial(_added, self._source.name, inner)
        totals, count = self._source.total(measure, add, self._y, self._weights, True, run)
        if count != len(self.used):
            raise _changed()
        return (totals[i].moments(run) for i in range(len(selections)))

    def each[T](self, measure: Callable[[int, Batch], T], run: Run) -> Iterator[T]:
        return self._source.each(self._on_known_rows(measure), self._y, self._weights, True, run)

    def _on_known_rows[T](self, measure: Callable[[int, Batch], T]) -> Callable[[Batch], T]:
        return functools.partial(_placed, self._spans, self.schema.columns, measure)


def _glance(keep_y: bool, run: Run, batch: Batch) -> _Glance:
    y = batch.y.to_doubles() if keep_y and batch.y else None
    used = batch.usable_rows(run)
    return _Glance(batch.x.place, batch.with_levels_in_use(run).schema, used, y)


def _placed[T](
    spans: dict[str | int, range],
    columns: Columns,
    measure: Callable[[int, Batch], T],
    batch: Batch,
) -> T:
    """`measure` of a batch with the levels of the whole source, so that all folds share columns.

    A place is the position of the first row, or else words that the first pass found it for.
    """
    if isinstance(first := batch.x.place, str):
        if first not in spans or len(spans[first]) != batch.x.rows:
            raise _changed()
        first = spans[first].start
    batch = batch.recoded(columns) if columns.factors else batch
    return measure(first, batch._replace(x=batch.x.by_rows()))


def _changed() -> ValueError:
    return ValueError("the source gave other rows when it was read again")


#: The moments of each selection that has rows so far, by its number, and how many rows were read.
type _Pieces = tuple[dict[int, LabelledMoments], int]


def _pieces(selections: list[Selection], run: Run, first: int, batch: Batch) -> _Pieces:
    found = {}
    for i, selection in enumerate(selections):
        if (rows := within(selection, first, batch.x.rows)) is not None:
            parts = (part.moments(run) for part in parts_of(batch, rows))
            found[i] = LabelledMoments(batch.schema, *parts)
    return found, batch.x.rows


def _added(owner: str, run: Run, a: _Pieces, b: _Pieces) -> _Pieces:
    both = {i: a[0][i].plus(b[0][i], owner, run) for i in a[0].keys() & b[0].keys()}
    return a[0] | b[0] | both, a[1] + b[1]


def in_order(rows: Selection) -> Selection:
    return rows if isinstance(rows, slice) else np.sort(rows)


def within(rows: Selection, first: int, count: int) -> Selection | None:
    """Those of some ascending rows that are among `count` from `first` on, counted from there."""
    if isinstance(rows, slice):
        start, stop = max(rows.start - first, 0), min(rows.stop - first, count)
        return slice(start, stop) if start < stop else None
    start, stop = np.searchsorted(rows, [first, first + count])
    return rows[start:stop] - first if start < stop else None


def parts_of(batch: Batch, rows: Selection) -> Iterator[Batch]:
    """These rows as one view, or else as copies of a few at a time, so that X is never copied."""
    if isinstance(rows, slice):
        yield batch.take_rows(rows)
        return
    step = max(batch.x.rows // _PARTS, _FEWEST_PART_CELLS // batch.x.columns.width, 1)
    for top in range(0, len(rows), step):
        yield batch.take_rows(rows[top : top + step])


def merged(parts: list[_core.Moments], run: Run) -> _core.Moments:
    return parts[0] if len(parts) == 1 else _core.Moments.merged(parts, run)
