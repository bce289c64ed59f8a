"""Columns that repeat each other."""

from __future__ import annotations

import numbers

import numpy as np

from .._base import Data
from .._estimator import Estimator
from .._input import Columns, is_pandas
from .._regression import gvif
from . import _canvas as canvas
from . import _models as models
from ._sheet import Axes
from ._style import BLUE, RED, figures, portion, wording
from ._variables import Variables, choose_variables

#: The axis is logarithmic if a VIF is this many times the threshold.
_FAR_PAST_THRESHOLD = 20


def vif(
    X: Data,
    *,
    threshold: float = 5.0,
    variables: Variables = 25,
    missing: str = "raise",
    ax: Axes | None = None,
) -> Axes:
    """The variance inflation factors as bars, largest first.

    Parameters
    ----------
    X : data, or the result of `pcakit.vif` or `pcakit.gvif`
        A term of several columns is drawn as gvif^(1 / df), which compares with a VIF.
    threshold : float
        Draw a line here, and mark the bars that pass it. At least 1.
    missing : {"raise", "drop"}
        As for `pcakit.vif`.
    """
    if isinstance(X, Estimator):
        raise TypeError("vif needs no model: pass X, or the result of pcakit.vif(X)")
    if not isinstance(threshold, numbers.Real) or not 1 <= threshold < np.inf:
        raise ValueError(f"threshold must be a finite number of at least 1, not {threshold!r}")
    title = "Variance inflation factor"
    series = X
    if not (is_pandas(X) and X.ndim == 1):
        is_result = is_pandas(X) and list(X.columns) == ["gvif", "df", "adjusted"]
        terms = X if is_result else gvif(X, missing=missing)
        series = terms["gvif"].where(terms["df"] == 1, terms["adjusted"] ** 2).clip(lower=1)
        if is_result or (terms["df"] > 1).any():
            title = "Generalised VIF to the power 1 / df"
    factors, keys = series.to_numpy(float), series.index.tolist()
    if not keys or (factors < 1).any():
        raise ValueError("a Series must be the result of pcakit.vif, whose factors are at least 1")
    chosen = choose_variables(Columns(len(keys), keys), variables, factors)
    chosen = chosen[models.largest(factors[chosen], len(chosen))]
    values = factors[chosen]
    top = values[np.isfinite(values)].max(initial=threshold)
    log = top > _FAR_PAST_THRESHOLD * threshold
    # An infinite bar goes a little past the longest, and the axis a little past that.
    endless, edge = (top**1.1, top**1.3) if log else (1.1 * top, 1.3 * top)

    sheet = canvas.sheet_of_rows(ax, [wording(keys[j]) for j in chosen])
    ax, colours = sheet.ax, [RED if value > threshold else BLUE for value in values]
    bars = ax.barh(range(len(values)), np.nan_to_num(values, posinf=endless), color=colours)
    size = min(ax.get_yticklabels()[0].get_fontproperties().get_size_in_points(), 8.5)
    for row in ax.get_yticks().astype(int):
        end = max(bars[row].get_width(), float(log))
        # A number that could run into the line goes after it.
        span = np.log(threshold / end) / np.log(edge) if log else (threshold - end) / edge
        end = threshold if 0 < span < 0.2 else end
        text = _factor_text(values[row])
        ax.annotate(text, (end, row), (3, 0), textcoords="offset points", va="center", size=size)
    for row in np.flatnonzero(np.isinf(values)):
        bars[row].set(hatch="//", edgecolor="white", linewidth=0)
    sheet.entries.append((ax.axvline(threshold, **canvas.LIMIT), f"threshold: {threshold:g}"))
    ax.set(xscale="log" if log else "linear")
    ax.set(xlim=(float(log), edge), xlabel=title + " (log scale)" * bool(log))
    sheet.notes.append(portion(len(chosen), len(keys), "variables"))
    return sheet.finish()


def _factor_text(value: float) -> str:
    if not np.isfinite(value):
        return "constant" if np.isnan(value) else "infinite"
    return figures(value)
