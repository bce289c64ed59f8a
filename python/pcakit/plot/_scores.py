"""The rows in a plane: that of two components, or of two columns."""

from __future__ import annotations

import numbers
from collections.abc import Hashable
from typing import Any

import numpy as np

from .._base import Array, Data, pd, probability
from .._pca import Components, Supplementary, projections, supplementary_of
from .._regression import ComponentRegressor
from . import _canvas as canvas
from . import _models as models
from ._cloud import Cloud, Labels, colouring_of, make_cloud, name_rows, remoteness
from ._components import supplementary_part
from ._models import Model, View
from ._sheet import Axes, Sheet, literal
from ._style import GREY, RED, dashes, dot_style, portion, wording, wrapped
from ._variables import Variables, choose_variables, variable_names


def scores(
    model: Model,
    X: Data,
    color: Data = None,
    *,
    components: Components = (0, 1),
    rotation: str | None = None,
    ellipses: bool | float = False,
    supplementary: Data = None,
    boundary: float | None = None,
    target: Hashable = None,
    labels: Labels = 0,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """The scores on two components, on equal axes that give each one's share of the variance.

    Parameters
    ----------
    model : fitted PCA, PCR, PCRCV, PLS or PLSCV
    X : array, frame or sparse matrix
        A frame may have other columns too.
    color : array, Series or the name of a column of X, optional
        Text, categories, booleans and whole numbers with at most 10 values make groups. Other
        numbers, and dates, are shown on a gradient.
    components : pair of int or str
        Positions from 0, or labels such as "PC1".
    rotation : {None, "varimax", "promax"}
        As for `PCA.scores`.
    ellipses : bool or float
        Draw the ellipse that would hold this share of each group if it were normal. True is 0.95.
    supplementary : optional
        Categories whose centroids to mark: the result of `PCA.supplementary`, or its `extra`.
    boundary : float, optional
        Draw the line on which a regression predicts this value, with any other scores at 0.
    target : label or position, optional
        Which target of the regression, if there are several.
    labels : int, bool, list or str
        Name this many of the outermost rows; all of them; or those with these labels in the index.
        It may also be a mask, a name for each row, or the column of X that has those.
    max_points : int or None
        Of more rows, draw a sample that keeps the outermost ones and some of every group.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    """
    view, level = models.view_of(model, components, 2, rotation), _ellipse_level(ellipses)
    cloud = score_cloud(model, view, X, color, labels, max_points)
    centroids = _centroids(view, X, cloud, supplementary)
    line = None if boundary is None else _boundary(model, view, cloud, boundary, target)

    sheet = Sheet(ax)
    _draw_plane(sheet, view, cloud, level, centroids)
    if line is not None:
        drawn = sheet.ax.axline(*map(tuple, line), **canvas.LIMIT)
        sheet.entries.append((drawn, f"prediction = {boundary:g}"))
    return canvas.finish_cloud(sheet, cloud)


def biplot(
    model: Model,
    X: Data,
    color: Data = None,
    *,
    components: Components = (0, 1),
    rotation: str | None = None,
    variables: Variables = 15,
    ellipses: bool | float = False,
    supplementary: Data = None,
    labels: Labels = 0,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """The scores on two components, with an arrow for each variable.

    A row that lies far along an arrow is high in that variable. The arrows are the weights, all
    stretched alike to fit the points; if the model whitens, each axis's deviation goes into them.
    `variables` chooses the arrows. The other parameters are as for `scores`.
    """
    view, level = models.view_of(model, components, 2, rotation), _ellipse_level(ellipses)
    cloud = score_cloud(model, view, X, color, labels, max_points)
    centroids, columns = _centroids(view, X, cloud, supplementary), models.columns_of(model)
    lengths, names = np.hypot(*view.loadings), variable_names(columns)
    chosen = choose_variables(columns, variables, lengths)
    chosen = chosen[models.largest(lengths[chosen], len(chosen))]
    names = [names[j] for j in chosen]
    # A quantile, so that one stray row does not set the length.
    reach = np.quantile(np.hypot(*cloud.points[cloud.shown].T), 0.99) or 1.0
    tips = view.loadings.T[chosen] / (lengths[chosen[0]] or 1.0) * reach

    sheet = Sheet(ax, (6.8, 5.2))
    _draw_plane(sheet, view, cloud, level, centroids)
    canvas.add_arrows(sheet, tips, names)
    sheet.notes.append(portion(len(chosen), columns.width, "variables"))
    return canvas.finish_cloud(sheet, cloud)


def score_cloud(
    model: Model, view: View, X: Data, color: Data, labels: Labels, max_points: int | None
) -> Cloud:
    table = models.rows_of(model, X)
    colouring, points = colouring_of(color, X, table), view.scores(table)
    named = name_rows(labels, X, table, remoteness(points))
    return make_cloud(points, max_points, colouring, named, table.index)


def _ellipse_level(ellipses: bool | float) -> float | None:
    if isinstance(ellipses, (bool, np.bool_)):
        return 0.95 if ellipses else None
    return probability("ellipses", ellipses) if ellipses else None


def _centroids(view: View, X: Data, cloud: Cloud, extra: Data) -> pd.DataFrame | None:
    if extra is not None and not isinstance(extra, Supplementary):
        extra = supplementary_of(pd.DataFrame(cloud.points, columns=view.labels), X, extra)
    return None if extra is None else supplementary_part(extra, "centroids", view)


def _draw_plane(
    sheet: Sheet, view: View, cloud: Cloud, level: float | None, centroids: pd.DataFrame | None
) -> None:
    ax = sheet.ax
    ax.set(xlabel=view.titles[0], ylabel=view.titles[1])
    canvas.draw_cloud(sheet, cloud, outlined=level is not None)
    canvas.tag_groups(sheet, cloud)
    canvas.cross_hairs(ax)
    canvas.equal_axes(ax)
    if level is not None:
        _draw_ellipses(ax, cloud, level)
        sheet.notes.append(f"{100 * level:g}% ellipses")
    if centroids is not None:
        points, style = centroids.to_numpy(), canvas.SUPPLEMENTARY
        x, y = points.T
        marks = ax.scatter(x, y, 45, style["color"], marker="s", edgecolors="white", zorder=3)
        variables = list(map(wording, centroids.index.unique("variable")))
        several = len(variables) > 1
        names = [f"{wording(v)}: " * several + wording(level) for v, level in centroids.index]
        canvas.add_names(ax, points, names, style)
        sheet.entries.append((marks, "centroid" if several else f"centroid of {variables[0]}"))


def _draw_ellipses(ax: Axes, cloud: Cloud, level: float) -> None:
    """Each group's ellipse is fitted to all of its rows, whether or not they are drawn."""
    from matplotlib.patheffects import withStroke

    halo = withStroke(linewidth=2.6, foreground=ax.get_facecolor())  # to show over dense dots
    angles, complete = np.linspace(0, 2 * np.pi, 121), cloud.complete
    radius = np.sqrt(-2 * np.log1p(-level))  # the quantile of χ² with 2 degrees of freedom
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    for i, group in enumerate(cloud.groups):
        points = cloud.points[group.members & complete]
        if len(points) > 2 and group.colour != GREY:
            centre = points.mean(axis=0)
            root = np.linalg.qr(points - centre, mode="r") / np.sqrt(len(points) - 1)
            style: dict[str, Any] = {"color": group.colour, "ls": dashes(i), "lw": 1.3}
            ax.plot(*(centre + circle @ root).T, path_effects=[halo], **style)


def _boundary(model: Model, view: View, cloud: Cloud, value: float, target: Hashable) -> Array:
    """Two points of the line in the plane on which the prediction is `value`."""
    if not isinstance(model, ComponentRegressor):
        raise TypeError("a boundary needs a regression: pass a fitted PCR or PLS as the model")
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not np.isfinite(value):
        raise ValueError(f"boundary must be the prediction to mark, such as 0.5, not {value!r}")
    pca, linear, j = model._model.axes, model._linear, model._target_position(target)
    slopes = (view.loadings * pca.scale) @ linear.coefficients[j]
    if not (steepness := np.hypot(*slopes)):
        raise ValueError("there is no boundary, as the prediction is the same all over this plane")
    normal = slopes / steepness
    nearest = normal * (value - linear.centre_value[j]) / steepness
    along = np.array([-normal[1], normal[0]]) * (np.ptp(cloud.points[cloud.shown]) or 1) / 1000
    return np.array([nearest, nearest + along])


def projection(
    model: models.Model,
    X: Data,
    component: int | str = 0,
    *,
    max_points: int | None = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Rows of two columns, their projections onto `component`, and the principal axes.

    Each arrow is two standard deviations long. The plot is in the units of X, stretched for a
    scaled model so that right angles look right. The other parameters are as for `scores`.
    """
    pca = models.pca_of(model, "a projection")
    models.require_width(pca, 2, "projection")
    (position,) = models.view_of(pca, component, 1).positions
    table, fit = models.rows_of(model, X), pca._model
    feet = projections(fit, table, [position], pca._run())
    cloud = make_cloud(table.to_doubles(), max_points)
    cloud.groups[0] = cloud.groups[0]._replace(name="rows")
    points, feet = cloud.points[cloud.shown], feet[cloud.shown]

    sheet = Sheet(ax)
    ax = sheet.ax
    canvas.draw_cloud(sheet, cloud)
    diameter, opacity = dot_style(len(points))
    # One line with gaps is much quicker than a line for each row.
    drops = np.stack([points, feet, np.full_like(feet, np.nan)], axis=1).reshape(-1, 2)
    ax.plot(*drops.T, color=GREY, lw=0.5, alpha=opacity * 0.7, zorder=0)
    dots = ax.scatter(
        feet[:, 0], feet[:, 1], s=0.7 * diameter**2, color=RED, marker="D", linewidths=0, zorder=2
    )
    sheet.entries.append((dots, f"projections onto PC{position + 1}"))
    tips = fit.mean + 2 * fit.score_deviation[:, None] * fit.components * fit.scale
    canvas.add_arrows(sheet, tips, models.view_of(pca, range(len(tips))).titles, fit.mean)
    across, up = (literal(wrapped(name, 50)) for name in variable_names(models.columns_of(pca)))
    ax.set(xlabel=across, ylabel=up)
    canvas.equal_axes(ax, fit.scale[0] / fit.scale[1])
    return sheet.finish()
