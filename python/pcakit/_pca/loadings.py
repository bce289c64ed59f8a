"""How variables and rows relate to the components, rotated or not."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Run
from .._input import Table
from .rotation import Basis, axis_deviations
from .scores import distances, scores_along

LOADING_KINDS = ("weight", "correlation", "cos2", "contribution")
SCORE_KINDS = ("coordinate", "cos2", "contribution")


def loadings_of(model: _core.Pca, basis: Basis, kind: str) -> Array:
    """(p, k): one kind of loading, on every component."""
    if kind == "weight":
        return basis.axes
    if kind == "contribution":
        return np.asarray(100 * basis.axes**2 / np.square(basis.axes).sum(axis=0))
    of_columns = np.where(model.deviation > 0, model.deviation / model.scale, np.nan)
    values: Array = basis.pattern / of_columns[:, None]
    if basis.correlations is not None:
        if kind == "pattern":
            return values
        values = values @ basis.correlations
    values = np.clip(values, -1, 1)
    return values**2 if kind == "cos2" else values


def loadings_on(model: _core.Pca, position: int) -> dict[str, Array]:
    """Every kind of loading, on one principal component."""
    one, ratios = [position], model.explained_variance_ratio
    basis = Basis("PC", model.components[one].T, axis_deviations(model)[one], ratios[one])
    return {kind: loadings_of(model, basis, kind)[:, 0] for kind in LOADING_KINDS}


def score_weights(model: _core.Pca, basis: Basis, whiten: bool) -> Array:
    """(k, p): what the centred, scaled rows are multiplied by to give their scores."""
    if basis.to_unit_scores is None:
        deviations = np.where(model.score_deviation > 0, model.score_deviation, np.inf)
        return model.components / deviations[:, None] if whiten else model.components
    weights: Array = basis.to_unit_scores.T @ model.components
    return weights if whiten else weights * basis.deviations[:, None]


def scores_of(model: _core.Pca, basis: Basis, kind: str, table: Table, run: Run) -> Array:
    """(n, k): one kind of score, on every component."""
    if kind == "coordinate":
        return scores_along(model, table, score_weights(model, basis, model.whiten), run)
    if kind == "contribution":
        unit_scores = scores_along(model, table, score_weights(model, basis, True), run)
        return np.asarray(100 / model.divisor * np.square(unit_scores))
    # A row's squared length is that of its principal scores, plus its residual's.
    scores = scores_along(model, table, model.components, run)
    squares = np.square(scores).sum(axis=1) + distances(model, table, run)[1]
    if basis.to_unit_scores is not None:
        scores = scores @ (model.components @ basis.axes / np.linalg.norm(basis.axes, axis=0))
    return np.asarray(np.square(scores) / np.where(squares > 0, squares, np.nan)[:, None])
