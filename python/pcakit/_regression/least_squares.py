"""What follows from a fitted `_core.LinearModel`: residuals, leverages and R²."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._base import Array, Centre, NonFiniteError, Run
from .._input import Batch, Table, warn_if_mostly_dropped

#: The error allowed in a new row, in units of ε: four roundings, as in dividing by a sum.
_ROUNDINGS = 2
#: Targets are centred by a product with the identity, so only this many at a time.
_CENTRED_TOGETHER = 48
#: With more targets than this and than columns, R² comes from the moments. For 4,000 targets on 200
#: columns, that takes a third of the time of forming the residuals, and none of their memory.
_MOST_SCORED_BY_ROWS = 32


def residual_scale(model: _core.LinearModel, target: int) -> tuple[float, int]:
    """The estimate of σ, and its degrees of freedom."""
    degrees = model.count - model.design.rank - model.has_intercept
    usable = degrees > 0 and model.target_norms[target] > 0
    return (model.residual_norms[target] / np.sqrt(degrees) if usable else np.nan), degrees


def scaled_inverse_root(design: _core.Design) -> Array:
    """H with H·Hᵀ the inverse of the correlation matrix."""
    return design.inverse_root * design.norms[:, None]


def has_inverse(design: _core.Design) -> bool:
    """False for a fit that iterated, or was too wide to keep `inverse_root`."""
    return bool(design.inverse_root.shape[1] == design.rank)


def iterated(model: _core.LinearModel) -> bool:
    return model.report.solver == "conjugate_gradients"


def known_rank(model: _core.LinearModel) -> int | None:
    """None if an iteration found dependent columns, since it cannot count their dependences."""
    design = model.design
    return None if iterated(model) and design.norms[design.dependent].any() else design.rank


def undetermined_terms(design: _core.Design) -> Array:
    """Whether dependent columns leave the intercept, and then each coefficient, undetermined."""
    undetermined = np.zeros(1 + len(design.norms), dtype=bool)
    undetermined[0], undetermined[1:][design.dependent] = design.ties_intercept, True
    return undetermined


def centres_of(model: _core.LinearModel) -> tuple[Centre, Centre]:
    """The centres of X and of y."""
    return (model.centre, model.centre_low), (model.centre_value, model.centre_value_low)


def centred_targets(batch: Batch, centre: Centre, run: Run) -> Array:
    """(n, targets). A row with a gap that may be dropped has NaN in at least that target."""
    y, (high, low) = batch.y, centre
    assert y is not None
    if len(high) <= _CENTRED_TOGETHER:
        return y.centred_product(centre, np.eye(len(high)), run, batch.weights, "y")
    centred = np.empty((y.rows, len(high)))
    for left in range(0, len(high), _CENTRED_TOGETHER):
        some = slice(left, left + _CENTRED_TOGETHER)
        part = batch._replace(y=y.take_columns(range(len(high))[some]))
        try:
            centred[:, some] = centred_targets(part, (high[some], low[some]), run)
        except NonFiniteError as error:
            raise y.explain(error, "y", -left) from None
    return centred


def residuals_of(model: _core.LinearModel, batch: Batch, run: Run) -> Array:
    """(n, targets). Both sides are centred first, so that a large mean of y costs no digits."""
    of_x, of_y = centres_of(model)
    fitted = batch.x.centred_product(of_x, model.coefficients, run, batch.weights)
    residuals = centred_targets(batch, of_y, run)
    residuals -= fitted
    return residuals


def residual_moments(
    rows: _core.Moments, x_centre: Centre, y_centre: Centre, coefficients: Array
) -> tuple[Array, Array]:
    """The root and the mean of the residuals of `rows`, [X | y], for any stack of models."""
    p, root = len(x_centre[0]), rows.root
    high, low = np.hstack([x_centre, y_centre])
    shift = (rows.mean - high) + (rows.mean_low - low)
    bias = shift[p:] - coefficients @ shift[:p]
    return root[:, p:] - root[:, :p] @ coefficients.swapaxes(-1, -2), bias


def _is_scored_by_rows(model: _core.LinearModel) -> bool:
    return len(model.intercept) <= max(len(model.centre), _MOST_SCORED_BY_ROWS)


def scoring_moments(model: _core.LinearModel, rows: Batch, run: Run) -> _core.Moments:
    """What R² needs of some rows: the moments of [residuals | y], or with many targets [X | y]."""
    if not _is_scored_by_rows(model):
        return rows.moments(run)
    assert rows.y is not None
    columns = _core.Data([residuals_of(model, rows, run), rows.y.data])
    return _core.Moments(columns, rows.weights, run, targets=2 * len(model.intercept))


def r_squared(model: _core.LinearModel, moments: _core.Moments, for_scoring: bool) -> float:
    """R², averaged over the targets, from `scoring_moments` or else from the moments of [X | y]."""
    t = len(model.intercept)
    if for_scoring and _is_scored_by_rows(model):
        root, bias = moments.root[:, :t], moments.mean[:t]
    else:
        root, bias = residual_moments(moments, *centres_of(model), model.coefficients)
    if for_scoring:
        warn_if_mostly_dropped(moments.dropped, moments.count)
    if moments.count < 2:
        return float("nan")
    unexplained = np.hypot(lengths(root.T), np.sqrt(moments.weight) * bias)
    total = lengths(moments.root[:, -t:].T)
    ratio = np.divide(unexplained, total, out=(unexplained > 0) * 1.0, where=total > 0)
    return float(np.mean(1 - ratio**2))


def leverages_of(model: _core.LinearModel, table: Table, run: Run) -> Array:
    """The leverages of new rows: NaN for one that breaks a dependence among the fit's columns."""
    if not has_inverse(model.design):
        return np.full(table.rows, np.nan)
    leverages = _core.leverages(model, table.data, run)
    if (null := model.design.null_directions.T).size:
        breaches = table.centred_product(centres_of(model)[0], null, run)
        # A distant row is a combination of the fit's rows with large factors, which multiply their
        # rounding errors too.
        excess = lengths(breaches) - np.sqrt(1 + model.weight * leverages)
        if (excess > 0).any():  # the new rows may be stored in fewer digits than the fit's were
            leverages[excess > _ROUNDINGS * table.rounding_bound(lengths(null.T))] = np.nan
    return leverages


def squared_lengths(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def lengths(rows: Array) -> Array:
    """The length of each row, with no overflow or underflow in the squares."""
    largest = np.abs(rows).max(axis=-1, initial=0, keepdims=True)
    scaled = rows / np.where(largest > 0, largest, 1)
    return np.asarray(largest[..., 0] * np.linalg.norm(scaled, axis=-1))
