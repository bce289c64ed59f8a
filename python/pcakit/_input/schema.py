"""The columns and targets that a model was fitted on, and how a file describes them."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import FormatError, pd
from .labels import Columns, SavedLabel
from .table import Table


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

        A numeric column is a term with one coefficient. Labels may repeat.
        """
        return [(key, range(j, j + 1)) for j, key in enumerate(self.columns.keys())]

    def conform(self, table: Table, owner: str) -> Table:
        """New rows without any columns that were y or the weights. Raises if the rest differ."""
        if table.columns == self.columns:
            return table
        if self.set_aside and table.columns.labels and table.columns.width > self.columns.width:
            labels = enumerate(table.columns.labels)
            table = table.take_columns([j for j, label in labels if label not in self.set_aside])
        self.columns.require_same(table.columns, owner)
        return table

    def joined(self, other: Schema, owner: str) -> Schema:
        """The schema of both sets of rows together. Raises if their columns differ."""
        if other == self:
            return self
        self.columns.require_same(other.columns, owner)
        if self.targets and other.targets and not (self.flat_target and other.flat_target):
            self.targets.require_same(other.targets, owner, "y")
        # If only `other` has labels, adopt them, so that later batches are checked against them.
        unlabelled = self.targets and self.targets.labels is None and not self.flat_target
        return self._replace(
            columns=other.columns if self.columns.labels is None else self.columns,
            float32=self.float32 and other.float32,
            fractional_counts=self.fractional_counts or other.fractional_counts,
            targets=other.targets if unlabelled and other.targets else self.targets,
        )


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
    }


def read_schema(archive: _core.Archive, header: dict[str, Any], width: int, targets: int) -> Schema:
    """The schema of a model with this many columns and targets."""

    def restore(count: int, labels: list[Any] | None, level_names: list[Any]) -> Columns:
        decoded = None if labels is None else _each(_decode, labels)
        return Columns(count, decoded, tuple(map(_decode, level_names)))

    if "columns" in header:
        schema = Schema(
            restore(*header["columns"]),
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
