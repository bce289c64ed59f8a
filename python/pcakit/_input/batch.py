"""X, y and the weights in memory, with their rows matched."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import DEFAULT_RUN, Array, Data, NonFiniteError, Run, is_integer, no_columns
from .convert import as_table
from .diagnosis import warn_if_misread
from .kinds import is_dask, is_flat, is_pandas
from .labels import Columns, column_keys
from .queries import require_ordered
from .schema import Schema
from .table import Table
from .vectors import with_elements

#: Weights are examined this many at a time, so that the temporaries stay in the cache.
_BLOCK = 1 << 15


class Batch(NamedTuple):
    """Rows in memory. Those of weight 0 are never read, so they may hold anything."""

    x: Table
    y: Table | None
    weights: Array | None
    schema: Schema

    @property
    def used_rows(self) -> int:
        """How many rows have a weight other than 0."""
        return self.x.rows if self.weights is None else int(np.count_nonzero(self.weights))

    def moments(self, run: Run) -> _core.Moments:
        """The moments of the columns of X followed by those of y, which serve only as targets."""
        targets = 0 if self.y is None else self.y.columns.width
        try:
            return _core.Moments(self._joined(), self.weights, run, targets)
        except NonFiniteError as error:
            raise self.explain(error) from None

    def usable_rows(self, run: Run) -> Array:
        """A mask of the rows that a fit uses. Raises for a gap in one, unless it may be dropped."""
        try:
            complete = _core.complete_rows(self._joined(), self.weights, run)
        except NonFiniteError as error:
            raise self.explain(error) from None
        return complete if self.weights is None else complete & (self.weights != 0)

    def with_levels_in_use(self, run: Run = DEFAULT_RUN) -> Batch:
        """The same rows, with only those levels of each factor that a fit of them would see."""
        columns = self.x.columns
        if not columns.factors:
            return self
        used = None if self.weights is None else self.weights != 0
        used = self.usable_rows(run) if run.drop else used
        factors = tuple(codes.in_use(used) for codes in self.x.codes)
        return self if factors == columns.factors else self.recoded(columns.with_factors(factors))

    def recoded(self, columns: Columns) -> Batch:
        """The same rows, with X as other columns of the same terms."""
        return self._replace(
            x=self.x.recoded(columns), schema=self.schema._replace(columns=columns)
        )

    def _joined(self) -> Array | _core.Data:
        return self.x.data if self.y is None else _core.Data([self.x.data, self.y.data])

    def reweighted(self, factors: Array) -> Batch:
        """The same rows, with each weight times its factor. A factor of 0 cancels even NaN."""
        weights = factors * (1.0 if self.weights is None else self.weights)
        return self._replace(weights=np.where(factors == 0, 0.0, weights))

    def take_rows(self, rows: slice | Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        y = self.y and self.y.take_rows(rows)
        return Batch(self.x.take_rows(rows), y, weights, self.schema)

    def explain(self, error: NonFiniteError) -> NonFiniteError:
        width = self.x.columns.width
        if self.y is not None and error.column >= width:
            return self.y.explain(error, "y", width)
        return self.x.explain(error)


def read_batch(
    X: Data, y: Data, weights: Data, supervised: bool, alone: bool = True, aside: Hashable = None
) -> Batch:
    """Match y and the weights to X. If they name columns of X, those are taken out of it.

    A number is every row's weight, unless it is an integer among X's labels. If X is not `alone`
    but part of a stream, and has labels, an integer must be one of them.
    `aside` names one more column to take out. Factors have the levels of the rows that have weight
    if X is `alone`, and otherwise all that are declared.
    """
    named: list[Hashable] = []
    if is_dask(X) or (supervised and is_dask(y)) or (weights is not None and is_dask(weights)):
        from .partitions import collect

        X, y, weights = collect(X, y if supervised else None, weights)
    if type(X) is not np.ndarray:
        named = [key for v in (y, weights) if v is not None for key in column_keys(v) or ()]
    x = as_table(X, "X", named)
    if x.columns.labels is not None:
        warn_if_misread(x)
    if weights is None and not supervised and x.columns.width:
        batch = Batch(x, None, None, Schema(x.columns, x.float32))
        return batch.with_levels_in_use() if x.columns.factors and alone else batch
    if supervised and y is None:
        raise ValueError("a regression requires y to be passed, but the target y is None")

    whole = x
    taken: set[int] = set()

    def beside_x(value: Data, name: str) -> Table:
        if (keys := column_keys(value)) is None:
            require_ordered(name, X, value)
            table = as_table(value, name)
            require_aligned(whole, table.rows, table, name)
            return table
        keys = with_elements(keys, whole.columns)
        positions = [whole.columns.numeric_position(key, name) for key in keys]
        taken.update(positions)
        picked = [whole.take_columns([j]) for j in positions]
        parts = [t.to_doubles() if t.sparse else t.parts[0] for t in picked]
        return Table(parts, whole.columns.take(positions), whole.index)

    target = beside_x(y, "y") if supervised else None
    is_label = x.columns.labels and is_integer(weights) and (x.columns.find(weights) or not alone)
    if weights is not None and not is_label and isinstance(weights, numbers.Real):
        weights = np.full(x.rows, float(weights))
    w = None if weights is None else beside_x(weights, "sample_weight")
    if w is not None and w.columns.width != 1:
        raise ValueError(f"sample_weight must be one column, but has {w.columns.width}")
    if aside is not None:
        taken.add(whole.columns.position(aside))
    if taken:
        x = x.take_columns([j for j in range(x.columns.width) if j not in taken])
    set_aside = tuple(whole.columns.take(sorted(taken)).labels or ()) if taken else ()
    if x.columns.width == 0:
        raise no_columns(x.rows)

    flat = target is not None and target.columns.width == 1 and _is_flat(y)
    values = w.to_doubles().ravel() if w else None
    fractional = values is not None and _are_fractional_counts(values)
    targets = target.columns if target else None
    schema = Schema(x.columns, x.float32, targets, flat, set_aside, fractional)
    batch = Batch(x, target, values, schema)
    return batch.with_levels_in_use() if x.columns.factors and alone else batch


def _are_fractional_counts(weights: Array) -> bool:
    blocks = (weights[top : top + _BLOCK] for top in range(0, len(weights), _BLOCK))
    return any((np.floor(w) < w).any() for w in blocks) and bool((weights > 1).any())


def _is_flat(y: Data) -> bool:
    if column_keys(y) is not None:
        return not isinstance(y, list)
    return is_flat(y)


def require_aligned(x: Table, rows: int, value: Data, name: str) -> None:
    """Raise unless `value`, which has this many rows, matches X in length and in any index."""
    if rows != x.rows:
        raise ValueError(f"X has {x.rows} rows, but {name} has {rows}")
    index = value.index if isinstance(value, Table) or is_pandas(value) else None
    if index is not None and x.index is not None and not index.equals(x.index):
        raise ValueError(
            f"X and {name} have different indexes. Align them, as with {name}.loc[X.index]. Only "
            f"if the rows are known to be in the same order, pass {name}.to_numpy()"
        )
