"""How well a regression fits its rows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._base import Array, Data, flag, special
from .._regression import CrossValidated, lengths
from . import _canvas as canvas
from . import _models as models
from ._cloud import Labels, colouring_of, make_cloud, name_rows
from ._sheet import Axes, Sheet, literal
from ._style import BLACK, GREY, RED, figures, wording, wrapped

#: The trend is a line through the nearest share of the rows, at each of this many places.
_SPAN, _TREND_POINTS = 2 / 3, 40
#: The trend is fitted to this many rows at most, evenly spread over the fitted values.
_MOST_SMOOTHED = 20_000


def diagnostics(
    model: models.Regression,
    X: Data,
    y: Data = None,
    *,
    sample_weight: Data = None,
    target: Hashable = None,
    labels: Labels = 3,
    max_points: int | None = 20_000,
    ax: Any = None,
) -> Array:
    """Four views of the residuals, from the model's `influence`. It returns a 2 × 2 array of axes.

    They are the residuals against the fitted values, where a trend is a missed curve; their normal
    quantiles; their size, where a trend is an unequal variance; and their leverage, with contours
    of Cook's distance. With weights, the first has each residual times the root of its weight.

    Parameters
    ----------
    model : fitted LinearRegression, PCR, PCRCV, PLS or PLSCV
    X, y, sample_weight
        The data of the fit.
    labels : int, bool, list or str
        As for `scores`. A count takes the largest residuals, or the largest Cook's distances.
    ax : optional
        One Axes to divide, or four.
    """
    models.require_regression(model)
    batch, linear = models.batch_of(model, X, y, sample_weight), model._linear
    frame = model.influence(X, y, sample_weight=sample_weight, target=target)
    fitted, residuals, leverages, studentized, cooks = frame.to_numpy(float).T
    if not (known := np.isfinite(studentized)).any():
        raise ValueError("the fit is exact, or has too few rows to spare, so it has no diagnostics")
    weighted = batch.weights is not None
    residuals = residuals * np.sqrt(batch.weights if batch.weights is not None else 1)
    quantiles = np.full(len(known), np.nan)
    order = np.flatnonzero(known)[np.argsort(studentized[known])]
    quantiles[order] = special.ndtri((np.arange(len(order)) + 0.5) / len(order))
    sizes = np.abs(studentized)
    by_size, by_cooks = (name_rows(labels, X, batch.x, ranks) for ranks in (sizes, cooks))
    views = [
        ("Fitted value", fitted, "Weighted residual" if weighted else "Residual", residuals),
        ("Normal quantile", quantiles, "Studentized residual", studentized),
        ("Fitted value", fitted, "√|studentized residual|", np.sqrt(sizes)),
        ("Leverage", leverages, "Studentized residual", studentized),
    ]
    clouds = [
        make_cloud(np.column_stack([across, up]), max_points, None, named)
        for (_, across, _, up), named in zip(views, [*[by_size] * 3, by_cooks], strict=True)
    ]

    sheet = Sheet.of_panels(ax, [1, 1], (8.4, 6.6), columns=2)
    for panel, cloud, (across, _, up, _) in zip(sheet.panels, clouds, views, strict=True):
        canvas.draw_cloud(sheet, cloud, panel)
        canvas.add_row_names(panel, cloud)
        panel.set(xlabel=across, ylabel=up)
    first, normal, spread, influence = sheet.panels
    for panel, cloud in ((first, clouds[0]), (spread, clouds[2])):
        panel.plot(*_trend(*cloud.points[cloud.complete].T), color=RED, lw=1.3)
    for panel in (first, influence):
        panel.axhline(0, color=GREY, lw=0.8, zorder=0)
    normal.axline((0, 0), slope=1, color=GREY, lw=0.8, zorder=0)
    terms = linear.design.rank + linear.has_intercept
    _draw_cook_contours(sheet, influence, cooks[known], terms, linear.count - terms)
    sheet.finish()
    return np.array(sheet.panels).reshape(2, 2)


def _trend(x: Array, y: Array) -> tuple[Array, Array]:
    """Cleveland's local lines, with tricube weights."""
    order = np.argsort(x)[:: -(-len(x) // _MOST_SMOOTHED)]
    x, y = x[order], y[order]
    places = np.unique(np.quantile(x, np.linspace(0, 1, _TREND_POINTS), method="nearest"))
    offsets = x - places[:, None]
    reach = 1.001 * np.quantile(np.abs(offsets), _SPAN, axis=1, keepdims=True)
    offsets /= np.where(reach > 0, reach, 1e-9 * np.ptp(x) or 1)
    weights = (1 - np.minimum(np.abs(offsets), 1) ** 3) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    middles = (weights * offsets).sum(axis=1)
    offsets -= middles[:, None]
    slopes = (weights * offsets) @ y / ((weights * offsets**2).sum(axis=1) + 1e-6)
    return places, weights @ y - slopes * middles


def _draw_cook_contours(sheet: Sheet, ax: Axes, cooks: Array, terms: int, degrees: int) -> None:
    """The customary 0.5 and 1, or a round level that the furthest rows pass if none is near."""
    most = cooks.max()
    levels = [0.5, 1.0]
    if 0 < most < 0.4:
        rounds = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(most / 1.5))
        levels = [rounds[rounds <= most / 1.5 * (1 + 1e-9)].max()]
    ax.set(xlim=(0, ax.get_xlim()[1]), ylim=ax.get_ylim())
    leverages = np.linspace(0, min(ax.get_xlim()[1], 1), 201)[1:]
    for level, dashes in zip(levels, ("--", ":"), strict=False):
        # D = r²·h / (terms·(1 − h)), where r is studentized with the row's own residual in σ.
        squares = level * terms * (1 - leverages) / leverages
        curve = np.sqrt(
            squares * (degrees - 1) / np.where(squares < degrees, degrees - squares, np.nan)
        )
        both = np.r_[leverages, np.nan, leverages], np.r_[curve, np.nan, -curve]
        (line,) = ax.plot(*both, color=BLACK, ls=dashes, lw=1)
        sheet.entries.append((line, f"Cook's D = {level:g}"))


def predictions(
    model: models.Regression,
    X: Data,
    y: Data = None,
    *,
    color: Data = None,
    held_out: bool | None = None,
    sample_weight: Data = None,
    groups: Data = None,
    target: Hashable = None,
    labels: Labels = 0,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Predicted against measured values on equal axes, with the error and R² of what is drawn.

    Parameters
    ----------
    model : fitted LinearRegression, PCR, PCRCV, PLS or PLSCV
    X, y, sample_weight, groups
        As for `fit`. They may be new rows.
    held_out : bool, optional
        Draw `cv_predictions`. By default that is done for the rows that a PCRCV or PLSCV was
        fitted on.
    color, labels, max_points
        As for `scores`. A count of labels takes the largest errors.
    """
    models.require_regression(model)
    batch, j = models.batch_of(model, X, y, sample_weight), models.target_position(model, target)
    assert batch.y is not None
    used, run = batch.usable_rows(model._run()), model._run()
    measured = np.where(used, batch.y.to_doubles()[:, j], np.nan)
    predicted = batch.x.apply(model._predictor, run, weights=batch.weights)[:, j]
    roots = np.sqrt(np.ones(len(used)) if batch.weights is None else batch.weights)[used]
    if held_out is None:
        norm = float(lengths(roots * (predicted - measured)[used]))
        held_out = isinstance(model, CrossValidated) and _is_the_fit(model, j, used, norm)
    if flag("held_out", held_out):
        if not isinstance(model, CrossValidated):
            raise TypeError(f"held_out needs a PCRCV or PLSCV, not a {type(model).__name__}")
        found = model.cv_predictions(X, y, sample_weight, groups)
        predicted = found.reshape(len(used), -1)[:, j].astype(float)
    points, errors = np.column_stack([measured, predicted]), predicted - measured
    named = name_rows(labels, X, batch.x, np.abs(errors))
    cloud = make_cloud(points, max_points, colouring_of(color, X, batch.x), named)
    name = "" if batch.y.columns.labels is None else f" {wording(batch.y.columns.labels[j])}"

    sheet = Sheet(ax, (5.4, 5.2))
    ax, ends = sheet.ax, points[cloud.complete]
    canvas.draw_cloud(sheet, cloud)
    diagonal = np.array([ends.min(), ends.max()])
    ax.plot(diagonal, diagonal, color=GREY, lw=1, zorder=0)
    up = f"Predicted{name}{', held out' * held_out}"
    ax.set(xlabel=literal(wrapped(f"Measured{name}", 50)), ylabel=literal(wrapped(up, 50)))
    canvas.equal_axes(ax)
    roots, values = roots[cloud.complete[used]], ends[:, 0]
    missed = lengths(roots * errors[cloud.complete])
    spread = lengths(roots * (values - np.average(values, weights=roots**2)))
    text = f"RMSE{'P' * held_out} {figures(float(missed / lengths(roots)))}"
    text += f", R² {1 - (missed / spread) ** 2:.3f}" if spread else ""
    sheet.entries.append((ax.plot([], [], ls="")[0], text))
    return canvas.finish_cloud(sheet, cloud)


def _is_the_fit(model: CrossValidated, target: int, used: Array, norm: float) -> bool:
    """Whether there are as many rows as in the fit, with residuals of the same length."""
    linear = model._linear
    gap = abs(norm - linear.residual_norms[target])
    return bool(used.sum() == linear.count and gap <= 1e-5 * linear.target_norms[target])
