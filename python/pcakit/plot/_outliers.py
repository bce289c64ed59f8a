"""Rows that do not fit a PCA, and why."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Data, choice
from .._input import Table, as_dates, as_numbers, as_series, as_table
from .._pca import contributions as contributions_of
from .._pca import residual_rows
from . import _canvas as canvas
from . import _models as models
from ._cloud import (
    Colouring,
    Group,
    Labels,
    colouring_of,
    index_of_rows,
    make_cloud,
    name_rows,
    rows_called,
)
from ._models import Model
from ._sheet import Axes, Sheet, literal
from ._style import BLUE, GREY, RED, dot_style, figures, portion, wording, wrapped
from ._variables import Axis, Variables, arrange, runs, variable_names

#: An axis is logarithmic if a row is this many times past its limit.
_FAR_PAST_LIMIT = 10
#: A chart of more rows than this has dots alone, as the line would hide them.
_MOST_JOINED = 300


class Statistic(NamedTuple):
    symbol: str
    title: str
    values: Array
    limits: Array  # each row's own, which is lower if it has gaps

    @property
    def limit(self) -> float:
        return float(np.fmax.reduce(self.limits, initial=np.nan))

    @property
    def excess(self) -> Array:
        """Each value over its limit, or 0 if it has none."""
        return np.asarray(self.values / np.where(self.limits > 0, self.limits, np.inf))


class Checked(NamedTuple):
    table: Table
    statistics: list[Statistic]  # T², and Q unless the components leave nothing
    flagged: Array
    unchecked: Array

    @property
    def excess(self) -> Array:
        return np.asarray(np.max([statistic.excess for statistic in self.statistics], axis=0))

    @property
    def verdict(self) -> str:
        return f"{self.flagged.sum():,} of {(~self.unchecked).sum():,} rows flagged"


def _check(model: Model, X: Data, alpha: float, training: bool | None) -> Checked:
    pca, table = models.pca_of(model, "a control limit"), models.rows_of(model, X)
    result = pca.outliers(models.own_columns(model, X), alpha, training=training)
    t2, t2_limit, q, q_limit = result.iloc[:, :4].to_numpy(float).T
    statistics = [
        Statistic("T²", "Hotelling's T²: distance within the components", t2, t2_limit),
        Statistic("Q", "Q: squared distance from them", q, q_limit),
    ]
    columns = models.columns_of(pca)
    # The levels of a factor in a PCA add up to 1, which leaves it one dimension fewer.
    dimensions = columns.width - sum(not factor.baseline for factor in columns.factors)
    statistics = statistics[: 1 + (pca.n_components_ < dimensions)]
    flagged, unchecked = result["outlier"].to_numpy(bool, na_value=False), result["outlier"].isna()
    return Checked(table, statistics, flagged, unchecked.to_numpy())


def _draw_limit(sheet: Sheet, ax: Axes, side: str, statistic: Statistic, title: str) -> None:
    """Rules the limit across the "x" or "y" `side`, and gives that a scale and a title."""
    from matplotlib.ticker import FixedLocator

    limit, axis = statistic.limit, getattr(ax, f"{side}axis")
    if 0 < limit < np.inf:
        style: dict[str, Any] = canvas.LIMIT | {
            "ls": "--" if statistic.symbol == "T²" else "-.",
            "zorder": 2.5,
        }
        line = (ax.axvline if side == "x" else ax.axhline)(limit, **style)
        sheet.entries.append((line, f"{statistic.symbol} limit: {figures(limit)}"))
        if (most := np.nanmax(statistic.values)) > _FAR_PAST_LIMIT * limit:
            # Unlike a logarithm this scale starts at 0, and unlike symlog it has no kink, at which
            # the points would seem to bunch.
            knee = 10 ** np.floor(np.log10(limit / 3))
            getattr(ax, f"set_{side}scale")("asinh", linear_width=knee)
            decades = knee * 10 ** np.arange(np.log10(most / knee) + 1)
            major = np.outer(decades, (1, 3) if len(decades) < 5 else 1).ravel()
            axis.set_major_locator(FixedLocator([0, *major[:: 1 + len(major) // 9]]))
            axis.set_minor_locator(FixedLocator(np.outer(decades, range(2, 10)).ravel().tolist()))
            axis.set_major_formatter(lambda value, _: figures(value))
            ax.set(**{f"{side}lim": (-0.1 * knee, most * (most / knee) ** 0.1)})
            title += f"\n(log scale above {figures(knee)})"
    axis.set_label_text(title)
    note = "rows with gaps have lower limits"
    if (statistic.limits < limit * (1 - 1e-9)).any() and note not in sheet.notes:
        sheet.notes.append(note)


def outliers(
    model: Model,
    X: Data,
    alpha: float = 0.05,
    *,
    color: Data = None,
    training: bool | None = None,
    labels: Labels = 5,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """Each row's Q residual against its Hotelling's T², with their limits.

    A model that kept every component leaves no residual, so T² is drawn against the row's position.
    An axis is logarithmic, and says so, if a row is more than 10 times past its limit. `labels`
    counts only flagged rows, those furthest past a limit first. `alpha` and `training` are as for
    `PCA.outliers`, and the rest as for `scores`.
    """
    checked = _check(model, X, alpha, training)
    table, statistics, flagged, unchecked = checked
    values = [np.arange(table.rows), *(statistic.values for statistic in statistics)]
    points, colouring = np.column_stack(values[-2:]), colouring_of(color, X, table)
    named = name_rows(labels, X, table, checked.excess, flagged)
    groups = [
        Group(
            f"within the limits ({(~flagged & ~unchecked).sum():,})", BLUE, ~flagged & ~unchecked
        ),
        Group(f"flagged ({flagged.sum():,})", RED, flagged),
    ]
    if (unchecked := unchecked & np.isfinite(points).all(axis=1)).any():
        groups.append(Group(f"not checked ({unchecked.sum():,})", GREY, unchecked))
    cloud = make_cloud(points, max_points, colouring or Colouring(groups), named)

    sheet = Sheet(ax)
    canvas.draw_cloud(sheet, cloud)
    sheet.ax.set_xlabel("Row")
    for side, statistic in zip("xy"[-len(statistics) :], statistics, strict=True):
        _draw_limit(sheet, sheet.ax, side, statistic, statistic.title)
    sheet.notes.append(f"{checked.verdict} at α = {alpha:g}" if colouring else f"α = {alpha:g}")
    return canvas.finish_cloud(sheet, cloud)


def control_chart(
    model: Model,
    X: Data,
    alpha: float = 0.05,
    *,
    training: bool | None = None,
    labels: Labels = 3,
    ax: Any = None,
) -> Array:
    """T² above and Q below, along the index of X, with their limits. It returns an array of axes.

    Rows lie at their dates or numbers, or else at their positions, and every one is drawn. A model
    that kept every component has no Q. `labels` counts the flagged rows of each panel. `ax` is one
    Axes to divide, or one for each panel. The other parameters are as for `outliers`.
    """
    checked = _check(model, X, alpha, training)
    axis, count = _index_axis(checked.table), len(checked.statistics)
    if np.isnan(checked.excess).all():
        raise ValueError("X has no complete rows to draw")
    named = [
        name_rows(labels, X, checked.table, statistic.excess, statistic.excess > 1)
        for statistic in checked.statistics
    ]

    sheet = Sheet.of_panels(ax, [1] * count, (8, 1.4 + 2 * count))
    from matplotlib.lines import Line2D

    (size, opacity), order = dot_style(checked.table.rows), runs(axis.places)
    dots: dict[str, Any] = {"ls": "", "mew": 0, "ms": 0.8 * size}
    dots["rasterized"] = checked.table.rows > canvas.MOST_VECTOR_DOTS
    for panel, statistic, (rows, names, _) in zip(
        sheet.panels, checked.statistics, named, strict=True
    ):
        values, beyond = statistic.values, statistic.excess > 1
        panel.plot(
            axis.places[~beyond], values[~beyond], color=BLUE, marker="o", alpha=opacity, **dots
        )
        larger: dict[str, Any] = dots | {
            "ms": max(0.8 * size, 0.8 * dot_style(3 * beyond.sum())[0])
        }
        panel.plot(axis.places[beyond], values[beyond], color=RED, marker="D", **larger)
        if checked.table.rows <= _MOST_JOINED:
            joined = np.where(order < 0, np.nan, values[order])
            panel.plot(axis.places[order], joined, color=BLUE, lw=0.6, alpha=0.6, zorder=1)
        panel.margins(y=0.1)
        _draw_limit(sheet, panel, "y", statistic, statistic.title.partition(":")[0])
        places = np.asarray(panel.convert_xunits(axis.places[rows]), float)
        canvas.add_names(panel, np.column_stack([places, values[rows]]), names, canvas.ROW)
        if axis.places.dtype.kind == "M":
            canvas.date_axis(panel.xaxis)
    marks = Line2D([], [], color=RED, marker="D", ms=4, ls="")
    sheet.entries.append((marks, f"{checked.verdict} at α = {alpha:g}"))
    sheet.panels[-1].set_xlabel(literal(wrapped(axis.title, 60)))
    sheet.finish()
    return np.array(sheet.panels)


def _index_axis(table: Table) -> Axis:
    index = index_of_rows(table)
    if index.nlevels == 1 and not index.hasnans:
        title, labels = "" if index.name is None else wording(index.name), as_series(index)
        if (dates := as_dates(labels)) is not None:
            return Axis(dates, title)
        if (numbers := as_numbers(labels)) is not None:
            return Axis(numbers, f"{title} (days)" if index.dtype.kind == "m" else title or "Row")
    return Axis(np.arange(table.rows), "Row")


def contributions(
    model: Model,
    X: Data,
    row: Hashable,
    *,
    statistic: str | None = None,
    alpha: float = 0.05,
    training: bool | None = None,
    variables: Variables = "auto",
    curve: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Why one row stands out: each variable's part in its Q or T², largest first.

    The colours say whether a value is above or below what the components predict, for Q, and its
    column's mean, for T².

    Parameters
    ----------
    row : label
        In the index of X. An integer is a position, unless the labels are numbers.
    statistic : {"q", "t2"}, optional
        By default, the one that is further past its limit.
    alpha, training
        As for `PCA.outliers`.
    variables, curve
        As for `loadings`.
    """
    wanted = choice("statistic", statistic, {None: None, "t2": 0, "q": 1})
    table, statistics, *_ = _check(model, X, alpha, training)
    if len(found := rows_called(index := index_of_rows(table), row)) != 1:
        raise ValueError(
            f"X has {len(found) or 'no'} rows labelled {row!r}; name one, or pass it alone as X"
        )
    if wanted == len(statistics):
        raise ValueError("the model kept every component, which leaves no Q; use statistic='t2'")
    pca, (i,) = models.pca_of(model, "a control limit"), found
    if np.isnan(statistics[0].values[i]):
        raise ValueError(f"row {row!r} has a missing value, so the model leaves it out")
    if wanted is None:  # Q, if there are no limits
        wanted = max(reversed(range(len(statistics))), key=lambda j: statistics[j].excess[i])
    one, shown = table.take_rows(found), statistics[wanted]
    fit, run = pca._model, pca._run()
    parts = contributions_of(fit, one, ("t2", "q")[wanted], run)[0]
    high = (residual_rows(fit, one, slice(None), run) if wanted else one.to_doubles(fit.mean))[
        0
    ] > 0
    columns = models.columns_of(pca)
    chosen, axis = arrange(columns, variables, parts, fit.components[0], curve)
    names = variable_names(columns)
    if model.missing == "impute":
        given = as_table(models.own_columns(model, X)).take_rows(found).to_doubles()[0]
        names = [
            name + " (gap)" * gap for name, gap in zip(names, np.isnan(given).tolist(), strict=True)
        ]
    standard = "predicted" if wanted else "its mean"
    sides = (high, RED, f"higher than {standard}"), (~high, BLUE, f"lower than {standard}")
    limit = f" (limit {figures(shown.limits[i])})" if shown.limits[i] > 0 else ""
    title = f"Part of {shown.symbol} = {figures(shown.values[i])}{limit}"

    if axis is None:
        chosen = chosen[models.largest(parts[chosen], len(chosen))]
        sheet = canvas.sheet_of_rows(ax, [names[j] for j in chosen])
        for side, colour, name in sides:
            if len(rows := np.flatnonzero(side[chosen])):
                sheet.entries.append((sheet.ax.barh(rows, parts[chosen[rows]], color=colour), name))
        sheet.ax.set_xlabel(title)
    else:
        sheet = Sheet(ax, (7, 4))
        for side, colour, name in sides:
            places, heights = canvas.along(axis, chosen, parts * side)
            area = sheet.ax.fill_between(places, heights, step="mid", color=colour, lw=0)
            sheet.entries.append((area, name))
        sheet.ax.set(ylabel=title, ylim=(0, None))
        canvas.name_axis(sheet.ax, axis)
    sheet.notes.append(portion(len(chosen), columns.width, "variables"))
    return sheet.finish(f"Row {wording(index[i])}")
