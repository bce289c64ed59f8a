"""Moments of rows that come in batches."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import NonFiniteError, import_extra
from .._options import DEFAULT_RUN, Run
from .._types import Data
from .batch import Batch, Layout, column_keys, read_batch
from .diagnosis import mostly_dropped, warn_if_mostly_dropped
from .dispatch import batches_of, is_dask


class Tally:
    """The moments of [X | y] with their layout. Its value never changes, so a failed update loses
    nothing, and threads can share it."""

    __slots__ = ("_parts", "layout")

    def __init__(self, layout: Layout, *parts: _core.Moments) -> None:
        self.layout, self._parts = layout, parts

    @classmethod
    def of(cls, batch: Batch, run: Run) -> Tally:
        return cls(batch.layout, batch.moments(run))

    def replaced(self) -> Tally:
        return Tally(self.layout, *self._parts)

    def plus(self, other: Tally, owner: str, run: Run) -> Tally:
        total = Tally(self.layout.joined(other.layout, owner), *self._parts, *other._parts)
        # Merging copies the root, so small batches wait until they amount to something.
        first, *waiting = total._parts
        if len(waiting) >= 32 or sum(part.root_rows for part in waiting) >= first.cols:
            total.moments(run)
        return total

    def after(self, earlier: Tally | None, owner: str, run: Run) -> Tally:
        """These rows added to any earlier ones. Warns when the dropped rows become the majority."""
        total = self if earlier is None else earlier.plus(self, owner, run)
        if run.drop and not (earlier and mostly_dropped(*earlier.drops())):
            warn_if_mostly_dropped(*total.drops())
        return total

    def drops(self) -> tuple[int, int]:
        """How many rows were dropped, and of how many."""
        dropped = rows = 0
        for part in self._parts:
            dropped, rows = dropped + part.dropped, rows + part.count
        return dropped, dropped + rows

    def moments(self, run: Run = DEFAULT_RUN) -> _core.Moments:
        parts = self._parts
        if len(parts) > 1:
            parts = self._parts = (_core.Moments.merged(parts, run),)
        return parts[0]

    def with_targets(self, y: Data) -> Tally:
        """With the columns that `y` names moved to the end, as targets."""
        keys, columns = column_keys(y), self.layout.columns
        if keys is None:
            raise ValueError("with Moments, y must be the label or position of one of its columns")
        targets = [columns.position(key) for key in keys]
        features = [j for j in range(columns.width) if j not in targets]
        flat = not isinstance(y, list)
        layout = Layout(columns.take(features), self.layout.float32, columns.take(targets), flat)
        layout = layout._replace(set_aside=tuple(columns.take(targets).labels or ()))
        return Tally(layout, self.moments().select(features + targets))

    def __reduce__(self) -> tuple[Any, ...]:
        archive = _core.Archive()
        archive.put(self.moments())
        return _restore, (self.layout, archive.encode())


def _restore(layout: Layout, encoded: bytes) -> Tally:
    return Tally(layout, _core.Archive.decode(encoded).moments())


class HoldsTally:
    """The base of pcakit.Moments, by which this layer knows it."""

    _tally: Tally | None = None

    def _require_tally(self) -> Tally:
        if self._tally is None:
            raise ValueError("these Moments have seen no rows yet")
        return self._tally


def gather(
    X: Data, y: Data, weights: Data, supervised: bool, run: Run, whole: bool = True
) -> Batch | Tally:
    """Rows that are in memory as they are, and all others as their moments.

    `whole` says that no more rows will come, so what is dropped from these is judged now.
    """
    if type(X) is not np.ndarray and (tally := _tally_source(X, y, weights, supervised, run)):
        if whole:
            warn_if_mostly_dropped(*tally.drops())
        return tally
    batch = read_batch(X, y, weights, supervised)
    if run.drop and whole:
        batch.x.reject_empty_columns()
        if batch.y is not None:
            batch.y.reject_empty_columns("y")
    return batch


def _tally_source(X: Data, y: Data, weights: Data, supervised: bool, run: Run) -> Tally | None:
    """Of Moments, a Dask collection or a stream; None for rows in memory."""
    if isinstance(X, HoldsTally):
        if weights is not None:
            raise ValueError("Moments cannot be weighted afterwards; give the weights to update()")
        return X._require_tally().with_targets(y) if supervised else X._require_tally()
    if is_dask(X):
        from .cluster import tally_partitions

        return tally_partitions(X, y, weights, supervised, run)
    batches = batches_of(X)
    return None if batches is None else _tally_stream(batches, y, weights, supervised, run)


def gather_tally(
    X: Data, y: Data, weights: Data, supervised: bool, run: Run, whole: bool = True
) -> Tally:
    rows = gather(X, y, weights, supervised, run, whole)
    if isinstance(rows, Tally):
        return rows
    tally = Tally.of(rows, run)
    if run.drop and whole:
        warn_if_mostly_dropped(*tally.drops())
    return tally


def tally_part(members: Sequence[Data], supervised: bool, run: Run, place: str) -> Tally:
    """Of one (X, y, weights) among many. Errors say which."""
    X, y, weights = members
    try:
        return Tally.of(read_batch(X, y, weights, supervised, alone=False), run)
    except NonFiniteError as error:
        raise NonFiniteError(error.row, error.column, error.is_nan, f"{place}: {error}") from None


def _tally_stream(
    batches: Iterator[Any], y: Data, weights: Data, supervised: bool, run: Run
) -> Tally:
    shared = (y if supervised else None, weights)
    if any(value is not None and column_keys(value) is None for value in shared):
        raise ValueError(
            "with a stream, y and sample_weight must be column labels, or come with each batch as "
            "(X, y) or (X, y, sample_weight)"
        )
    if run.progress:
        batches = import_extra("tqdm.auto", "progress").tqdm(
            batches, "pcakit", unit=" batches", delay=0.2
        )
    total, run = None, run.quiet
    for number, batch in enumerate(batches):
        members = batch if isinstance(batch, tuple) else (batch,)
        if not 1 <= len(members) <= 3:
            raise ValueError("a batch must be X, (X, y) or (X, y, sample_weight)")
        if any(isinstance(member, numbers.Number) for member in members[1:]):
            raise ValueError(
                f"batch {number} holds a bare number, but a batch is X, (X, y) or (X, y, "
                "sample_weight), with a value for each row. If the numbers are positions, yield X "
                "alone; if they are column labels, pass them as y= and sample_weight="
            )
        members = (*members, *shared[len(members) - 1 :])
        part = tally_part(members, supervised, run, f"in batch {number}")
        total = part if total is None else total.plus(part, "this stream", run)
    if total is None:
        raise ValueError("the stream has no batches; if it was read before, make a new one")
    return total
