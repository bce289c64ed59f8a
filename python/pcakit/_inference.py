"""The numbers in a regression's summary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from . import _core
from ._input.batch import read_batch
from ._input.labels import listing
from ._lengths import lengths, squared_lengths
from ._options import choice, run_for
from ._summary import Summary
from ._types import Array, Data

if TYPE_CHECKING:
    from ._regressor import Regressor

# The power of 1 - leverage that divides each squared residual.
_LEVERAGE_POWERS = {"nonrobust": None, "HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}


def residual_scale(model: _core.LinearModel, target: int) -> tuple[float, int]:
    """The estimate of σ, and its degrees of freedom."""
    degrees = model.count - model.design.rank - model.has_intercept
    usable = degrees > 0 and model.target_norms[target] > 0
    return (model.residual_norms[target] / np.sqrt(degrees) if usable else np.nan), degrees


def summarise(
    estimator: Regressor[Any], target: int, X: Data, y: Data, weights: Data, cov_type: str
) -> Summary:
    model, layout = estimator._linear, estimator._fitted.layout
    design, p = model.design, layout.columns.width
    power = choice("cov_type", cov_type, _LEVERAGE_POWERS)
    sigma, df_resid = residual_scale(model, target)

    # The estimates are G·z, where z has covariance spread·spreadᵀ: σ²·I unless it is robust.
    inverse = design.inverse_root
    root = np.zeros((1 + p, 1 + inverse.shape[1]))
    root[0] = model.has_intercept / np.sqrt(model.weight), *(-model.centre @ inverse)
    root[1:, 1:] = inverse
    spread, tests, pinned = None, {}, 0
    if X is not None:
        residuals, levers = _training_residuals(estimator, target, X, y, weights, power is not None)
        tests = residual_tests(residuals)
        if levers is not None and power is not None and np.isfinite(sigma):
            slack = 1 - squared_lengths(levers)
            # The residual of a row of leverage 1 is zero, and what was computed is rounding.
            exact = slack < 1e-10
            residuals[exact], slack[exact], pinned = 0, 1, int(exact.sum())
            levers *= (residuals / slack ** (power / 2))[:, None]
            meat = _core.Moments(levers, None, run_for(estimator.n_jobs))
            spread = np.vstack([meat.root, np.sqrt(meat.weight) * meat.mean]).T
            spread *= np.sqrt(model.count / df_resid) if cov_type == "HC1" else 1
    elif power is not None:
        raise ValueError(f"cov_type={cov_type!r} needs the data: pass X and y to summary")

    covariance_root = root * sigma if spread is None else root @ spread
    if dependent := design.dependent:
        covariance_root[[1 + j for j in dependent]] = np.nan
    if design.ties_intercept:
        covariance_root[0] = np.nan
    params = np.concatenate([model.intercept[[target]], model.coefficients[target]])
    labels = layout.columns.labels or [f"x{j + 1}" for j in range(p)]
    kept = slice(0 if model.has_intercept else 1, None)

    total, has_constant = _baseline(estimator, target)
    df_model = design.rank + model.has_intercept - has_constant
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (model.residual_norms[target] / total) ** 2 if total > 0 else np.nan
        fvalue = (
            (1 - unexplained) / unexplained * df_resid / df_model
            if df_model and df_resid
            else np.nan
        )
    if spread is not None and df_model:
        fvalue = _wald(estimator, target, spread) / df_model

    assert layout.targets is not None
    return Summary(
        title=type(estimator).__name__,
        target=layout.targets.labels[target] if layout.targets.labels else "y",
        params=pd.Series(
            params[kept], index=pd.Index(["const", *labels][kept], tupleize_cols=False), copy=False
        ),
        covariance_root=covariance_root[kept],
        cov_type=cov_type,
        nobs=model.count,
        df_model=df_model,
        df_resid=df_resid,
        residual_norm=model.residual_norms[target],
        log_weight=model.log_weight,
        rsquared=1 - unexplained,
        fvalue=fvalue,
        scaled_inverse_root=None if dependent else inverse * design.norms[:, None],
        notes=_notes(model, total, df_resid, has_constant, labels, pinned),
        **tests,
    )


def _training_residuals(
    estimator: Regressor[Any], target: int, X: Data, y: Data, weights: Data, with_levers: bool
) -> tuple[Array, Array | None]:
    """The weighted residuals of the rows that were used and, if asked for, their levers."""
    model = estimator._linear
    batch, every_target = estimator._residuals(estimator._conform(read_batch(X, y, weights, True)))
    roots = np.ones(batch.x.rows) if batch.weights is None else np.sqrt(batch.weights)
    used = (roots > 0) & ~np.isnan(every_target).any(axis=1)
    residuals = (every_target[:, target] * roots)[used]
    gap = abs(lengths(residuals) - model.residual_norms[target])
    rounding = 1e-14 * (np.abs(model.coefficients[target]) @ model.design.norms)
    if len(residuals) != model.count or gap > 1e-4 * model.target_norms[target] + rounding + 1e-300:
        raise ValueError(
            f"summary needs the X, y and sample_weight of the fit, but these {len(residuals)} rows "
            f"do not leave the residuals that its {model.count} rows did"
        )
    if not with_levers:
        return residuals, None
    levers = estimator._levers(batch.x)
    if batch.weights is not None:
        levers *= roots[:, None]
    return residuals, levers if used.all() else levers[used]


def _constant_direction(estimator: Regressor[Any]) -> Array | None:
    """Without an intercept: the z that fits a column of ones, if the columns can."""
    model, tally = estimator._linear, estimator._fitted.tally
    if model.has_intercept or tally is None:
        return None
    direction = (
        np.sqrt(model.weight)
        * tally.moments().mean[: len(model.centre)]
        @ model.design.inverse_root
    )
    return direction if abs(1 - direction @ direction) < 1e-13 else None


def _baseline(estimator: Regressor[Any], target: int) -> tuple[float, bool]:
    """The residual norm that R² compares with, and whether that is about a constant."""
    model, tally = estimator._linear, estimator._fitted.tally
    if tally is None or _constant_direction(estimator) is None:
        return model.target_norms[target], model.has_intercept
    return float(lengths(tally.moments().root[:, len(model.centre) + target])), True


def _wald(estimator: Regressor[Any], target: int, spread: Array) -> float:
    """The χ² statistic for a model that is no more than its constant."""
    model = estimator._linear
    if model.design.inverse_root.shape[1] < model.design.rank:
        return np.nan
    units = model.design.norms[:, None]
    z = np.linalg.lstsq(
        model.design.inverse_root * units, model.coefficients[target] * units[:, 0], rcond=0
    )[0]
    spread = spread[1:]
    if (constant := _constant_direction(estimator)) is not None:
        others = np.linalg.svd(constant[None])[2][1:]
        z, spread = others @ z, others @ spread
    standard = np.linalg.lstsq(spread, z, rcond=None)[0]
    # An effect along a direction with no variance is certain.
    rounding = 1e-8 * lengths(z) + 1e-12 * lengths(spread.ravel()) * lengths(standard)
    return np.inf if lengths(z - spread @ standard) > rounding else float(standard @ standard)


def _notes(
    model: _core.LinearModel,
    total: float,
    df_resid: int,
    has_constant: bool,
    labels: Sequence[Any],
    pinned: int,
) -> list[str]:
    notes = []
    if total == 0:
        notes.append("y is constant, so there is nothing to explain or test.")
    if df_resid <= 0:
        notes.append("There are no residual degrees of freedom, so the noise cannot be estimated.")
    if model.design.dependent:
        names = listing(labels[j] for j in model.design.dependent)
        notes.append(
            f"Columns {names} are linearly dependent, so their coefficients cannot be tested."
        )
    if not has_constant:
        notes.append("There is no constant, so R-squared and F compare with predicting 0.")
    if pinned:
        notes.append(
            f"Robust standard errors leave out the noise of rows with leverage 1: here {pinned}."
        )
    if model.report.rows_dropped:
        notes.append(f"{model.report.rows_dropped} rows with missing values were left out.")
    return notes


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
