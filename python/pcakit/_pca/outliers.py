"""Flagging rows by T² and Q, and tracing those to the variables."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .. import _core
from .._base import Array, Run, choice, pd
from .._input import Table
from .control_limits import ControlLimits
from .scores import residual_rows, scores_along


@functools.cache
def _columns() -> pd.Index[str]:
    return pd.Index(["t2", "t2_limit", "q", "q_limit", "outlier"])


def outlier_frame(
    limits: ControlLimits, table: Table, t2: Array, q: Array, alpha: float, training: bool | None
) -> pd.DataFrame:
    if training is None:
        training = limits.are_training_rows(t2, q, table.float32)
    t2_limit, q_limit = limits.at(alpha, bool(training), table.float32)
    numbers = np.empty((4, len(t2)))
    numbers[0], numbers[1], numbers[2], numbers[3] = t2, t2_limit, q, q_limit
    frame = pd.DataFrame(numbers.T, index=table.index, copy=False)
    flagged = (t2 > t2_limit) | (q > q_limit)
    unchecked = ~(flagged | (t2 <= t2_limit) & (q <= q_limit))
    # Before pandas 2.2, even a complete nullable column reaches NumPy as objects.
    flags: Any = pd.arrays.BooleanArray(flagged, unchecked) if unchecked.any() else flagged
    frame.insert(4, 4, flags)
    frame.columns = _columns().copy(deep=True)
    return frame


def contributions(model: _core.Pca, table: Table, statistic: str, run: Run) -> Array:
    if choice("statistic", statistic, {"q": True, "t2": False}):
        return np.square(residual_rows(model, table, slice(None), run) / model.scale)
    deviations = np.where(model.score_deviation > 0, model.score_deviation, np.inf)
    scores = scores_along(model, table, model.components, run)
    return np.square(scores / deviations @ model.components)
