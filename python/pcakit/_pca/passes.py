"""PCA of a source that is too wide for moments, by reading it several times."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Data, Run
from .._input import Batch, Columns, Schema, Source, Table, bytes_of, warn_if_mostly_dropped
from .options import PcaOptions

#: Up to this width, moments take under a gigabyte, and no longer than the passes would.
WIDEST_FOR_MOMENTS = 4096
#: Iterating holds about this many vectors for each component, of which it counts at least so many.
_VECTORS_EACH, _FEWEST_COMPONENTS = 32, 24


def suits_passes(source: Source, options: PcaOptions, run: Run) -> bool:
    """Whether several passes take far less memory than the moments."""
    if not (source.lazy and source.rereadable and source.width > WIDEST_FOR_MOMENTS):
        return False
    if _by_columns(source, run):  # its Gram matrix serves every request
        return True
    wanted = options.components
    few = isinstance(wanted, float) or (
        isinstance(wanted, int) and _VECTORS_EACH * wanted < source.width
    )
    return few and options.solver in (_core.Solver.automatic, _core.Solver.lanczos)


def is_smaller_than_basis(source: Source, options: PcaOptions, run: Run) -> bool:
    """Whether the source is an array that takes less memory than iterating on it would."""
    X = source.X
    if not isinstance(getattr(X, "dtype", None), np.dtype) or _by_columns(source, run):
        return False
    return bool(X.shape[0] * X.dtype.itemsize <= _basis_bytes(options))


def _basis_bytes(options: PcaOptions) -> int:
    """For each column."""
    count = options.components if isinstance(options.components, int) else 0
    return 8 * _VECTORS_EACH * max(count, _FEWEST_COMPONENTS)


def _by_columns(source: Source, run: Run) -> bool:
    return source.suits_columns and not run.drop  # a slab cannot see a row's other gaps


class HasFactors(Exception):
    """Passes need the same columns in every part, and only moments can take in new levels."""


class _Sums(NamedTuple):
    schema: Schema
    numbers: _core.PartSums
    sparse_bytes: float = 0  # infinite once a part is dense


def _step(
    task: _core.PartTask, run: Run, sums: _Sums | None, batch: Batch, first_column: int = 0
) -> _Sums:
    if batch.schema.columns.factors:
        raise HasFactors
    sums = sums or _Sums(batch.schema, _core.PartSums())
    task.add(batch.x.data, sums.numbers, run, batch.weights, first_column)
    size = bytes_of(batch.x.parts[0]) if batch.x.sparse else np.inf
    schema = sums.schema.joined(batch.schema, "this source")
    return _Sums(schema, sums.numbers, sums.sparse_bytes + size)


def _add(by_rows: bool, earlier: _Sums, later: _Sums) -> _Sums:
    schema = earlier.schema.joined(later.schema, "this source") if by_rows else earlier.schema
    return _Sums(
        schema, earlier.numbers.plus(later.numbers), earlier.sparse_bytes + later.sparse_bytes
    )


def _copied(batch: Batch) -> tuple[Any, Array]:
    weights = np.ones(batch.x.rows) if batch.weights is None else batch.weights.copy()
    return batch.x.by_rows().parts[0].copy(), weights


def _fit_stacked(source: Source, weights: Data, options: PcaOptions, run: Run) -> _core.Pca:
    """Holds the rows of a sparse source. That is ten times as fast for 8,000 × 15,000 cells."""
    from scipy import sparse

    parts, of_rows = zip(*source.each(_copied, None, weights, False, run), strict=True)
    matrix, joined = sparse.vstack(parts, format="csr"), np.concatenate(of_rows)
    table = Table([matrix], Columns(matrix.shape[1]))
    return _core.fit_pca(table.data, None if (joined == 1).all() else joined, *options, run, None)[
        0
    ]


def fit_in_passes(
    source: Source, weights: Data, options_for: Callable[[Columns], PcaOptions], run: Run
) -> tuple[_core.Pca, Schema]:
    by_rows = not _by_columns(source, run)
    on_parts = source.part_run(run)
    add = functools.partial(_add, by_rows)

    def make_pass(task: _core.PartTask) -> _Sums:
        step: Callable[..., _Sums] = functools.partial(_step, task, on_parts)
        if by_rows:
            sums: _Sums = source.fold(step, add, None, weights, False, run)
            return sums
        sums = source.fold_columns(step, add, weights)
        columns = source.columns or Columns(source.width)
        return _Sums(sums.schema._replace(columns=columns), sums.numbers, sums.sparse_bytes)

    # The options may need the columns' labels, which only the first pass shows.
    first = make_pass(_core.PartTask.first(by_rows))
    columns = first.schema.columns
    options = options_for(columns)
    if first.sparse_bytes <= _basis_bytes(options) * columns.width:
        model = _fit_stacked(source, weights, options, run)
    else:
        parts = (lambda task: make_pass(task).numbers), by_rows, first.numbers
        model = _core.fit_pca(parts, None, *options, run, None)[0]
    warn_if_mostly_dropped(model.report.rows_dropped, first.numbers.count)
    return model, first.schema
