"""Columns that repeat each other, and rows that do not fit."""

from __future__ import annotations

import numbers

import numpy as np

from .._base import Data
from .._estimator import Estimator
from .._input import Columns, is_pandas
from .._regression import gvif
from . import _canvas as canvas
from . import _models as models
from ._canvas import Axes
from ._cloud import Group, make_cloud
from ._style import BLACK, BLUE, GREY, RED, portion, wording

#: An axis turns logarithmic if a VIF is this many times the threshold, or a row its limit.
_FAR_PAST_THRESHOLD, _FAR_PAST_LIMIT = 20, 10


def vif(
    X: Data, *, threshold: float = 5.0, variables: models.Variables = 25, ax: Axes | None = None
) -> Axes:
    """The variance inflation factors as bars, largest first.

    Parameters
    ----------
    X : data, or the result of `pcakit.vif` or `pcakit.gvif`
        A term of several columns is drawn as gvif^(1 / df), which compares with a VIF.
    threshold : float
        Draw a line here, and mark the bars that pass it. At least 1.
    """
    if isinstance(X, Estimator):
        raise TypeError("vif needs no model: pass X, or the result of pcakit.vif(X)")
    if not isinstance(threshold, numbers.Real) or not 1 <= threshold < np.inf:
        raise ValueError(f"threshold must be a finite number of at least 1, not {threshold!r}")
    title = "Variance inflation factor"
    series = X
    if not (is_pandas(X) and X.ndim == 1):
        is_result = is_pandas(X) and list(X.columns) == ["gvif", "df", "adjusted"]
        terms = X if is_result else gvif(X)
        series = terms["gvif"].where(terms["df"] == 1, terms["adjusted"] ** 2).clip(lower=1)
        if is_result or (terms["df"] > 1).any():
            title = "Generalised VIF to the power 1 / df"
    factors, keys = series.to_numpy(float), series.index.tolist()
    if not keys or (factors < 1).any():
        raise ValueError("a Series must be the result of pcakit.vif, whose factors are at least 1")
    chosen = models.choose_variables(Columns(len(keys), keys), variables, factors)
    chosen = chosen[models.largest(factors[chosen], len(chosen))]
    values = factors[chosen]
    top = values[np.isfinite(values)].max(initial=threshold)
    log = top > _FAR_PAST_THRESHOLD * threshold
    # An infinite bar goes a little past the longest, and the axis a little past that.
    endless, edge = (top**1.1, top**1.3) if log else (1.1 * top, 1.3 * top)

    ax = canvas.open_axes(ax, canvas.bar_chart_size(len(chosen)))
    colours = [RED if value > threshold else BLUE for value in values]
    bars = ax.barh(range(len(values)), np.nan_to_num(values, posinf=endless), color=colours)
    for row, (bar, value) in enumerate(zip(bars, values, strict=True)):
        end = (max(bar.get_width(), float(log)), row)
        label = ax.annotate(
            _factor_text(value), end, (3, 0), textcoords="offset points", va="center"
        )
        label.set(size="small", bbox={"fc": ax.get_facecolor(), "ec": "none", "pad": 2})
        if np.isinf(value):
            bar.set(hatch="//", edgecolor="white", linewidth=0)
    ax.axvline(threshold, color=BLACK, ls="--", lw=1)
    ax.set(xscale="log" if log else "linear")
    ax.set(xlim=(float(log), edge), xlabel=f"{title} (line at {threshold:g})")
    canvas.name_rows(ax, [wording(keys[j]) for j in chosen])
    canvas.add_note(ax, portion(len(chosen), len(keys), "variables"))
    return ax


def _factor_text(value: float) -> str:
    if not np.isfinite(value):
        return "constant" if np.isnan(value) else "infinite"
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def outliers(
    model: models.Model,
    X: Data,
    alpha: float = 0.05,
    *,
    training: bool | None = None,
    labels: int = 5,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Each row's Q residual against its Hotelling's T², with their limits.

    A model that kept every component leaves no residual, so T² is drawn against the row's position.
    An axis turns logarithmic beyond its limit if a row is more than 10 times past it.
    `labels` names that many flagged rows, those furthest past a limit first. `alpha` and `training`
    are as for `PCA.outliers`.
    """
    pca, table = models.pca_of(model), models.rows_of(model, X)
    labels = models.count_of("labels", labels)
    result = pca.outliers(X, alpha, training=training)
    checked, points = result["outlier"].notna().to_numpy(), result[["t2", "q"]].to_numpy()
    flagged = result["outlier"].to_numpy(bool, na_value=False)
    limits = result[["t2_limit", "q_limit"]].max().to_numpy()
    titles = ["Hotelling's T²: distance within the components", "Q: squared distance from them"]
    excess = (points / np.where(limits > 0, limits, np.inf)).max(axis=1)
    if pca.n_components_ == len(pca.mean_):
        points = np.column_stack([np.arange(len(points)), points[:, 0]])
        limits, titles = np.array([np.inf, limits[0]]), ["Row", titles[0]]
    drawn = ~np.isnan(excess)
    ordinary, unchecked = drawn & checked & ~flagged, drawn & ~checked
    groups = [
        Group(f"within the limits ({ordinary.sum():,})", BLUE, ordinary),
        Group(f"flagged ({flagged.sum():,})", RED, flagged),
    ]
    if unchecked.any():
        groups.append(Group(f"not checked ({unchecked.sum():,})", GREY, unchecked))
    cloud = make_cloud(points, table.index, max_points, groups)
    suspects = cloud.shown_of(groups[1])
    named = suspects[models.largest(excess[suspects], labels)]

    ax = canvas.open_axes(ax)
    entries, lines = canvas.draw_cloud(ax, cloud), []
    sides = zip((ax.axvline, ax.axhline), (ax.set_xscale, ax.set_yscale), strict=True)
    for (rule, set_scale), limit, most in zip(sides, limits, np.nanmax(points, 0), strict=True):
        if 0 < limit < np.inf:
            lines.append((rule(limit, color=BLACK, ls="--", lw=1), f"limit for α = {alpha:g}"))
            if most > _FAR_PAST_LIMIT * limit:
                set_scale("symlog", linthresh=10 ** np.ceil(np.log10(limit)))
    ax.autoscale_view()
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if len(named):
        canvas.add_labels(ax, points[named], cloud.names(named))
    canvas.add_legend(ax, entries + lines[:1])
    canvas.add_note(ax, cloud.note)
    return ax
