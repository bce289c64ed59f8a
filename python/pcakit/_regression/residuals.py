"""The residuals of a fit's own rows, and the tests of their distribution."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Run, special
from .._input import Batch
from .least_squares import (
    basis_rows,
    has_inverse,
    lengths,
    residual_scale,
    residuals_of,
    squared_lengths,
)

EPSILON = float(np.finfo(float).eps)
#: Rows are taken for those of the fit if their residual norm matches its own to within this share
#: of the norm of y, plus this share of the terms that cancel in a prediction.
_MATCH_OF_Y, _MATCH_OF_TERMS = 1e-4, 1e-14
#: The test of skewness needs this many rows.
_FEWEST_FOR_TESTS = 8
#: The variance of the leverages is estimated from this many cells, and at least this many rows.
_SAMPLED_CELLS, _FEWEST_SAMPLED = 2**23, 1000


class FittedRows:
    """The rows that a model was fitted on, passed in again. Raises if they are other rows."""

    def __init__(self, model: _core.LinearModel, target: int, batch: Batch, run: Run) -> None:
        self.model, self.target, self.batch, self.run = model, target, batch, run
        every_target = residuals_of(model, batch, run)
        roots = np.ones(batch.x.rows) if batch.weights is None else np.sqrt(batch.weights)
        #: The positions of the rows that counted. The other arrays have an entry for each.
        self.used = np.flatnonzero((roots > 0) & ~np.isnan(every_target).any(axis=1))
        self.root_weights = roots[self.used]
        self.residuals = every_target[self.used, target] * self.root_weights
        gap = abs(lengths(self.residuals) - model.residual_norms[target])
        allowed = _MATCH_OF_Y * model.target_norms[target] + _MATCH_OF_TERMS * _terms(model, target)
        if len(self.used) != model.count or gap > allowed + 1e-300:
            raise ValueError(
                f"summary needs the X, y and sample_weight of the fit, but these {len(self.used)} "
                f"rows do not leave the residuals that its {model.count} rows did"
            )

    def basis(self) -> Array:
        """Their weighted `basis_rows`: the Q of a QR factorisation of the design."""
        basis = basis_rows(self.model, self.batch.x, self.run, self.batch.weights)
        basis = basis if len(self.used) == len(basis) else basis[self.used]
        if self.batch.weights is not None:
            basis *= self.root_weights[:, None]
        return basis

    def leverages(self, most: int) -> Array:
        """Their leverages, or those of a random sample if there are more than `most`."""
        chosen = np.arange(len(self.used))
        if len(chosen) > most:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, most, replace=False))
        table = self.batch.x.by_rows().take_rows(self.used[chosen])
        basis = basis_rows(self.model, table, self.run)
        return np.asarray(squared_lengths(basis) * self.root_weights[chosen] ** 2)

    def labels(self, chosen: Array) -> list[Hashable]:
        """The index labels, or else the positions, of some of the rows that counted."""
        positions, index = self.used[chosen], self.batch.x.index
        return list((positions if index is None else index[positions]).tolist())


def _terms(model: _core.LinearModel, target: int) -> float:
    """The sum of the norms of the terms βⱼ·xⱼ, which bounds what cancels in the predictions."""
    return float(np.abs(model.coefficients[target]) @ model.design.norms)


def _residual_rounding(model: _core.LinearModel, target: int) -> float:
    """The residual norm that rounding alone could leave."""
    return float(4 * EPSILON * (_terms(model, target) + model.target_norms[target]))


def within_rounding(model: _core.LinearModel, target: int, estimates: Array, root: Array) -> Array:
    """Which estimates root·z are mere rounding in an exact fit, so that their t is meaningless."""
    rounding = _residual_rounding(model, target)
    exact = residual_scale(model, target)[0] >= 0 and model.residual_norms[target] <= rounding
    return np.asarray(exact & (np.abs(estimates) <= rounding * lengths(root)))


def residual_tests(rows: FittedRows, notes: list[str]) -> dict[str, Any]:
    """The tests on the residuals. Adds to `notes` why any has no p-value."""
    model, target, tests = rows.model, rows.target, _statistics(rows.residuals)
    if not tests:
        return tests
    if model.count < _FEWEST_FOR_TESTS:
        reason = f"There are fewer than {_FEWEST_FOR_TESTS} rows"
    elif model.residual_norms[target] <= _residual_rounding(model, target):
        reason = "The residuals are only rounding"
    elif _uneven(rows):
        reason = "High leverage gives the residuals unequal variances"
    else:
        return tests
    notes.append(f"{reason}, so the tests of normality have no p-values.")
    return {**tests, "jarque_bera_pvalue": np.nan, "omnibus_pvalue": np.nan}


def _uneven(rows: FittedRows) -> bool:
    """Whether leverage alone would add half a standard error to the residuals' kurtosis.

    Residuals of normal noise have variances σ²·(1 − h), which add 3·var(h) / (1 − mean(h))².
    """
    model = rows.model
    n, fitted = model.count, model.design.rank + model.has_intercept
    allowed = 0.5 * np.sqrt(24 / n) / 3 * (1 - fitted / n) ** 2
    # The variance is greatest when every leverage is 0 or 1.
    if fitted / n * (1 - fitted / n) < allowed:
        return False
    if fitted >= n or not has_inverse(model.design):
        return True
    return bool(rows.leverages(max(_SAMPLED_CELLS // fitted, _FEWEST_SAMPLED)).var() > allowed)


def _statistics(residuals: Array) -> dict[str, Any]:
    """Durbin-Watson, Jarque-Bera, and D'Agostino and Pearson's omnibus test."""
    n, size = len(residuals), np.abs(residuals).max()
    if size == 0 or np.ptp(residuals) == 0:
        return {}
    residuals = residuals / size
    centred = residuals - residuals.mean()
    squares = centred * centred
    variance = squares.mean()
    skew = (squares * centred).mean() / variance**1.5
    kurtosis = (squares * squares).mean() / variance**2
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    omnibus = np.nan
    if n >= _FEWEST_FOR_TESTS:
        from scipy import stats

        omnibus = stats.normaltest(residuals).statistic
    return {
        "durbin_watson": np.square(np.diff(residuals)).sum() / np.square(residuals).sum(),
        "jarque_bera": jarque_bera,
        "jarque_bera_pvalue": special.chdtrc(2, jarque_bera),
        "omnibus": omnibus,
        "omnibus_pvalue": special.chdtrc(2, omnibus),
        "skew": skew,
        "kurtosis": kurtosis,
    }
