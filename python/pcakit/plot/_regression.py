"""How a PCR or PLS changes with its number of components."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from .._base import Data, flag
from .._regression import ComponentRegressor, CrossValidated
from . import _canvas as canvas
from . import _models as models
from ._canvas import Axes
from ._style import BLACK, BLUE, GREY, PALETTE, RED, colour, portion

MOST_MARKERS = 40
MOST_PATHS = 200
#: Near as many components as rows the error can explode. Past this ratio, the axis is logarithmic.
WIDEST_LINEAR_RANGE = 30


def coefficient_path(
    model: ComponentRegressor,
    X: Data = None,
    y: Data = None,
    *,
    sample_weight: Data = None,
    standardize: bool = False,
    variables: models.Variables = 7,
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
        whole = model._of_size(None).fit(X, y, sample_weight)
        model._fitted.schema.joined(whole._fitted.schema, type(model).__name__)
    elif y is not None or sample_weight is not None:
        raise ValueError("y and sample_weight need X: give all of the data of the fit, or none")
    fit = models.fitted_axes(models.decomposition_of(whole))
    path, names = whole._model.path[:, j], models.variable_names(model)
    sizes = np.maximum(path.max(axis=0), -path.min(axis=0)) * fit.deviation
    units = fit.deviation if flag("standardize", standardize) else np.ones(len(names))
    chosen = models.choose_variables(models.columns_of(model), variables, sizes)
    others = np.setdiff1d(models.largest(sizes, MOST_PATHS), chosen)

    ax, k = canvas.open_axes(ax, (7.5, 4.8)), len(path)
    numbers, entries = np.arange(1, k + 1), canvas.Entries()
    ax.axhline(0, color=GREY, lw=0.5)
    if len(others):
        faint = ax.plot(numbers, path[:, others] * units[others], color="#cccccc", lw=0.6)
    for i, column in enumerate(chosen):
        (curve,) = ax.plot(numbers, path[:, column] * units[column], color=colour(i), ms=4)
        curve.set_linestyle(("-", "--", ":")[i // len(PALETTE) % 3])
        curve.set_marker(canvas.MARKERS[i % len(canvas.MARKERS)])
        curve.set_markevery(1 + k // MOST_MARKERS)
        entries.append((curve, names[column]))
    entries = entries[: 3 * len(PALETTE)]  # beyond these, the styles repeat
    if len(others):
        entries.append((faint[0], "others"))
    if model.n_components_ < k:
        line = ax.axvline(model.n_components_, color=BLACK, ls="--", lw=1)
        entries.append((line, f"this model: {model.n_components_}"))
    if whole._model.undetermined is not None:  # nothing was left out
        entries.append((ax.axvline(k, color=GREY, lw=6, alpha=0.3, zorder=0), "least squares"))
    ax.set_ylabel("Coefficient × standard deviation" if standardize else "Coefficient")
    canvas.count_axis(ax, "Number of components")
    canvas.add_legend(ax, entries, loc=(1.02, 0))
    canvas.add_note(ax, portion(len(chosen) + len(others), len(names), "variables"))
    return ax


def validation(model: CrossValidated, *, ax: Axes | None = None) -> Axes:
    """The cross-validated error against the number of components, with the chosen size marked."""
    if not isinstance(model, CrossValidated):
        raise models.wrong_model(model, "PCRCV or PLSCV")
    errors, chosen = model.rmsep_, model.n_components_
    best = int(np.argmin(errors))

    ax = canvas.open_axes(ax)
    ax.plot(errors, color=BLUE, marker="o" if len(errors) <= MOST_MARKERS else "", ms=4)
    (ring,) = ax.plot(chosen, errors[chosen], "o", ms=11, mfc="none", mec=RED, mew=2)
    floor = ax.axhline(errors[best], color=GREY, ls="--", lw=1, zorder=0)
    if errors[best] > 0 and errors.max() > WIDEST_LINEAR_RANGE * errors[best]:
        ax.set_yscale("log")
    ax.set_ylabel("Cross-validated error (RMSEP)")
    canvas.count_axis(ax, "Number of components")
    entries = [
        (ring, f"chosen: {errors[chosen]:.4g} with {chosen}"),
        (floor, f"lowest: {errors[best]:.4g} with {best}"),
    ]
    canvas.add_legend(ax, entries)
    return ax
