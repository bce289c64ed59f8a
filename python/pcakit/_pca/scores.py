"""Rows in terms of the components: scores, projections, residuals and outliers."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, NonFiniteError, Run, choice, is_integer, pd
from .._estimator import Measured
from .._input import Table
from .control_limits import ControlLimits

#: Positions from 0 or labels such as "PC1": one, or several.
Components = int | str | Iterable[int | str]


def component_labels(count: int, prefix: str = "PC") -> list[str]:
    return [f"{prefix}{i + 1}" for i in range(count)]


def component_positions(components: Components, count: int, prefix: str = "PC") -> list[int]:
    """The positions of these components among `count`, without repeats."""
    labels, found = component_labels(count, prefix), []
    if isinstance(components, str) or not isinstance(components, Iterable):
        components = [components]
    for key in components:
        if isinstance(key, str) and key in labels:
            found.append(labels.index(key))
        elif is_integer(key) and -count <= int(key) < count:
            found.append(int(key) % count)
        else:
            raise ValueError(
                f"there is no component {key!r}: they are 0 to {count - 1}, or '{prefix}1' to "
                f"'{prefix}{count}'"
            )
    return list(dict.fromkeys(found))


def scores_along(model: _core.Pca, table: Table, axes: Array, run: Run) -> Array:
    """The standardised rows times axesᵀ, in float64 and never whitened."""
    return table.centred_product((model.mean, model.mean_low), axes / model.scale, run)


def projections(
    model: _core.Pca,
    table: Table,
    positions: list[int] | slice,
    run: Run,
    bias: Array | None = None,
) -> Array:
    """The rows rebuilt from these components, in the original units, plus `bias` or the mean."""
    scores = scores_along(model, table, model.components, run)[:, positions]
    axes = model.components[positions] * model.scale
    origin = np.zeros(len(axes))
    affine = _core.AffineMap(origin, origin, axes.T, model.mean if bias is None else bias)
    return affine.apply(scores, run._replace(drop=True), True)


def residual_rows(model: _core.Pca, table: Table, positions: list[int] | slice, run: Run) -> Array:
    """The rows minus their projections. The mean goes first, so that it costs no digits."""
    explained = projections(model, table, positions, run, bias=model.mean_low)
    residuals = table.to_doubles(minus=model.mean)
    residuals -= explained
    return residuals


def distances(
    model: _core.Pca,
    table: Table,
    run: Run,
    original_units: bool = False,
    weights: Array | None = None,
) -> Array:
    """(2, n): Hotelling's T² and the Q residual. Rows of weight 0 get meaningless values."""
    try:
        if not table.sparse:
            return model.distances(table.data, run, original_units, weights).T
        _core.complete_rows(table.data, weights, run)  # so that an error counts rows from the top
    except NonFiniteError as error:
        raise table.explain(error) from None
    parts = [  # the residuals of sparse rows are dense anyway
        model.distances(block, run, original_units, None if weights is None else weights[rows])
        for rows, block in table.dense_blocks()
    ]
    return np.concatenate([np.empty((0, 2)), *parts]).T


def like_table(table: Table, values: Array) -> Array | pd.DataFrame:
    """The values with the table's precision, and with its labels if it has any."""
    values = values.astype(np.float32) if table.float32 else values
    if table.columns.labels is None:
        return values
    return pd.DataFrame(values, index=table.index, columns=table.columns.to_index(), copy=False)


@functools.cache
def _outlier_columns() -> pd.Index[str]:
    return pd.Index(["t2", "t2_limit", "q", "q_limit", "outlier"])


def outlier_frame(
    limits: ControlLimits, rows: Measured, alpha: float, training: bool | None
) -> pd.DataFrame:
    t2, q = rows.values[:2]
    # Filled rows come with what complete ones would have had, and their shares of the limits.
    whole_t2, whole_q, t2_share, q_share = (
        rows.values[2:] if len(rows.values) > 2 else (t2, q, 1, 1)
    )
    t2_limit, q_limit = limits.at(alpha, whole_t2, whole_q, training, rows.float32)
    t2_limit, q_limit = t2_limit * t2_share, q_limit * q_share
    numbers = np.empty((4, len(t2)))
    numbers[0], numbers[1], numbers[2], numbers[3] = t2, t2_limit, q, q_limit
    frame = pd.DataFrame(numbers.T, index=rows.labels, copy=False)
    flagged = (t2 > t2_limit) | (q > q_limit)
    unchecked = ~(flagged | (t2 <= t2_limit) & (q <= q_limit))
    flags: Any = pd.arrays.BooleanArray(flagged, unchecked) if unchecked.any() else flagged
    frame.insert(4, 4, flags)
    frame.columns = _outlier_columns().copy(deep=True)
    return frame


def contributions(model: _core.Pca, table: Table, statistic: str, run: Run) -> Array:
    if choice("statistic", statistic, {"q": True, "t2": False}):
        return np.asarray(residual_rows(model, table, slice(None), run) / model.scale) ** 2
    deviations = np.where(model.score_deviation > 0, model.score_deviation, np.inf)
    scores = scores_along(model, table, model.components, run)
    return np.asarray(scores / deviations @ model.components) ** 2
