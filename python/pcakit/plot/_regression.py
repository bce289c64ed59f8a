"""A regression's coefficients, and how a PCR or PLS changes with its number of components."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from .._base import Array, Data, flag, probability
from .._input import picked
from .._regression import ComponentRegressor, CrossValidated, Summary, loadings_of
from . import _canvas as canvas
from . import _models as models
from ._sheet import Axes, Sheet, literal
from ._style import BLUE, DISTINCT_STYLES, GREY, RED, colour, dashes, figures, portion
from ._variables import MOST_BARS, Variables, arrange, choose_variables, variable_names

MOST_MARKERS = 40
MOST_PATHS = 200
#: Near as many components as rows the error can explode. Past this ratio, the axis is logarithmic.
WIDEST_LINEAR_RANGE = 30


def coefficients(
    model: models.Regression,
    *,
    alpha: float = 0.05,
    standardize: bool = False,
    summary: Summary | None = None,
    variables: Variables = "auto",
    curve: bool | None = None,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient with its confidence interval; for a spectrum, a curve within a band.

    A coefficient that has no interval is a hollow dot, and the summary's `notes` say why.

    Parameters
    ----------
    model : fitted LinearRegression, PCR, PCRCV, PLS or PLSCV
    alpha : float
        The intervals are at level 1 - alpha.
    standardize : bool
        Multiply each coefficient by its column's standard deviation, so that they compare.
    summary : optional
        This model's summary to take the intervals from, such as one with robust errors.
    variables, curve
        As for `loadings`. The most prominent have the largest standardised coefficients.
    """
    models.require_regression(model)
    columns, linear, j = (
        models.columns_of(model),
        model._linear,
        models.target_position(model, target),
    )
    values, alpha = linear.coefficients[j], probability("alpha", alpha)
    deviations, profile = _deviations_and_profile(model)
    units = deviations if flag("standardize", standardize) else 1
    low = high = np.full(len(values), np.nan)
    interval, reason = f"{100 * (1 - alpha):g}% interval", "positive=True gives none"
    if summary is not None or not getattr(model, "positive", False):
        summary = model.summary(target=target) if summary is None else summary
        start = -len(values)  # the intercept is left out
        if not isinstance(summary, Summary) or not np.array_equal(
            summary.params.iloc[start:], values
        ):
            raise ValueError("summary must be this model's own, for the same target")
        low, high = summary.conf_int(alpha).to_numpy()[start:].T * units
        interval += "" if summary.cov_type == "nonrobust" else f" ({summary.cov_type})"
        reason = "see the summary's notes"
    chosen, axis = arrange(columns, variables, np.abs(values * deviations), profile, curve)
    values, known = values * units, np.isfinite(high - low)
    title = "Coefficient × standard deviation" if standardize else "Coefficient"

    if axis is not None:
        sheet = Sheet(ax, (7, 4))
        ax, (places, values, low, high) = sheet.ax, canvas.along(axis, chosen, values, low, high)
        canvas.add_curve(ax, places, values, color=BLUE)
        if known[chosen].any():
            band = ax.fill_between(places, low, high, color=BLUE, alpha=0.25, lw=0)
            sheet.entries.append((band, interval))
        ax.axhline(0, color=GREY, lw=0.8, zorder=0)
        ax.set_ylabel(title)
        canvas.name_axis(ax, axis)
    else:
        if len(chosen) > MOST_BARS:
            chosen = chosen[models.largest(values[chosen], len(chosen))]
        names = variable_names(columns)
        sheet = canvas.sheet_of_rows(ax, [names[j] for j in chosen])
        ax, rows, size = sheet.ax, np.arange(len(chosen)), 5 if len(chosen) <= MOST_BARS else 3
        for has, face in ((known[chosen], BLUE), (~known[chosen], "white")):
            if has.any():
                ax.plot(values[chosen[has]], rows[has], "o", color=BLUE, mfc=face, ms=size)
        if (has := known[chosen]).any():
            spans = ax.hlines(
                rows[has], low[chosen[has]], high[chosen[has]], BLUE, lw=1.3, zorder=1
            )
            sheet.entries.append((spans, interval))
        ax.axvline(0, color=GREY, lw=0.8, zorder=0)
        ax.set_xlabel(literal(title))
    if lacking := int((~known[chosen]).sum()):
        which = "no intervals" if lacking == len(chosen) else f"no interval for {lacking:,}"
        sheet.notes.append(f"{which}: {reason}")
    sheet.notes.append(portion(len(chosen), columns.width, "variables"))
    return sheet.finish()


def _deviations_and_profile(model: models.Regression) -> tuple[Array, Array]:
    """Each column's standard deviation, and a number that is smooth along a spectrum."""
    if isinstance(model, ComponentRegressor):
        axes = model._model.axes
        return axes.deviation, loadings_of(axes)[0] if model.n_components_ else axes.deviation
    linear = model._linear
    divisor = linear.weight * max(linear.count - linear.has_intercept, 1) / linear.count
    return linear.design.norms / np.sqrt(divisor), linear.design.norms


def coefficient_path(
    model: ComponentRegressor,
    X: Data = None,
    y: Data = None,
    *,
    sample_weight: Data = None,
    standardize: bool = False,
    variables: Variables = 7,
    target: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Each coefficient against the number of components. With all of them it is least squares'.

    Parameters
    ----------
    model : fitted PCR, PCRCV, PLS or PLSCV
    X, y, sample_weight : optional
        The data of the fit. With it, the path of a model that kept only some components goes on
        to least squares, and the model's own size is marked.
    standardize : bool
        Multiply each coefficient by its column's standard deviation, so that they compare.
    variables
        Those to name, by default with the largest standardised coefficients. Up to 200 others
        are grey.
    """
    if not isinstance(model, ComponentRegressor):
        raise models.wrong_model(model, "PCR or PCRCV, or PLS or PLSCV")
    j, whole = model._target_position(target), model
    if X is not None:
        X = picked(X, models.columns_of(model), y, sample_weight)
        whole = model._of_size(None).fit(X, y, sample_weight)
        model._fitted.schema.joined(whole._fitted.schema, type(model).__name__)
    elif y is not None or sample_weight is not None:
        raise ValueError("y and sample_weight need X: give all of the data of the fit, or none")
    fit = models.fitted_axes(models.decomposition_of(whole))
    path, names = whole._model.path[:, j], variable_names(models.columns_of(model))
    sizes = np.maximum(path.max(axis=0), -path.min(axis=0)) * fit.deviation
    units = fit.deviation if flag("standardize", standardize) else np.ones(len(names))
    chosen = choose_variables(models.columns_of(model), variables, sizes)
    others = np.setdiff1d(models.largest(sizes, MOST_PATHS), chosen)

    sheet, k = Sheet(ax, (6, 4.8)), len(path)
    ax, numbers, entries = sheet.ax, np.arange(1, k + 1), sheet.entries
    ax.axhline(0, color=GREY, lw=0.5)
    if len(others):
        faint = ax.plot(numbers, path[:, others] * units[others], color="#cccccc", lw=0.6)
    for i, column in enumerate(chosen):
        (curve,) = ax.plot(numbers, path[:, column] * units[column], color=colour(i), ms=4)
        curve.set(linestyle=dashes(i))
        curve.set_marker(canvas.MARKERS[i % len(canvas.MARKERS)])
        curve.set_markevery(1 + k // MOST_MARKERS)
        entries.append((curve, names[column]))
    del entries[DISTINCT_STYLES:]  # beyond these, the styles repeat
    if len(others):
        entries.append((faint[0], "others"))
    if model.n_components_ < k:
        line = ax.axvline(model.n_components_, **canvas.LIMIT)
        entries.append((line, f"this model: {model.n_components_}"))
    if whole._model.undetermined is not None:  # nothing was left out
        entries.append((ax.axvline(k, color=GREY, lw=6, alpha=0.3, zorder=0), "least squares"))
    ax.set_ylabel("Coefficient × standard deviation" if standardize else "Coefficient")
    canvas.count_axis(ax, "Number of components")
    sheet.notes.append(portion(len(chosen) + len(others), len(names), "variables"))
    return sheet.finish(beside=True)


def validation(model: CrossValidated, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error against the number of components, with the chosen size marked."""
    if not isinstance(model, CrossValidated):
        raise models.wrong_model(model, "PCRCV or PLSCV")
    errors, chosen = model.rmsep_, model.n_components_
    best = int(np.argmin(errors))

    sheet = Sheet(ax)
    ax = sheet.ax
    ax.plot(errors, color=BLUE, marker="o" if len(errors) <= MOST_MARKERS else "", ms=4)
    (ring,) = ax.plot(chosen, errors[chosen], "o", ms=11, mfc="none", mec=RED, mew=2)
    floor = ax.axhline(errors[best], color=GREY, ls="--", lw=1, zorder=0)
    log = bool(errors[best] > 0 and errors.max() > WIDEST_LINEAR_RANGE * errors[best])
    ax.set_yscale("log" if log else "linear")
    ax.set_ylabel(f"Cross-validated error (RMSEP{', log scale' * log})")
    canvas.count_axis(ax, "Number of components")
    sheet.entries += [
        (ring, f"chosen: {figures(errors[chosen], 4)} with {chosen}"),
        (floor, f"lowest: {figures(errors[best], 4)} with {best}"),
    ]
    return sheet.finish()
