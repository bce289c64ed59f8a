"""The numbers in a regression's summary."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple, cast

import numpy as np

from .. import _core
from .._base import Array, Data, Run, choice, pd
from .._input import Batch, Schema, listing
from .dependence import check_dependence, dependence_of
from .least_squares import has_inverse, iterated, known_rank, residual_scale, scaled_inverse_root
from .noise import ERROR_TYPES, Noise, RobustNoise, estimates_root
from .residuals import FittedRows, residual_tests, within_rounding
from .summary import Summary
from .wald import is_crowded

FEW_ROWS_NOTE = (
    "A robust error that rests on only a few rows, clusters or runs of lags leaves its term, "
    "and F, untested."
)


class SummaryRequest(NamedTuple):
    """The arguments of `summary`, and what it needs from the estimator."""

    title: str
    schema: Schema
    target: int
    batch: Batch | None
    cov_type: str
    run: Run
    groups: Data = None
    maxlags: int | None = None


def summarise(
    model: _core.LinearModel, request: SummaryRequest, undetermined: Array
) -> tuple[Summary, Noise]:
    """The summary, and the noise behind its errors. `undetermined` has the intercept first."""
    title, schema, target, batch, cov_type, run, groups, maxlags = request
    design, p = model.design, schema.columns.width
    robust = choice("cov_type", cov_type, ERROR_TYPES) is not None
    if batch is None and robust:
        raise ValueError(f"cov_type={cov_type!r} needs the data: pass X and y to summary")
    check_dependence(cov_type, groups, maxlags)
    sigma, df_resid = residual_scale(model, target)
    rows = None if batch is None else FittedRows(model, target, batch, run, robust)

    has_constant = len(model.constant_norms) > 0
    total = (model.constant_norms if has_constant else model.target_norms)[target]
    df_model = design.rank + model.has_intercept - has_constant
    if known_rank(model) is None:
        df_model = df_resid = cast(int, np.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = (model.residual_norms[target] / total) ** 2 if total > 0 else np.nan
        fvalue = (1 - unexplained) / unexplained * (df_resid or np.nan) / (df_model or np.nan)

    noise = Noise(sigma if total > 0 and has_inverse(design) else np.nan)
    lags = None
    if rows is not None and robust:
        fvalue, dependence = np.nan, dependence_of(rows, cov_type, groups, maxlags)
        lags = dependence.lags if cov_type == "HAC" else None
        if np.isfinite(noise.sigma):
            noise = RobustNoise.of(sigma, rows, cov_type, dependence)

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
    f_untested, parts = bool(few[int(model.has_intercept) :].any()), 0
    if isinstance(noise, RobustNoise):
        parts = noise.sandwich.parts
        if pinned := noise.pinned_labels:
            notes.append(
                f"Rows with leverage 1 ({listing(pinned)}) are fitted exactly whatever their "
                "noise, so there is no robust F, nor a robust error for estimates they move."
            )
        if df_model:
            fvalue = noise.wald() / df_model
        if is_crowded(df_model, parts, cov_type):
            f_untested, what = True, "clusters" if cov_type == "cluster" else "rows"
            notes.append(
                f"With so few {what} for each column, the robust F has no p-value that holds."
            )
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
        f_untested=f_untested,
        has_intercept=model.has_intercept,
        factor_of=_factor_of(schema),
        independent_parts=parts,
        maxlags=lags,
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


def _factor_of(schema: Schema) -> dict[Hashable, Hashable]:
    """For the label of each coefficient that stands for a level, that of its factor."""
    labels = schema.columns.keys()
    return {labels[j]: term for term, own in schema.terms() for j in own if labels[j] != term}


def _notes(
    model: _core.LinearModel, total: float, df_resid: int, df_model: int, dependent: list[Hashable]
) -> list[str]:
    notes = []
    if total == 0:
        notes.append("y is constant, so there is nothing to explain or test.")
    if df_resid <= 0:
        notes.append("There are no residual degrees of freedom, so the noise cannot be estimated.")
    elif not has_inverse(model.design) and not iterated(model):
        notes.append("The fit is too wide to keep what standard errors and intervals need.")
    if iterated(model):
        notes.append(
            "The fit was found by iteration, so it has no standard errors, tests or leverages. "
            "They need solver='direct', and memory for a matrix of the columns' products."
        )
    if known_rank(model) is None:
        notes.append("Nor does iterating give the rank, so the degrees of freedom are not known.")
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
