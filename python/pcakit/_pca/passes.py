"""PCA of a source that is too wide for moments, by reading it several times."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Data, Run
from .._input import Batch, Columns, Schema, Source, warn_if_mostly_dropped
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
    X, wanted = source.X, options.components
    if not isinstance(getattr(X, "dtype", None), np.dtype) or _by_columns(source, run):
        return False
    vectors = _VECTORS_EACH * max(wanted if isinstance(wanted, int) else 0, _FEWEST_COMPONENTS)
    return bool(X.shape[0] * X.dtype.itemsize <= 8 * vectors)


def _by_columns(source: Source, run: Run) -> bool:
    return source.suits_columns and not run.drop  # a slab cannot see a row's other gaps


class HasFactors(Exception):
    """Passes need the same columns in every part, and only moments can take in new levels."""


class _Sums(NamedTuple):
    schema: Schema
    numbers: _core.PartSums


def _step(
    task: _core.PartTask, run: Run, sums: _Sums | None, batch: Batch, first_column: int = 0
) -> _Sums:
    if batch.schema.columns.factors:
        raise HasFactors
    sums = sums or _Sums(batch.schema, _core.PartSums())
    task.add(batch.x.data, sums.numbers, run, batch.weights, first_column)
    return sums._replace(schema=sums.schema.joined(batch.schema, "this source"))


def _add(by_rows: bool, earlier: _Sums, later: _Sums) -> _Sums:
    schema = earlier.schema.joined(later.schema, "this source") if by_rows else earlier.schema
    return _Sums(schema, earlier.numbers.plus(later.numbers))


def fit_in_passes(
    source: Source, weights: Data, options_for: Callable[[Columns], PcaOptions], run: Run
) -> tuple[_core.Pca, Schema]:
    by_rows = not _by_columns(source, run)
    on_parts = source.part_run(run)
    add = functools.partial(_add, by_rows)
    schemas: list[Schema] = []

    def make_pass(task: _core.PartTask) -> _core.PartSums:
        step: Callable[..., _Sums] = functools.partial(_step, task, on_parts)
        if by_rows:
            sums: _Sums = source.fold(step, add, None, weights, False, run)
            schemas.append(sums.schema)
        else:
            sums = source.fold_columns(step, add, weights)
            schemas.append(sums.schema._replace(columns=source.columns or Columns(source.width)))
        return sums.numbers

    # The options may need the columns' labels, which only the first pass shows.
    first = make_pass(_core.PartTask.first(by_rows))
    options = options_for(schemas[0].columns)
    model = _core.fit_pca((make_pass, by_rows, first), None, *options, run, None)[0]
    warn_if_mostly_dropped(model.report.rows_dropped, first.count)
    return model, schemas[0]
