"""Three-dimensional plots, with plotly."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import Array, Data, import_extra, pd
from .._input import as_numbers
from .._pca import Components, scores_along
from . import _models as models
from ._cloud import Cloud, Group, make_cloud
from ._scores import score_cloud
from ._style import BLACK, BLUE, GRADIENT, GREEN, ORANGE, PALETTE, wording, wrapped
from ._variables import variable_names

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Trace = dict[str, Any]

_SYMBOLS = ("circle", "diamond", "square", "cross")


def scores_3d(
    model: models.Model,
    X: Data,
    color: Data = None,
    *,
    components: Components = (0, 1, 2),
    rotation: str | None = None,
    max_points: int | None = 20_000,
) -> Figure:
    """The scores on three components, on equal axes. Pointing at a row shows its label.

    The parameters are as for `scores`.
    """
    view = models.view_of(model, components, 3, rotation)
    cloud, traces = score_cloud(model, view, X, color, 0, max_points), []
    for i, group in enumerate(cloud.groups):
        rows = cloud.shown_of(group)
        trace = _dots(cloud, group, cloud.points[rows], i)
        if group.values is not None:
            trace["marker"].update(_gradient(group.values[rows], cloud.title))
        traces.append(trace)
    figure = _figure(traces, view.titles, cloud.points[cloud.shown], np.ones(3), cloud.note)
    if cloud.groups[0].values is not None:  # the colour bar has the title, and the right side
        return figure.update_layout(legend={"x": 0, "y": 0, "yanchor": "top"})
    return figure.update_layout(legend_title_text=_literal(cloud.title))


def _gradient(values: Array, title: str) -> Trace:
    bar: Trace = {"title": {"text": _literal(title)}, "len": 0.6}
    if values.dtype.kind == "M":
        dates = pd.DatetimeIndex(values)
        ticks = pd.date_range(dates.min(), dates.max(), periods=5)
        ticks = ticks.round("D" if ticks[-1] - ticks[0] > pd.Timedelta(days=8) else "s")
        values, places = (np.asarray(as_numbers(pd.Series(each))) for each in (dates, ticks))
        places = np.clip(places, values.min(), values.max())
        bar |= {"tickvals": places, "ticktext": list(map(wording, ticks))}
    return {"color": values, "colorscale": GRADIENT, "colorbar": bar}


def deflation_3d(model: models.Model, X: Data, *, max_points: int | None = 3000) -> Figure:
    """Deflation of three columns: the cloud, the plane without PC1, and the line without PC2 too.

    The three are drawn around the mean in the units of X, with the principal axes, each two
    standard deviations long. A click on the legend hides a stage. The model needs at least two
    components. The parameters are as for `scores`.
    """
    pca = models.pca_of(model, "deflation")
    models.require_width(pca, 3, "deflation_3d")
    models.view_of(pca, (0, 1), 2)  # which raises if there are fewer
    table, fit = models.rows_of(model, X), pca._model
    scores = scores_along(fit, table, fit.components, pca._run())
    cloud = make_cloud(table.to_doubles(), max_points, index=table.index)
    rows, axes = cloud.shown, fit.components * fit.scale
    stages = [cloud.points[rows] - scores[rows, :k] @ axes[:k] for k in range(3)]
    names = ["cloud: the data", "plane: PC1 removed", "line: PC1 and PC2 removed"]
    traces = [
        _dots(cloud, cloud.groups[0]._replace(name=names[k], colour=colour), stages[k], k)
        for k, colour in enumerate((BLUE, ORANGE, GREEN))
    ]

    spanning = np.array([fit.components[1], np.cross(*fit.components[:2])])
    reach = np.abs((stages[1] - fit.mean) / fit.scale @ spanning.T).max(axis=0)
    corners = fit.mean + [[-1, -1], [1, -1], [1, 1], [-1, 1]] * reach @ spanning * fit.scale
    sheet = {"type": "mesh3d", "i": [0, 0], "j": [1, 2], "k": [2, 3], "hoverinfo": "skip"}
    traces.append(sheet | _xyz(corners) | {"color": ORANGE, "opacity": 0.15, "legendgroup": "1"})
    tips = fit.mean + 2 * fit.score_deviation[:, None] * axes
    for tip in tips:
        shaft = {"type": "scatter3d", "mode": "lines", "line": {"color": BLACK, "width": 5}}
        traces.append(
            shaft | _xyz(np.array([fit.mean, tip])) | {"showlegend": False, "hoverinfo": "skip"}
        )
    everything = np.vstack([*stages, corners, tips])
    titles = variable_names(models.columns_of(pca))
    figure = _figure(traces, titles, everything, fit.scale, cloud.note)
    # Annotations stay in front of the points, where the text of a trace would be buried.
    tags = [
        _xyz(tip) | {"text": f"PC{i + 1}", "showarrow": False, "yshift": 10, "bgcolor": "white"}
        for i, tip in enumerate(tips)
    ]
    return figure.update_scenes(annotations=tags, camera_eye=_xyz(_viewpoint(fit.components)))


def _viewpoint(axes: Array) -> Array:
    """A place for the camera from which neither the plane nor the line is seen edge on."""
    angles = np.radians(np.add.outer([-90, 0, 90, 180], [30, 45, 60]).ravel())
    eyes = np.array([[np.cos(a), np.sin(a), rise] for rise in (0.4, 0.7) for a in angles])
    eyes /= np.linalg.norm(eyes, axis=1, keepdims=True)
    slants = np.abs(eyes @ axes[:2].T)
    return np.asarray(2.1 * eyes[np.argmin(np.linalg.norm(slants - [0.6, 0.7], axis=1))])


def _literal(text: str) -> str:
    """Text that plotly will read neither as HTML nor as mathematics."""
    return html.escape(wrapped(text, 44), quote=False).replace("$", "&#36;").replace("\n", "<br>")


def _scene_literal(text: str) -> str:
    """Axis titles know tags but not entities, so a zero-width space breaks each tag."""
    return wrapped(text).replace("<", "<\u200b").replace("\n", "<br>")


def _xyz(points: Array) -> Trace:
    return dict(zip("xyz", points.T, strict=True))


def _dots(cloud: Cloud, group: Group, points: Array, i: int) -> Trace:
    diameters, opacities = cloud.dot_styles(group)
    symbol = _SYMBOLS[sum(divmod(i, len(PALETTE))) % len(_SYMBOLS)]  # another when colours repeat
    size = diameters * (1.8 if symbol == "circle" else 1.4)
    marker = {"color": group.colour, "symbol": symbol, "size": size, "line": {"width": 0}}
    rows = cloud.shown_of(group)
    labels = rows if cloud.index is None else cloud.index[rows]
    return _xyz(points) | {
        "type": "scatter3d",
        "mode": "markers",
        "marker": marker | {"opacity": max(opacities.min(initial=1), 0.6)},
        "name": _literal(group.name),
        "showlegend": bool(group.name),
        "legendgroup": str(i),
        "text": np.array([_literal(label) for label in map(wording, labels)]),
        "hoverinfo": "text+x+y+z",
    }


def _figure(
    traces: list[Trace], titles: Sequence[str], points: Array, units: Array, note: str
) -> Figure:
    """A box around the points in which one of `units` is as long on each axis."""
    go = import_extra("plotly.graph_objects", "plot")
    low, high = points.min(axis=0), points.max(axis=0)
    sides = (high - low) / units
    longest = sides.max() or 1.0
    sides = 1.08 * np.maximum(sides, 0.4 * longest)  # a flat box has no room for its ticks
    ranges = (low + high)[:, None] / 2 + np.outer(sides * units, [-0.5, 0.5])
    scene: dict[str, Any] = {
        f"{name}axis": {"title": {"text": _scene_literal(title)}, "range": list(ends), "nticks": 6}
        for name, title, ends in zip("xyz", titles, ranges, strict=True)
    }
    proportions = _xyz(1.7 * sides / np.linalg.norm(sides))
    scene |= {"aspectmode": "manual", "aspectratio": proportions}
    scene["camera"] = {"eye": {"x": 1.2, "y": -1.5, "z": 0.8}, "center": {"z": -0.2}}
    layout = {
        "template": "plotly_white",
        "scene": scene,
        "margin": {"l": 0, "r": 0, "b": 0, "t": 30},
        "legend": {"itemsizing": "constant"},
        "title": {"text": note, "font": {"size": 11}, "x": 0.5},
    }
    return go.Figure(traces, layout)
