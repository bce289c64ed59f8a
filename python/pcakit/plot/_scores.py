"""The rows in a plane: that of two components, or of two columns."""

from __future__ import annotations

import numbers
from collections.abc import Hashable

import numpy as np

from .._base import Array, Data, probability
from .._pca import Components, projections
from .._regression import ComponentRegressor, loadings_of
from . import _canvas as canvas
from . import _models as models
from ._canvas import Axes
from ._cloud import Cloud, make_cloud, remoteness, score_cloud
from ._models import Model, Variables
from ._style import BLACK, GREY, RED, dot_style, portion


def scores(
    model: Model,
    X: Data,
    color: Data = None,
    *,
    components: Components = (0, 1),
    ellipses: bool | float = False,
    boundary: float | None = None,
    target: Hashable = None,
    labels: int = 0,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """The scores on two components, on equal axes that give each one's share of the variance.

    Parameters
    ----------
    model : fitted PCA, PCR, PCRCV, PLS or PLSCV
    X : array, frame or sparse matrix
    color : array, Series or the name of a column of X, optional
        Text, categories, booleans and whole numbers with at most 10 values make groups. Other
        numbers are shown on a gradient.
    components : pair of int or str
        Positions from 0, or labels such as "PC1".
    ellipses : bool or float
        Draw the ellipse that would hold this share of each group if it were normal. True is 0.95.
    boundary : float, optional
        Draw the line on which a regression predicts this value, with any other scores at 0.
    target : label or position, optional
        Which target of the regression, if there are several.
    labels : int
        Name this many of the outermost rows.
    max_points : int or None
        Of more rows, draw a sample that keeps the outermost ones and some of every group.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.
    """
    positions = models.axes_of(models.decomposition_of(model), components, 2)
    cloud = score_cloud(model, X, color, positions, max_points)
    ellipses = 0.95 if isinstance(ellipses, (bool, np.bool_)) and ellipses else ellipses
    level = probability("ellipses", ellipses) if ellipses else None
    line = None if boundary is None else _boundary(model, positions, boundary, target)
    named = _outermost(cloud, labels)

    ax = canvas.open_axes(ax)
    entries = _draw_plane(ax, model, positions, cloud)
    if level is not None:
        _draw_ellipses(ax, cloud, level)
    if line is not None:
        drawn = ax.axline(*map(tuple, line), color=BLACK, ls="--", lw=1.2)
        entries.append((drawn, f"prediction = {boundary:g}"))
    _finish(ax, cloud, named, entries)
    return ax


def biplot(
    model: Model,
    X: Data,
    color: Data = None,
    *,
    components: Components = (0, 1),
    variables: Variables = 15,
    labels: int = 0,
    max_points: int | None = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """The scores on two components, with an arrow for each variable.

    A row that lies far along an arrow is high in that variable. The arrows are the weights, all
    stretched alike to fit the points; if the model whitens, each axis's deviation goes into them.
    `variables` chooses the arrows. The other parameters are as for `scores`.
    """
    pca = models.decomposition_of(model)
    positions = models.axes_of(pca, components, 2)
    cloud = score_cloud(model, X, color, positions, max_points)
    weights = loadings_of(models.fitted_axes(pca))[positions].T * models.score_units(pca, positions)
    lengths = np.hypot(*weights.T)
    chosen = models.choose_variables(models.columns_of(pca), variables, lengths)
    chosen = chosen[models.largest(lengths[chosen], len(chosen))]
    named, names = _outermost(cloud, labels), models.variable_names(pca)
    # A quantile, so that one stray row does not set the length.
    reach = np.quantile(np.hypot(*cloud.points[cloud.shown].T), 0.99) or 1.0

    ax = canvas.open_axes(ax)
    entries = _draw_plane(ax, model, positions, cloud)
    tips = weights[chosen] / (lengths[chosen[0]] or 1.0) * reach
    canvas.add_arrows(ax, tips, [names[j] for j in chosen])
    _finish(ax, cloud, named, entries, portion(len(chosen), len(names), "variables"))
    return ax


def _outermost(cloud: Cloud, labels: int) -> Array:
    distances = remoteness(cloud.points[cloud.shown])
    return np.asarray(cloud.shown[models.largest(distances, models.count_of("labels", labels))])


def _draw_plane(ax: Axes, model: Model, positions: list[int], cloud: Cloud) -> canvas.Entries:
    across, up = (models.component_title(models.decomposition_of(model), i) for i in positions)
    ax.set(xlabel=across, ylabel=up)
    entries = canvas.draw_cloud(ax, cloud)
    canvas.cross_hairs(ax)
    canvas.equal_axes(ax)
    return entries


def _finish(ax: Axes, cloud: Cloud, named: Array, entries: canvas.Entries, note: str = "") -> None:
    if len(named):
        canvas.add_labels(ax, cloud.points[named], cloud.names(named), "#555555")
    canvas.add_legend(ax, entries, cloud.title if cloud.groups[0].values is None else "")
    canvas.add_note(ax, cloud.note, note)


def _draw_ellipses(ax: Axes, cloud: Cloud, level: float) -> None:
    """Each group's ellipse is fitted to all of its rows, whether or not they are drawn."""
    from matplotlib.patheffects import withStroke

    halo = withStroke(linewidth=2.6, foreground=ax.get_facecolor())  # to show over dense dots
    angles, complete = np.linspace(0, 2 * np.pi, 121), cloud.complete
    radius = np.sqrt(-2 * np.log1p(-level))  # the quantile of χ² with 2 degrees of freedom
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    for group in cloud.groups:
        points = cloud.points[group.members & complete]
        if len(points) > 2 and group.colour != GREY:
            centre = points.mean(axis=0)
            root = np.linalg.qr(points - centre, mode="r") / np.sqrt(len(points) - 1)
            ax.plot(*(centre + circle @ root).T, color=group.colour, lw=1.3, path_effects=[halo])


def _boundary(model: Model, positions: list[int], value: float, target: Hashable) -> Array:
    """Two points of the line in the plane on which the prediction is `value`."""
    if not isinstance(model, ComponentRegressor):
        raise TypeError("a boundary needs a regression: pass a fitted PCR or PLS as the model")
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not np.isfinite(value):
        raise ValueError(f"boundary must be the prediction to mark, such as 0.5, not {value!r}")
    pca, linear, j = model._model.axes, model._linear, model._target_position(target)
    slopes = (loadings_of(pca)[positions] * pca.scale) @ linear.coefficients[j]
    if not (steepness := np.hypot(*slopes)):
        raise ValueError("there is no boundary, as the prediction is the same all over this plane")
    normal = slopes / steepness
    nearest = normal * (value - linear.centre_value[j]) / steepness
    along = np.array([-normal[1], normal[0]]) * pca.score_deviation[positions].max() / 100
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
    pca = models.pca_of(model)
    models.require_width(pca, 2, "projection")
    (position,) = models.axes_of(pca, component, 1)
    table, fit = models.rows_of(model, X), pca._model
    feet = projections(fit, table, [position], pca._run())
    cloud = make_cloud(table.to_doubles(), table.index, max_points)
    cloud.groups[0] = cloud.groups[0]._replace(name="rows")
    points, feet = cloud.points[cloud.shown], feet[cloud.shown]

    ax = canvas.open_axes(ax)
    entries = canvas.draw_cloud(ax, cloud)
    diameter, opacity = dot_style(len(points))
    # One line with gaps is much quicker than a line for each row.
    drops = np.stack([points, feet, np.full_like(feet, np.nan)], axis=1).reshape(-1, 2)
    ax.plot(*drops.T, color=GREY, lw=0.5, alpha=opacity * 0.7, zorder=0)
    dots = ax.scatter(
        feet[:, 0], feet[:, 1], s=0.7 * diameter**2, color=RED, marker="D", linewidths=0, zorder=2
    )
    entries.append((dots, f"projections onto PC{position + 1}"))
    tips = fit.mean + 2 * fit.score_deviation[:, None] * fit.components * fit.scale
    titles = [models.component_title(pca, i) for i in range(len(tips))]
    canvas.add_arrows(ax, tips, titles, fit.mean)
    across, up = map(canvas.literal, models.variable_names(pca))
    ax.set(xlabel=across, ylabel=up)
    canvas.equal_axes(ax, fit.scale[0] / fit.scale[1])
    canvas.add_legend(ax, entries)
    canvas.add_note(ax, cloud.note)
    return ax
