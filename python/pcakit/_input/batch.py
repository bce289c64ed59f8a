"""X, y and the weights, lined up."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _core
from .._errors import NonFiniteError, warn
from .._options import Run, is_integer
from .._types import Array, Data
from .diagnosis import warn_if_misread
from .dispatch import as_table, dimensions_of, is_dask
from .labels import Columns
from .table import Table

Result = TypeVar("Result")


class Layout(NamedTuple):
    """What a model remembers of its data's form."""

    columns: Columns
    float32: bool = False
    targets: Columns | None = None
    flat_target: bool = False  # y had one dimension, and so do predictions
    set_aside: tuple[Hashable, ...] = ()  # labels of X's columns that were y or the weights

    def conform(self, table: Table, owner: str) -> Table:
        """New rows, held to these columns. Columns that were y or the weights are left out."""
        if table.columns == self.columns:
            return table
        if self.set_aside and table.columns.labels and table.columns.width > self.columns.width:
            labels = enumerate(table.columns.labels)
            table = table.take_columns([j for j, label in labels if label not in self.set_aside])
        self.columns.require_same(table.columns, owner)
        return table

    def joined(self, other: Layout, owner: str) -> Layout:
        """The layout of both sets of rows together. Raises if their columns differ."""
        if other == self:
            return self
        self.columns.require_same(other.columns, owner)
        if self.targets and other.targets and not (self.flat_target and other.flat_target):
            self.targets.require_same(other.targets, owner, "y")
        # Labels that first come in a later batch hold the batches after it.
        unlabelled = self.targets and self.targets.labels is None and not self.flat_target
        return self._replace(
            columns=other.columns if self.columns.labels is None else self.columns,
            float32=self.float32 and other.float32,
            targets=other.targets if unlabelled and other.targets else self.targets,
        )


class Batch(NamedTuple):
    x: Table
    y: Table | None
    weights: Array | None
    layout: Layout

    @property
    def used_rows(self) -> int:
        """How many rows have a weight other than 0."""
        return self.x.rows if self.weights is None else int(np.count_nonzero(self.weights))

    def moments(self, run: Run) -> _core.Moments:
        """Of [X | y]."""
        data = self.x.data if self.y is None else _core.Data([self.x.data, self.y.data])
        try:
            return _core.Moments(data, self.weights, run)
        except NonFiniteError as error:
            raise self.explain(error) from None

    def take_rows(self, rows: slice | Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        y = self.y and self.y.take_rows(rows)
        return Batch(self.x.take_rows(rows), y, weights, self.layout)

    def despite_unused(self, work: Callable[[Batch], Result]) -> Result:
        """Runs `work`, which reads every row, although rows of weight 0 may not be finite."""
        try:
            return work(self)
        except NonFiniteError:
            if self.weights is None or self.weights.all() or not self.weights.any():
                raise
        # The used row before each of them stands in for it, so that no row moves.
        used = np.flatnonzero(self.weights)
        source = used[np.maximum(np.cumsum(self.weights != 0) - 1, 0)]
        rows = self._replace(x=self.x.by_rows()).take_rows(source)
        try:
            return work(rows._replace(weights=self.weights))
        except NonFiniteError as error:
            error.row = int(source[error.row])
            raise

    def explain(self, error: NonFiniteError) -> NonFiniteError:
        width = self.x.columns.width
        if self.y is not None and error.column >= width:
            return self.y.explain(error, "y", width)
        return self.x.explain(error)


def column_keys(value: Any) -> list[Hashable] | None:
    """The labels that `y` or the weights name, if they name columns rather than hold numbers."""
    if type(value) is np.ndarray:
        return None
    if isinstance(value, str) or is_integer(value):
        return [value]
    if isinstance(value, (list, tuple)) and value and all(isinstance(v, str) for v in value):
        return list(value) if isinstance(value, list) else [value]
    return None


def read_batch(X: Data, y: Data, weights: Data, supervised: bool, alone: bool = True) -> Batch:
    """`alone` says that X is no part of a stream, so a bare number may be every row's weight."""
    named: list[Hashable] = []
    if type(X) is not np.ndarray:
        if is_dask(X):
            from .cluster import collect

            X, y, weights = collect(X, y if supervised else None, weights)
        named = [key for v in (y, weights) if v is not None for key in column_keys(v) or ()]
    x = as_table(X, "X", named)
    if x.columns.labels is not None:
        warn_if_misread(x)
    if weights is None and not supervised:
        return Batch(x, None, None, Layout(x.columns, x.float32))
    if supervised and y is None:
        raise ValueError("a regression requires y to be passed, but the target y is None")

    whole = x
    taken: set[int] = set()

    def beside_x(value: Data, name: str) -> Table:
        if (keys := column_keys(value)) is None:
            return _aligned(as_table(value, name), whole, name)
        positions = [whole.columns.position(key) for key in keys]
        taken.update(positions)
        picked = [whole.take_columns([j]) for j in positions]
        parts = [t.to_doubles() if t.sparse else t.parts[0] for t in picked]
        return Table(parts, whole.columns.take(positions), whole.index)

    target = beside_x(y, "y") if supervised else None
    if weights is not None and alone and isinstance(weights, numbers.Real):
        weights = _bare_weight(weights, x, by_position=bool(taken))
    w = None if weights is None else beside_x(weights, "sample_weight")
    if w is not None and w.columns.width != 1:
        raise ValueError(f"sample_weight must be one column, but has {w.columns.width}")
    set_aside: tuple[Hashable, ...] = ()
    if taken:
        x = x.take_columns([j for j in range(x.columns.width) if j not in taken])
        set_aside = tuple(whole.columns.take(sorted(taken)).labels or ())
    if x.columns.width == 0:
        raise ValueError(
            f"X has no columns: 0 feature(s) (shape=({x.rows}, 0)) while a minimum of 1 is "
            "required."
        )

    flat = target is not None and target.columns.width == 1 and _is_flat(y)
    layout = Layout(x.columns, x.float32, target.columns if target else None, flat, set_aside)
    return Batch(x, target, w.to_doubles().ravel() if w else None, layout)


def _bare_weight(number: Any, x: Table, by_position: bool) -> Data:
    """An integer that names a column, as it is; any other number, as the weight of every row."""
    if not is_integer(number) or not x.columns.find(number):
        return np.full(x.rows, float(number))
    if x.columns.labels is None and not by_position:
        warn(
            f"sample_weight={number} is read as the position of a column of X. To give every row "
            f"that weight, pass {float(number)}",
            UserWarning,
        )
    return number


def _is_flat(y: Data) -> bool:
    if column_keys(y) is not None:
        return not isinstance(y, list)
    return (dimensions_of(y) or np.asarray(y).ndim) == 1


def _aligned(table: Table, x: Table, name: str) -> Table:
    if table.rows != x.rows:
        raise ValueError(f"X has {x.rows} rows, but {name} has {table.rows}")
    if table.index is not None and x.index is not None and not table.index.equals(x.index):
        raise ValueError(
            f"X and {name} have different indexes, so their rows may not correspond. Align them, "
            f"as with {name}.loc[X.index]. Only if the rows are known to be in the same order, "
            f"pass {name}.to_numpy()"
        )
    return table
