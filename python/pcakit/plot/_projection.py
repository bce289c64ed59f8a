"""One step of PCA, drawn in the plane of two columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base import Data
from .._pca import projections
from . import _canvas as canvas
from . import _models as models
from ._cloud import make_cloud
from ._style import GREY, RED, dot_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def projection(
    model: models.Model,
    X: Data,
    component: int | str = 0,
    *,
    max_points: int | None = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Points with two columns, their projections onto one component, and the principal axes.

    Each arrow is two standard deviations long. The plot is in the units of X, stretched for a
    scaled model so that right angles look right.

    Parameters
    ----------
    model : fitted PCA, PCR or PCRCV, of two columns
    X : array, frame or sparse matrix
    component : int or str
        What to project onto: a position from 0, or a label such as "PC1".
    max_points, ax
        As for `scores`.

    Returns
    -------
    Axes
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
