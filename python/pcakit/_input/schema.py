"""The columns and targets that a model was fitted on, and how a file describes them."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, FormatError, pd
from .labels import Columns, Factor, SavedLabel
from .levels import joined_columns, unseen_levels
from .table import Table
from .vectors import may_hide_vectors

#: Rows with an unseen level are searched for gaps this many at a time.
_ROWS_SEARCHED = 256


class Schema(NamedTuple):
    """What a model remembers of its data's form."""

    columns: Columns
    float32: bool = False
    targets: Columns | None = None
    flat_target: bool = False  # y had one dimension, and so do predictions
    set_aside: tuple[Hashable, ...] = ()  # labels of X's columns that were y or the weights
    fractional_counts: bool = False  # some weights were over 1, yet not all were whole numbers

    def terms(self) -> list[tuple[Hashable, range]]:
        """Each term's label, or its position if it has none, and the positions of its coefficients.

        A number has one coefficient, and a factor one for each indicator. Labels may repeat.
        """
        return self.columns.terms()

    def conform(
        self, table: Table, owner: str, y: Table | None = None, weights: Array | None = None
    ) -> Table:
        """New rows without any columns that were y or the weights. Raises if the rest differ.

        Factors get the levels of the fit. Only a row that a fit would leave out, for its weight or
        for a gap in it or in `y`, may have another.
        """
        ours, theirs = self.columns, table.columns
        if theirs == ours:
            return table
        if not table.rows and may_hide_vectors(theirs, ours):
            empty = np.empty((0, ours.width), np.float32 if self.float32 else float)
            return Table([empty], ours._replace(factors=()), table.index)
        if self.set_aside and theirs.labels and theirs.given().width > ours.given().width:
            kept = (span for label, span in theirs.terms() if label not in self.set_aside)
            table = table.take_columns([j for span in kept for j in span])
        if not table.columns.factors and table.columns.labels == ours.labels is not None:
            return table  # any factors are given as their indicators, by name
        ours.require_same(table.columns, owner)
        if not ours.factors:
            return table
        _require_known_levels(ours, table, owner, y, weights)
        return table.recoded(ours)

    def joined(self, other: Schema, owner: str) -> Schema:
        """The schema of both sets of rows together. Raises if their columns differ."""
        if other == self:
            return self
        self.columns.require_same(other.columns, owner)
        if self.targets and other.targets and not (self.flat_target and other.flat_target):
            self.targets.require_same(other.targets, owner, "y")
        # If only `other` has labels, adopt them, so that later batches are checked against them.
        unlabelled = self.targets and self.targets.labels is None and not self.flat_target
        columns = other.columns if self.columns.labels is None else self.columns
        return self._replace(
            columns=joined_columns(columns, other.columns) if columns.factors else columns,
            float32=self.float32 and other.float32,
            fractional_counts=self.fractional_counts or other.fractional_counts,
            targets=other.targets if unlabelled and other.targets else self.targets,
        )


def _require_known_levels(
    known: Columns, table: Table, owner: str, y: Table | None, weights: Array | None
) -> None:
    for factor, codes in zip(known.factors, table.codes, strict=True):
        rows = codes.rows_outside(factor)
        rows = rows if weights is None else rows[weights[rows] > 0]
        for top in range(0, len(rows), _ROWS_SEARCHED):
            some = rows[top : top + _ROWS_SEARCHED]
            cells = np.hstack([t.take_rows(some).to_doubles() for t in (table, y) if t])
            if complete := some[~np.isnan(cells).any(axis=1)].tolist():
                levels = dict.fromkeys(map(codes.category_of, complete))
                place = f", first at row {complete[0]}"
                raise ValueError(unseen_levels(factor, levels, owner, place))


def write_schema(schema: Schema, archive: _core.Archive) -> dict[str, Any]:
    def describe(columns: Columns) -> list[Any]:
        labels = None if columns.labels is None else _each(_encode, columns.labels)
        return [columns.width, labels, [_encode(name) for name in columns.level_names]]

    if schema.columns.labels is not None:
        texts = [
            text if text.isascii() else text.encode(errors="replace").decode()
            for text in map(str, schema.columns.labels)
        ]
        archive.put_texts("columns", texts)
    return {
        "columns": describe(schema.columns),
        "float32": schema.float32,
        "targets": schema.targets and describe(schema.targets),
        "flat_target": schema.flat_target,
        "set_aside": _encode(schema.set_aside),
        "fractional_counts": schema.fractional_counts,
        "factors": [_encode(tuple(factor)) for factor in schema.columns.factors],
    }


def read_schema(archive: _core.Archive, header: dict[str, Any], width: int, targets: int) -> Schema:
    """The schema of a model with this many columns and targets."""

    def restore(count: int, labels: list[Any] | None, level_names: list[Any]) -> Columns:
        decoded = None if labels is None else _each(_decode, labels)
        return Columns(count, decoded, tuple(map(_decode, level_names)))

    factors = tuple(Factor(*_decode(fields)) for fields in header.get("factors", ()))
    if "columns" in header:
        schema = Schema(
            restore(*header["columns"])._replace(factors=factors),
            bool(header["float32"]),
            header["targets"] and restore(*header["targets"]),
            bool(header["flat_target"]),
            _decode(list(header["set_aside"])),
            bool(header.get("fractional_counts")),
        )
    else:  # saved from C++
        labels = list(archive["columns"]) if "columns" in archive else None
        schema = Schema(
            Columns(width, labels), False, Columns(targets) if targets else None, targets == 1
        )
    for columns, count in ((schema.columns, width), (schema.targets or Columns(0), targets)):
        if columns.width != count or len(columns.keys()) != count:
            raise FormatError(f"the file is corrupt: its labels are not those of {count} columns")
    ends = [0, *(end for f in factors for end in (f.positions.start, f.positions.stop)), width]
    if ends != sorted(ends):
        raise FormatError("the file is corrupt: its factors do not fit its columns")
    return schema


def _each(convert: Callable[[Any], Any], labels: Sequence[Any]) -> list[Any]:
    """Text and integers, the usual labels, are their own JSON values."""
    return list(labels if set(map(type, labels)) <= {str, int} else map(convert, labels))


def _encode(label: Any) -> Any:
    if isinstance(label, SavedLabel):
        return {"text": str(label)}
    if isinstance(label, (np.number, np.bool_)):
        label = label.item()
    if label is None or isinstance(label, (str, int, float)):
        return label
    if isinstance(label, tuple):
        return [_encode(member) for member in label]
    if "pandas" in sys.modules and isinstance(label, sys.modules["pandas"].Timestamp):
        return {"timestamp": label.isoformat()}
    if type(label) is datetime.date:
        return {"date": label.isoformat()}
    return {"text": str(label)}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_decode, value))
    if not isinstance(value, dict):
        return value
    if "timestamp" in value:
        return pd.Timestamp(value["timestamp"])
    if "date" in value:
        return datetime.date.fromisoformat(value["date"])
    return SavedLabel(value["text"])
