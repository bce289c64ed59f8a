"""The core's moments, together with the labels of their columns."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._base import DEFAULT_RUN, Data, Run
from .batch import Batch
from .diagnosis import warn_if_mostly_dropped
from .labels import Columns, column_keys
from .levels import places_among, recoded_moments, unseen_levels
from .schema import Schema
from .vectors import may_hide_vectors

#: Merging copies the root, so small batches wait until they are as large as it can be. When this
#: many wait, those of like size are merged, so that no row is copied more than log n times.
_MOST_WAITING = 32


class LabelledMoments:
    """The moments of [X | y] and their schema.

    The value never changes, so a failed update loses nothing, and threads can share it.
    """

    __slots__ = ("_parts", "schema")

    def __init__(self, schema: Schema, *parts: _core.Moments) -> None:
        self.schema, self._parts = schema, parts

    def replaced(self) -> LabelledMoments:
        return LabelledMoments(self.schema, *self._parts)

    def plus(self, other: LabelledMoments, owner: str, run: Run) -> LabelledMoments:
        for empty, rest in ((self, other), (other, self)):
            if empty._lacks_vectors_of(rest):
                return rest.replaced()
        schema = self.schema.joined(other.schema, owner)
        ours, theirs = (rows.recoded(schema.columns, run) for rows in (self, other))
        parts = (*ours._parts, *theirs._parts)
        rows = [part.root_rows for part in parts]
        if sum(rows[1:]) >= parts[0].cols - parts[0].targets:
            parts = (_core.Moments.merged(parts, run),)
        elif len(parts) > _MOST_WAITING:
            first = next(
                (i for i in range(len(parts) - 1) if rows[i] <= sum(rows[i + 1 :])), len(parts) - 2
            )
            parts = (*parts[:first], _core.Moments.merged(parts[first:], run))
        return LabelledMoments(schema, *parts)

    def _lacks_vectors_of(self, other: LabelledMoments) -> bool:
        """Whether these have fewer columns only because they have no rows."""
        ours, theirs = self.schema.columns, other.schema.columns
        narrower = ours.width < theirs.width and not any(self.row_counts())
        return narrower and may_hide_vectors(ours, theirs)

    def recoded(self, columns: Columns, run: Run) -> LabelledMoments:
        """The same rows, with X as other columns of the same terms that have all of its levels."""
        old = self.schema.columns
        if old.factors == columns.factors:
            return self
        # The parts are merged first. In one that lacks a baseline, its column would be rounding.
        moments = recoded_moments(self.moments(run), old, columns)
        return LabelledMoments(self.schema._replace(columns=columns), moments)

    def conformed(self, schema: Schema, owner: str, run: Run) -> LabelledMoments:
        """The same rows as a fitted model reads them. Raises for other columns or unseen levels."""
        schema.joined(self.schema, owner)
        for ours, known in zip(self.schema.columns.factors, schema.columns.factors, strict=True):
            places = zip(ours.levels, places_among(ours.levels, known.levels), strict=True)
            if unseen := [level for level, place in places if place < 0]:
                raise ValueError(unseen_levels(known, unseen, owner))
        return self.recoded(schema.columns, run)

    def after(self, earlier: LabelledMoments | None, owner: str, run: Run) -> LabelledMoments:
        """These rows added to any earlier ones. Warns when the dropped rows become the majority."""
        total = self if earlier is None else earlier.plus(self, owner, run)
        dropped, kept = earlier.row_counts() if earlier and run.drop else (0, 0)
        if run.drop and dropped <= kept:
            warn_if_mostly_dropped(*total.row_counts())
        return total

    def row_counts(self) -> tuple[int, int]:
        """How many rows were dropped, and how many were kept."""
        parts = self._parts
        return sum(part.dropped for part in parts), sum(part.count for part in parts)

    def moments(self, run: Run = DEFAULT_RUN) -> _core.Moments:
        parts = self._parts
        if len(parts) > 1:
            parts = self._parts = (_core.Moments.merged(parts, run),)
        return parts[0]

    def with_targets(self, y: Data) -> LabelledMoments:
        """The same moments, with the columns that `y` names moved to the end as targets."""
        keys, columns = column_keys(y), self.schema.columns
        if keys is None:
            raise ValueError("with Moments, y must be the label or position of one of its columns")
        targets = [columns.numeric_position(key, "y") for key in keys]
        features = [j for j in range(columns.width) if j not in targets]
        of_y, flat = columns.take(targets), not isinstance(y, list)
        set_aside = tuple(of_y.labels or ())
        schema = self.schema._replace(
            columns=columns.take(features), targets=of_y, flat_target=flat, set_aside=set_aside
        )
        return LabelledMoments(schema, self.moments().select(features + targets))

    def __reduce__(self) -> tuple[Any, ...]:
        archive = _core.Archive()
        archive.put(self.moments())
        return _restore, (self.schema, archive.encode())


def _restore(schema: Schema, encoded: bytes) -> LabelledMoments:
    return LabelledMoments(schema, _core.Archive.decode(encoded).moments())


def as_moments(rows: Batch | LabelledMoments, run: Run) -> LabelledMoments:
    return LabelledMoments(rows.schema, rows.moments(run)) if isinstance(rows, Batch) else rows
