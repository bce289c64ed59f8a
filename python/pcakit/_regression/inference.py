"""The numbers in a regression's summary."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base import Array, Run, choice, pd
from .._input import Batch, Schema, listing
from .least_squares import has_inverse, residual_scale, scaled_inverse_root
from .noise import LEVERAGE_POWERS, Noise, estimates_root, robust_noise
from .residuals import FittedRows, residual_tests, within_rounding
from .summary import Summary

#: The robust F of k terms needs k^1.5 to be under this share of the rows. At three times as much,
#: even HC3 rejects a fifth of true hypotheses at the 5% level.
_ROBUST_F_ROWS = 0.5
FEW_ROWS_NOTE = "A robust error that rests on only a few rows leaves its term, and F, untested."


class SummaryRequest(NamedTuple):
    """The arguments of `summary`, and what it needs from the estimator."""

    title: str
    schema: Schema
    target: int
    batch: Batch | None
    cov_type: str
    run: Run


def summarise(
    model: _core.LinearModel, request: SummaryRequest, undetermined: Array
) -> tuple[Summary, Noise]:
    """The summary, and the noise behind its errors. `undetermined` has the intercept first."""
    title, schema, target, batch, cov_type, run = request
    design, p = model.design, schema.columns.width
    power = choice("cov_type", cov_type, LEVERAGE_POWERS)
    if batch is None and power is not None:
        raise ValueError(f"cov_type={cov_type!r} needs the data: pass X and y to summary")
    sigma, df_resid = residual_scale(model, target)
    rows = None if batch is None else FittedRows(model, target, batch, run)

    has_constant = len(model.constant_norms) > 0
    total = (model.constant_norms if has_constant else model.target_norms)[target]
    df_model = design.rank + model.has_intercept - has_constant
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (model.residual_norms[target] / total) ** 2 if total > 0 else np.nan
        fvalue = (1 - unexplained) / unexplained * (df_resid or np.nan) / (df_model or np.nan)

    noise = Noise(sigma if total > 0 and has_inverse(design) else np.nan)
    if rows is not None and power is not None:
        fvalue = np.nan
        if np.isfinite(noise.sigma):
            noise, wald = robust_noise(rows, cov_type, has_constant)
            fvalue = wald / df_model if df_model else np.nan

    root = estimates_root(model)
    covariance_root = noise.covariance_root(root)
    covariance_root[undetermined] = np.nan
    params = np.concatenate([model.intercept[[target]], model.coefficients[target]])
    labels = schema.columns.labels or [f"x{j + 1}" for j in range(p)]
    dependent = [labels[j] for j in np.flatnonzero(undetermined[1:]).tolist()]
    kept = slice(0 if model.has_intercept else 1, None)
    untested = within_rounding(model, target, params, root)[kept]

    notes = _notes(model, total, df_resid, df_model, dependent)
    if untested.any():
        notes.append(
            "The fit is exact up to rounding, so estimates that are only rounding have no test."
        )
    few = (noise.on_few_rows(root) & ~np.isnan(covariance_root[:, 0]))[kept]
    if few.any():
        notes.append(FEW_ROWS_NOTE)
    if len(noise.pinned_labels):
        notes.append(
            f"Rows with leverage 1 ({listing(noise.pinned_labels)}) are fitted exactly whatever "
            "their noise, so there is no robust F, nor a robust error for estimates they move."
        )
    crowded = noise.z_root is not None and df_model**1.5 > _ROBUST_F_ROWS * model.count
    if crowded:
        notes.append("With so few rows for each column, the robust F has no p-value that holds.")
    tests = {} if rows is None else residual_tests(rows, notes)

    assert schema.targets is not None
    summary = Summary(
        title=title,
        target=schema.targets.labels[target] if schema.targets.labels else "y",
        params=pd.Series(
            params[kept], index=pd.Index(["const", *labels][kept], tupleize_cols=False), copy=False
        ),
        covariance_root=covariance_root[kept],
        untested=untested | few,
        f_untested=crowded or bool(few[int(model.has_intercept) :].any()),
        cov_type=cov_type,
        nobs=model.count,
        df_model=df_model,
        df_resid=df_resid,
        residual_norm=model.residual_norms[target],
        log_weight=model.log_weight,
        rsquared=1 - unexplained,
        fvalue=fvalue,
        scaled_inverse_root=None if dependent else scaled_inverse_root(design),
        notes=notes,
        **tests,
    )
    return summary, noise


def _notes(
    model: _core.LinearModel, total: float, df_resid: int, df_model: int, dependent: list[Hashable]
) -> list[str]:
    notes = []
    if total == 0:
        notes.append("y is constant, so there is nothing to explain or test.")
    if df_resid <= 0:
        notes.append("There are no residual degrees of freedom, so the noise cannot be estimated.")
    elif not has_inverse(model.design):
        notes.append("The fit is too wide to keep what standard errors and intervals need.")
    if df_model == 0:
        notes.append("The model is no more than a constant, so there is no F test.")
    if dependent:
        notes.append(
            f"Columns {listing(dependent)} are linearly dependent, so their coefficients cannot "
            "be tested."
        )
    if len(model.constant_norms) == 0:
        notes.append("There is no constant, so R-squared and F compare with predicting 0.")
    if model.report.rows_dropped:
        notes.append(f"{model.report.rows_dropped} rows with missing values were left out.")
    return notes
