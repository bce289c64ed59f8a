"""The residuals of a fit's own rows, their influence, and the tests of their distribution."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, NonFiniteError, Run, pd, special
from .._input import Batch
from .least_squares import has_inverse, lengths, residual_scale

#: The test of skewness needs this many rows.
_FEWEST_FOR_TESTS = 8
#: The variance of the leverages is estimated from this many cells, and at least this many rows.
_SAMPLED_CELLS, _FEWEST_SAMPLED = 2**23, 1000


class FittedRows:
    """The rows that a model was fitted on, passed in again. Raises if they are other rows."""

    def __init__(
        self, model: _core.LinearModel, target: int, batch: Batch, run: Run, robust: bool
    ) -> None:
        """`robust` errors need the leverages too, and read the rows again."""
        batch = batch._replace(x=batch.x.by_rows()) if robust else batch
        self.model, self.target, self.x, self.run = model, target, batch.x, run
        self.found = _measured(_core.residuals, model, batch, target, robust, run)

    @property
    def counted(self) -> Array:
        """Whether each row took part in the fit."""
        return np.asarray(~np.isnan(self.found.values))

    def leverages(self, most: int) -> Array:
        """Those of the rows that counted, or of a random sample if there are more than `most`."""
        chosen, weights = np.flatnonzero(self.counted), self.found.weights
        if len(chosen) > most:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, most, replace=False))
        if len(self.found.leverages):
            return np.asarray(self.found.leverages[chosen])
        sample = self.x.by_rows().take_rows(chosen)
        unweighted = _core.leverages(self.model, sample.data, self.run)
        return np.asarray(unweighted * weights[chosen]) if len(weights) else unweighted

    def labels(self, positions: Sequence[int]) -> list[Hashable]:
        """The index labels of these rows, or else their positions."""
        return list(positions if self.x.index is None else self.x.index[positions].tolist())


def _measured[T](
    measure: Callable[..., T], model: _core.LinearModel, batch: Batch, *rest: Any
) -> T:
    assert batch.y is not None
    try:
        return measure(model, batch.x.data, batch.y.data, batch.weights, *rest)
    except NonFiniteError as error:
        raise batch.explain(error) from None


def influence_of(model: _core.LinearModel, target: int, batch: Batch, run: Run) -> pd.DataFrame:
    names = "fitted", "residual", "leverage", "studentized", "cooks"
    columns = _measured(_core.influence, model, batch, target, run)
    return pd.DataFrame(dict(zip(names, columns, strict=True)), batch.x.index, copy=False)


def within_rounding(model: _core.LinearModel, target: int, estimates: Array, root: Array) -> Array:
    """Which estimates root·z are mere rounding in an exact fit, so that their t is meaningless."""
    rounding = _core.residual_rounding(model, target)
    if residual_scale(model, target)[0] >= 0 and model.residual_norms[target] <= rounding:
        return np.asarray(np.abs(estimates) <= rounding * lengths(root))
    return np.zeros(len(estimates), dtype=bool)


def residual_tests(rows: FittedRows, notes: list[str]) -> dict[str, Any]:
    """The tests on the residuals. Adds to `notes` why any has no p-value."""
    model, target, found = rows.model, rows.target, rows.found
    n, skew, kurtosis = model.count, found.skew, found.kurtosis
    if np.isnan(skew):
        return {}
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    omnibus = _omnibus(n, skew, kurtosis) if n >= _FEWEST_FOR_TESTS else np.nan
    reason = None
    if n < _FEWEST_FOR_TESTS:
        reason = f"There are fewer than {_FEWEST_FOR_TESTS} rows"
    elif model.residual_norms[target] <= _core.residual_rounding(model, target):
        reason = "The residuals are only rounding"
    elif _uneven(rows):
        reason = "High leverage gives the residuals unequal variances"
    if reason:
        notes.append(f"{reason}, so the tests of normality have no p-values.")
    return {
        "durbin_watson": found.durbin_watson,
        "jarque_bera": jarque_bera,
        "jarque_bera_pvalue": np.nan if reason else special.chdtrc(2, jarque_bera),
        "omnibus": omnibus,
        "omnibus_pvalue": np.nan if reason else special.chdtrc(2, omnibus),
        "skew": skew,
        "kurtosis": kurtosis,
    }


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


def _omnibus(n: int, skew: float, kurtosis: float) -> float:
    """D'Agostino and Pearson's K²: the squares of the skew and kurtosis, each made normal."""
    # The skew follows Johnson's S_U curve (D'Agostino).
    standard = skew * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    peak = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w = np.sqrt(2 * (peak - 1)) - 1
    of_skew = np.arcsinh(standard * np.sqrt((w - 1) / 2)) / np.sqrt(np.log(w) / 2)
    # The kurtosis follows an inverse χ² of `a` degrees of freedom (Anscombe and Glynn).
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (kurtosis - 3 * (n - 1) / (n + 1)) / np.sqrt(variance)
    lean = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    lean *= np.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    a = 6 + 8 / lean * (2 / lean + np.sqrt(1 + 4 / lean**2))
    ratio = (1 - 2 / a) / (1 + standard * np.sqrt(2 / (a - 4)))
    of_kurtosis = (1 - 2 / (9 * a) - np.cbrt(ratio)) / np.sqrt(2 / (9 * a))
    return float(of_skew**2 + of_kurtosis**2)
