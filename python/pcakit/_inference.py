"""The numbers in a regression's summary."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from . import _core
from ._input.batch import Batch, read_batch
from ._input.labels import listing
from ._lengths import lengths, squared_lengths
from ._options import choice, run_for
from ._regressor import Regressor, centring
from ._summary import Summary
from ._types import Array, Data

# The power of 1 - leverage that divides each squared residual.
_LEVERAGE_POWERS = {"nonrobust": None, "HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
#: The robust F of k terms needs k^1.5 to be under this share of the rows. At three times as much,
#: even HC3 rejects a fifth of true hypotheses at the 5% level.
_ROBUST_F_ROWS = 0.5
_EPSILON = float(np.finfo(float).eps)


def residual_scale(model: _core.LinearModel, target: int) -> tuple[float, int]:
    """The estimate of σ, and its degrees of freedom."""
    degrees = model.count - model.design.rank - model.has_intercept
    usable = degrees > 0 and model.target_norms[target] > 0
    return (model.residual_norms[target] / np.sqrt(degrees) if usable else np.nan), degrees


def summarise(
    estimator: Regressor[Any], target: int, X: Data, y: Data, weights: Data, cov_type: str
) -> Summary:
    design = estimator._linear.design
    undetermined = np.zeros(1 + len(design.norms), dtype=bool)
    undetermined[0], undetermined[1:][design.dependent] = design.ties_intercept, True
    return infer(estimator, target, X, y, weights, cov_type, undetermined)[0]


def infer(
    estimator: Regressor[Any],
    target: int,
    X: Data,
    y: Data,
    weights: Data,
    cov_type: str,
    undetermined: Array,
) -> tuple[Summary, Noise]:
    """The summary, and the noise behind its errors. `undetermined` has the intercept first."""
    model, layout = estimator._linear, estimator._fitted.layout
    design, p = model.design, layout.columns.width
    power = choice("cov_type", cov_type, _LEVERAGE_POWERS)
    if X is None and power is not None:
        raise ValueError(f"cov_type={cov_type!r} needs the data: pass X and y to summary")
    sigma, df_resid = residual_scale(model, target)
    rows = None if X is None else _Rows.of(estimator, target, read_batch(X, y, weights, True))

    constant_norms = model.constant_norms
    has_constant = len(constant_norms) > 0
    total = (constant_norms if has_constant else model.target_norms)[target]
    df_model = design.rank + model.has_intercept - has_constant
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (model.residual_norms[target] / total) ** 2 if total > 0 else np.nan
        fvalue = (
            (1 - unexplained) / unexplained * df_resid / df_model
            if df_model and df_resid
            else np.nan
        )

    inverse = design.inverse_root
    noise = Noise(sigma if total > 0 and _has_inverse(model) else np.nan)
    if rows is not None and power is not None:
        fvalue = np.nan
        if np.isfinite(noise.sigma):
            noise, wald = _robust(estimator, target, rows, cov_type, has_constant)
            fvalue = wald / df_model if df_model else np.nan

    root = estimates_root(model)
    covariance_root = noise.covariance_root(root)
    covariance_root[undetermined] = np.nan
    params = np.concatenate([model.intercept[[target]], model.coefficients[target]])
    labels = layout.columns.labels or [f"x{j + 1}" for j in range(p)]
    dependent = [labels[j] for j in np.flatnonzero(undetermined[1:]).tolist()]
    kept = slice(0 if model.has_intercept else 1, None)
    untested = within_rounding(model, target, params, root)[kept]

    notes = _notes(model, total, df_resid, df_model, has_constant, dependent)
    if untested.any():
        notes.append(
            "The fit is exact up to rounding, so estimates that are only rounding have no test."
        )
    if len(noise.pinned_labels):
        notes.append(
            f"Rows with leverage 1 ({listing(noise.pinned_labels)}) are fitted exactly whatever "
            "their noise, so there is no robust F, nor a robust error for estimates they move."
        )
    crowded = noise.spread is not None and df_model**1.5 > _ROBUST_F_ROWS * model.count
    if crowded:
        notes.append("With so few rows for each column, the robust F has no p-value that holds.")
    tests = {} if rows is None else _tests_of(estimator, target, rows, notes)

    assert layout.targets is not None
    summary = Summary(
        title=type(estimator).__name__,
        target=layout.targets.labels[target] if layout.targets.labels else "y",
        params=pd.Series(
            params[kept], index=pd.Index(["const", *labels][kept], tupleize_cols=False), copy=False
        ),
        covariance_root=covariance_root[kept],
        untested=untested,
        f_untested=crowded,
        cov_type=cov_type,
        nobs=model.count,
        df_model=df_model,
        df_resid=df_resid,
        residual_norm=model.residual_norms[target],
        log_weight=model.log_weight,
        rsquared=1 - unexplained,
        fvalue=fvalue,
        scaled_inverse_root=None if dependent else inverse * design.norms[:, None],
        notes=notes,
        **tests,
    )
    return summary, noise


def estimates_root(model: _core.LinearModel) -> Array:
    """G, where the intercept and the coefficients vary as G·z, for z = leversᵀ·√w·y."""
    inverse = model.design.inverse_root
    root = np.zeros((1 + len(inverse), 1 + inverse.shape[1]))
    root[0] = model.has_intercept / np.sqrt(model.weight), *(-model.centre @ inverse)
    root[1:, 1:] = inverse
    return root


@dataclasses.dataclass(frozen=True)
class Noise:
    """The covariance of z: σ²·I, or spread·spreadᵀ if it is robust."""

    sigma: float
    spread: Array | None = None
    pinned: Array | None = None  # the levers of the rows with leverage 1
    pinned_labels: Sequence[Hashable] = ()
    rounding: float = 0.0  # of a leverage

    def covariance_root(self, root: Array) -> Array:
        """Of the estimates root·z. It is NaN for those that a row of leverage 1 moves."""
        if self.spread is None or self.pinned is None:
            return root * self.sigma
        result = root @ self.spread
        result[lengths(root @ self.pinned.T) > np.sqrt(self.rounding) * lengths(root)] = np.nan
        return result


def _has_inverse(model: _core.LinearModel) -> bool:
    return bool(model.design.inverse_root.shape[1] == model.design.rank)


def _residual_rounding(model: _core.LinearModel, target: int) -> float:
    """The residual norm that rounding alone could leave."""
    terms = np.abs(model.coefficients[target]) @ model.design.norms
    return float(4 * _EPSILON * (terms + model.target_norms[target]))


def within_rounding(model: _core.LinearModel, target: int, estimates: Array, root: Array) -> Array:
    """Which of the estimates root·z of an exact fit would be one rounding error over another."""
    rounding = _residual_rounding(model, target)
    exact = residual_scale(model, target)[0] >= 0 and model.residual_norms[target] <= rounding
    return np.asarray(exact & (np.abs(estimates) <= rounding * lengths(root)))


class _Rows(NamedTuple):
    """The data of the fit."""

    batch: Batch
    used: Array  # the positions of the rows that counted
    roots: Array  # of their weights
    residuals: Array  # theirs, times the roots

    @classmethod
    def of(cls, estimator: Regressor[Any], target: int, given: Batch) -> _Rows:
        model, given = estimator._linear, estimator._conform(given)
        batch, every_target = estimator._residuals(given)
        roots = np.ones(batch.x.rows) if batch.weights is None else np.sqrt(batch.weights)
        used = np.flatnonzero((roots > 0) & ~np.isnan(every_target).any(axis=1))
        roots = roots[used]
        residuals = every_target[used, target] * roots
        gap = abs(lengths(residuals) - model.residual_norms[target])
        rounding = 1e-14 * (np.abs(model.coefficients[target]) @ model.design.norms)
        if len(used) != model.count or gap > 1e-4 * model.target_norms[target] + rounding + 1e-300:
            raise ValueError(
                f"summary needs the X, y and sample_weight of the fit, but these {len(used)} rows "
                f"do not leave the residuals that its {model.count} rows did"
            )
        return cls(batch, used, roots, residuals)

    def levers(self, estimator: Regressor[Any]) -> Array:
        """Weighted, so that their columns are orthonormal."""
        levers = estimator._levers(self.batch.x)
        levers = levers if len(self.used) == len(levers) else levers[self.used]
        if self.batch.weights is not None:
            levers *= self.roots[:, None]
        return levers

    def leverages(self, estimator: Regressor[Any], most: int) -> Array:
        """Of the rows that counted, or of `most` that are drawn from them."""
        chosen = np.arange(len(self.used))
        if len(chosen) > most:
            chosen = np.sort(np.random.default_rng(0).choice(chosen, most, replace=False))
        table = self.batch.x.by_rows().take_rows(self.used[chosen])
        return np.asarray(squared_lengths(estimator._levers(table)) * self.roots[chosen] ** 2)

    def labels(self, chosen: Array) -> list[Hashable]:
        """The index labels, or else the positions, of some of the rows that counted."""
        positions, index = self.used[chosen], self.batch.x.index
        return list((positions if index is None else index[positions]).tolist())


def _robust(
    estimator: Regressor[Any], target: int, rows: _Rows, cov_type: str, has_constant: bool
) -> tuple[Noise, float]:
    """The sandwich, and the χ² statistic for a model that is no more than its constant."""
    model, levers = estimator._linear, rows.levers(estimator)
    run, design = run_for(estimator.n_jobs), model.design
    sigma, df_resid = residual_scale(model, target)

    assert rows.batch.y is not None
    centre = centring(model.centre_value, model.centre_value_low)
    observed = centre.apply(rows.batch.y.data, run._replace(drop=True), True)[rows.used, target]
    if has_constant:  # the test ignores the mean, which would only cost digits
        observed -= np.average(observed, weights=rows.roots**2)
    z, constant = (rows.roots * observed) @ levers, rows.roots @ levers

    # The residual of a row of leverage 1 is zero, and what was computed is rounding.
    condition = lengths((design.inverse_root * design.norms[:, None]).ravel())
    rounding = float(np.clip(10 * _EPSILON * condition, 1e-10, 1e-4))
    slack = 1 - squared_lengths(levers)
    exact = slack < rounding
    pinned, slack[exact] = levers[exact], 1
    power = _LEVERAGE_POWERS[cov_type] or 0
    levers *= (np.where(exact, 0, rows.residuals) / slack ** (power / 2))[:, None]
    meat = _core.Moments(levers, None, run)
    spread = np.vstack([meat.root, np.sqrt(meat.weight) * meat.mean]).T
    spread *= np.sqrt(model.count / df_resid) if cov_type == "HC1" else 1

    noise = Noise(sigma, spread, pinned, rows.labels(exact), rounding)
    if len(pinned):
        return noise, np.nan
    # The first lever is the intercept's, and is 0 without one.
    z, spread = z[1:], spread[1:]
    if has_constant and not model.has_intercept:
        others = np.linalg.svd(constant[None, 1:])[2][1:]
        z, spread = others @ z, others @ spread
    return noise, _wald(z, spread)


def _wald(z: Array, spread: Array) -> float:
    """zᵀ·(spread·spreadᵀ)⁺·z."""
    standard = np.linalg.lstsq(spread, z, rcond=None)[0]
    # An effect along a direction with no variance is certain.
    rounding = 1e-8 * lengths(z) + 1e-12 * lengths(spread.ravel()) * lengths(standard)
    return np.inf if lengths(z - spread @ standard) > rounding else float(standard @ standard)


def _notes(
    model: _core.LinearModel,
    total: float,
    df_resid: int,
    df_model: int,
    has_constant: bool,
    dependent: Sequence[Hashable],
) -> list[str]:
    notes = []
    if total == 0:
        notes.append("y is constant, so there is nothing to explain or test.")
    if df_resid <= 0:
        notes.append("There are no residual degrees of freedom, so the noise cannot be estimated.")
    elif not _has_inverse(model):
        notes.append("The fit is too wide to keep what standard errors and intervals need.")
    if df_model == 0:
        notes.append("The model is no more than a constant, so there is no F test.")
    if dependent:
        notes.append(
            f"Columns {listing(dependent)} are linearly dependent, so their coefficients cannot "
            "be tested."
        )
    if not has_constant:
        notes.append("There is no constant, so R-squared and F compare with predicting 0.")
    if model.report.rows_dropped:
        notes.append(f"{model.report.rows_dropped} rows with missing values were left out.")
    return notes


def _tests_of(
    estimator: Regressor[Any], target: int, rows: _Rows, notes: list[str]
) -> dict[str, Any]:
    """The tests on the residuals. Adds to `notes` why any has no p-value."""
    model, tests = estimator._linear, residual_tests(rows.residuals)
    if not tests:
        return tests
    if model.count < 8:
        reason = "There are fewer than 8 rows"
    elif model.residual_norms[target] <= _residual_rounding(model, target):
        reason = "The residuals are only rounding"
    elif _uneven(estimator, rows):
        reason = "High leverage gives the residuals unequal variances"
    else:
        return tests
    notes.append(f"{reason}, so the tests of normality have no p-values.")
    return {**tests, "jarque_bera_pvalue": np.nan, "omnibus_pvalue": np.nan}


def _uneven(estimator: Regressor[Any], rows: _Rows) -> bool:
    """Whether leverage alone would add half a standard error to the residuals' kurtosis.

    Residuals of normal noise have variances σ²·(1 − h), which add 3·var(h) / (1 − mean(h))².
    """
    model = estimator._linear
    n, fitted = model.count, model.design.rank + model.has_intercept
    allowed = 0.5 * np.sqrt(24 / n) / 3 * (1 - fitted / n) ** 2
    # The variance is greatest when every leverage is 0 or 1.
    if fitted / n * (1 - fitted / n) < allowed:
        return False
    if fitted >= n or not _has_inverse(model):
        return True
    return bool(rows.leverages(estimator, max(2**23 // fitted, 1000)).var() > allowed)


def residual_tests(residuals: Array) -> dict[str, Any]:
    """Durbin-Watson, Jarque-Bera, and D'Agostino and Pearson's omnibus test."""
    n, size = len(residuals), np.abs(residuals).max()
    if size == 0 or np.ptp(residuals) == 0:
        return {}
    residuals = residuals / size
    centred = residuals - residuals.mean()
    squares = centred * centred
    variance = squares.mean()
    skew, kurtosis = (
        (squares * centred).mean() / variance**1.5,
        (squares * squares).mean() / variance**2,
    )
    jarque_bera = n / 6 * (skew**2 + (kurtosis - 3) ** 2 / 4)
    omnibus = np.nan
    if n >= 8:  # the least that the test of skewness allows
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
