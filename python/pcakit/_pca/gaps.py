"""Fitting and applying a PCA where rows have gaps."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Data, NonFiniteError, Run, reword, special
from .._estimator import FitState
from .._input import Columns, Gapped, LabelledMoments, Schema, Table, estimate
from .options import PcaOptions
from .scores import distances

#: A row whose values leave a statistic under this share of its mean cannot be judged by it.
_LEAST_SHARE = 1e-12

NOT_IN_PARTS = (
    "missing='impute' reads the rows many times, so partial_fit cannot take gaps. Give fit a list "
    "of the batches"
)
NO_LIKELIHOOD = "the likelihood is that of complete rows; fill the gaps first, with impute(X)"

Fit = FitState[_core.Pca]


@contextmanager
def refusing(imputes: bool, reason: str) -> Iterator[None]:
    """Replaces the advice to pass missing="impute" where that has been done, but cannot help."""
    try:
        yield
    except NonFiniteError as error:
        if not (imputes and error.is_nan):
            raise
        message = f"{str(error).partition('; ')[0]}; {reason}"
        raise NonFiniteError(error.row, error.column, True, message) from None


def fit_with_gaps(
    X: Data,
    weights: Data,
    options_for: Callable[[Columns], PcaOptions],
    by_cv: bool,
    run: Run,
    ordinary: Callable[[], Fit],
) -> Fit:
    def of_gaps(
        rows: Any, weights: Array | None, columns: Columns
    ) -> tuple[_core.Pca, _core.Moments | None]:
        try:
            return _core.fit_pca_with_gaps(rows, weights, options_for(columns), by_cv, run)
        except ValueError as error:
            reword(error)
            raise

    def of_complete() -> tuple[tuple[_core.Pca, _core.Moments | None], Schema]:
        fit = ordinary()
        assert fit.model is not None
        moments = fit.rows.moments(run) if fit.rows else None
        return (_core.with_imputer(fit.model, moments), moments), fit.schema

    (model, moments), schema = estimate(X, weights, run, of_gaps, of_complete, takes_complete=True)
    return FitState(schema, LabelledMoments(schema, moments) if moments else None, model)


def empty_columns(model: _core.Pca) -> Array:
    """The positions of the columns that had no values."""
    # They count as constant, and asking for the imputer may mean making it.
    columns = None if model.deviation.all() else _core.columns_with_values(model)
    everything = np.arange(len(model.mean))
    return everything[:0] if columns is None else np.delete(everything, columns)


def scores_with_gaps(model: _core.Pca, encoder: _core.AffineMap, rows: Gapped, run: Run) -> Array:
    scores = rows.if_complete(lambda table: table.apply(encoder, run, widen=False))
    if scores is None:
        scores = rows.given_to(lambda data: _core.transform_with_gaps(model, data, run))
    return scores


def has_gaps(rows: Gapped, run: Run) -> bool:
    def scan(table: Table) -> Array:
        try:
            return _core.complete_rows(table.data, None, run)
        except NonFiniteError as error:
            raise error if error.is_nan else table.explain(error) from None

    return rows.if_complete(scan) is None


def fills(model: _core.Pca, rows: Gapped, run: Run) -> Array:
    """The rows with their gaps filled, but for those of empty columns."""
    return rows.given_to(lambda data: _core.impute(model, data, run))


def filled_table(model: _core.Pca, rows: Gapped, run: Run) -> Table:
    """Complete rows for the methods that need them. An empty column holds its mean, which is 0."""
    if not has_gaps(rows, run):
        return rows.table
    values = fills(model, rows, run)
    values[:, empty_columns(model)] = 0
    return Table([values], rows.table.columns, rows.table.index)


def distances_with_gaps(model: _core.Pca, rows: Gapped, alpha: float, run: Run) -> Array:
    """(6, n), for `outlier_frame`: T² and Q; those with what the gaps are expected to add to them;
    and the shares of a complete row's limits that suit rows with these gaps."""
    if (whole := rows.if_complete(lambda table: distances(model, table, run))) is not None:
        return np.vstack([whole, whole, np.ones_like(whole)])
    values, means, variances = rows.given_to(lambda x: _core.distances_with_gaps(model, x, run))
    expected = values + means[-1] - means[:-1]
    return np.vstack([values.T, expected.T, _shares(means, variances, alpha / 2).T])


def _shares(means: Array, variances: Array, level: float) -> Array:
    """Each row's quantiles over the last row's, by Box's scaled χ² with these moments."""
    with np.errstate(all="ignore"):
        # No sum of squares of normal variables has under 1 degree of freedom, but for rounding.
        degrees = np.clip(2 * np.square(means / np.sqrt(variances)), 1, 1e12)
        distinct, positions = np.unique(degrees, return_inverse=True)
        per_mean = (special.chdtri(distinct, level) / distinct)[positions].reshape(degrees.shape)
        quantiles = means * per_mean
        shares = quantiles[:-1] / quantiles[-1]
    return np.asarray(np.where(means[:-1] > _LEAST_SHARE * means[-1], shares, 1.0))
