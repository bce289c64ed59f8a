"""How the variables relate to the components."""

from __future__ import annotations

import numpy as np

from .._base import Array, is_integer, pd
from .._pca import PCA, Components, Supplementary
from . import _canvas as canvas
from . import _models as models
from ._models import Model, View
from ._sheet import Axes, Sheet
from ._style import BLUE, GREY, PALETTE, colour, dot_style, portion, wording
from ._variables import MOST_BARS, Axis, Variables, arrange, choose_variables, variable_names

_TITLES = {
    "weight": "Weight",
    "loading": "Loading",
    "pattern": "Standardised slope on the scores",
    "rotation": "Factor in the scores",
    "correlation": "Correlation with the scores",
    "cos2": "Share of the variable explained (cos²)",
    "contribution": "Contribution (%)",
}
_HEAT_MAP_COMPONENTS = 6


def loadings(
    model: Model,
    components: Components | None = None,
    *,
    kind: str = "weight",
    rotation: str | None = None,
    variables: Variables = "auto",
    curve: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The loadings: curves for a spectrum, and otherwise bars, or a heat map of over 50 variables.

    Contributions are sorted by the first component, with a line at what p equal ones would be.

    Parameters
    ----------
    components : int, str or a list of them, optional
        By default the first two, or the first six in a heat map. Only that takes more than 10.
    kind, rotation
        As for `PCA.loadings`, or for `PLS.loadings`, which has no rotation.
    variables
        By default, all of a spectrum, and otherwise the 20 most prominent.
    curve : bool, optional
        Whether the variables lie along an axis. By default they do if their labels are numbers or
        dates, or one number in the same text, as "900 nm" is.
    """
    pca, columns = models.decomposition_of(model), models.columns_of(model)
    everything = range(pca.n_components_)
    view = models.view_of(
        model, everything[:2] if components is None else components, None, rotation
    )
    if not view.positions:
        raise ValueError("components is empty; name at least one")
    table = _loadings(view, kind, rotation)
    # By rank, so that each component has its own strongest variables among those shown.
    sizes = -np.argsort(np.argsort(-np.abs(table[:, view.positions]), axis=0), axis=0).min(axis=1)
    profile = models.fitted_axes(pca).components[0]
    chosen, axis = arrange(columns, variables, sizes, profile, curve)
    heat_map = axis is None and len(chosen) > MOST_BARS
    if heat_map and components is None:
        view = models.view_of(model, everything[:_HEAT_MAP_COMPONENTS], None, rotation)
    elif not heat_map and len(view.positions) > len(PALETTE):
        raise ValueError(
            f"components must name 1 to {len(PALETTE)} of them, not {len(view.labels)}"
        )
    values, names = table[:, view.positions], variable_names(columns)

    if axis is not None:
        sheet = _curves(ax, view, values, chosen, axis, _TITLES[kind])
    elif heat_map:
        sheet = _heat_map(ax, view, values, chosen, names, kind)
    else:
        if kind == "contribution":
            chosen = chosen[models.largest(values[chosen, 0], len(chosen))]
        elif len(chosen) < len(names) and (is_integer(variables) or str(variables) == "auto"):
            chosen = _grouped(values, chosen)
        sheet = _bars(ax, view, values[chosen], [names[j] for j in chosen], _TITLES[kind])
    if kind == "contribution" and not heat_map:
        rule, equal = sheet.ax.axhline if axis else sheet.ax.axvline, 100 / len(names)
        sheet.entries.append((rule(equal, **canvas.LIMIT), f"1/p = {equal:.3g}%"))
    sheet.notes.append(portion(len(chosen), len(names), "variables"))
    return sheet.finish()


def _loadings(view: View, kind: str, rotation: str | None) -> Array:
    """(p, k), on every component."""
    owner = view.owner
    frame = owner.loadings(kind, rotation) if isinstance(owner, PCA) else owner.loadings(kind)
    return frame.to_numpy(float)


def _grouped(values: Array, chosen: Array) -> Array:
    """In groups by the component on which they load most, each sorted by that loading."""
    known = np.nan_to_num(values[chosen])
    leading = np.abs(known).argmax(axis=1)
    return np.asarray(chosen[np.lexsort((-known[np.arange(len(known)), leading], leading))])


def _bars(ax: Axes | None, view: View, values: Array, names: list[str], title: str) -> Sheet:
    sheet = canvas.sheet_of_rows(ax, names, max(17, 5 + 4 * len(view.titles)))
    height = 0.8 / len(view.titles)
    for i, name in enumerate(view.titles):
        places = np.arange(len(names)) - 0.4 + (i + 0.5) * height
        sheet.entries.append((sheet.ax.barh(places, values[:, i], height, color=colour(i)), name))
    sheet.ax.axvline(0, color=GREY, lw=0.8)
    sheet.ax.set_xlabel(title)
    return sheet


def _curves(
    ax: Axes | None, view: View, values: Array, chosen: Array, axis: Axis, title: str
) -> Sheet:
    sheet = Sheet(ax, (7, 4))
    places, *curves = canvas.along(axis, chosen, *values.T)
    for i, name in enumerate(view.titles):
        sheet.entries.append((canvas.add_curve(sheet.ax, places, curves[i], color=colour(i)), name))
    sheet.ax.axhline(0, color=GREY, lw=0.8, zorder=0)
    sheet.ax.set_ylabel(title)
    canvas.name_axis(sheet.ax, axis)
    return sheet


def _heat_map(
    ax: Axes | None, view: View, values: Array, chosen: Array, names: list[str], kind: str
) -> Sheet:
    from matplotlib import colormaps

    chosen = _grouped(values, chosen)
    sheet = canvas.sheet_of_rows(ax, [names[j] for j in chosen])
    signed, reach = (
        kind not in ("cos2", "contribution"),
        np.abs(np.nan_to_num(values[chosen])).max() or 1,
    )
    shades = colormaps["RdBu_r" if signed else "Blues"].with_extremes(bad=GREY)
    ax, count = sheet.ax, len(view.labels)
    image = ax.imshow(values[chosen], shades, aspect="auto", vmin=-reach * signed, vmax=reach)
    ax.set_ylim(len(chosen) - 0.5, -0.5)
    few = count <= _HEAT_MAP_COMPONENTS and sheet.own
    titles = [title.replace(" ", "\n") for title in view.titles] if few else view.labels
    step = -(-count // 25)
    ax.set_xticks(range(0, count, step), titles[::step], size="small", rotation=0 if few else 90)
    ax.tick_params(axis="x", labeltop=sheet.own, length=0)
    shrink = min(250 / sheet.in_points(ax.bbox.height), 1)
    ax.figure.colorbar(image, ax=ax, label=_TITLES[kind], shrink=shrink, anchor=(0, 1))
    return sheet


def correlation_circle(
    model: Model,
    *,
    components: Components = (0, 1),
    rotation: str | None = None,
    variables: Variables = 15,
    supplementary: Supplementary | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each variable's correlations with two components, inside the unit circle.

    An arrow that reaches the circle is a variable that the two components explain in full.
    `variables` chooses the arrows. Other variables are dots, and constant ones are left out.
    `supplementary` is a result of `PCA.supplementary`, whose correlations are dashed arrows.
    """
    view, columns = models.view_of(model, components, 2, rotation), models.columns_of(model)
    if rotation == "promax":
        raise ValueError(
            "the circle needs uncorrelated components, which those of promax are not; use "
            "'varimax', or plot the loadings"
        )
    tips = _loadings(view, "correlation", rotation)[:, view.positions]
    lengths, names = np.hypot(*tips.T), variable_names(columns)
    chosen = choose_variables(columns, variables, lengths)
    chosen = chosen[models.largest(lengths[chosen], int(np.isfinite(lengths[chosen]).sum()))]
    others = np.delete(tips, chosen, axis=0)
    others, named = others[np.isfinite(others[:, 0])], [names[j] for j in chosen]
    extra = None
    if supplementary is not None:
        extra = supplementary_part(supplementary, "correlations", view).dropna()

    sheet = Sheet(ax, (6.6, 5.2))
    ax, angles = sheet.ax, np.linspace(0, 2 * np.pi, 181)
    ax.plot(np.cos(angles), np.sin(angles), color=GREY, lw=1, zorder=0)
    canvas.cross_hairs(ax)
    if len(others):
        diameter, opacity = dot_style(len(others))
        dots = ax.scatter(
            others[:, 0], others[:, 1], s=diameter**2, color=BLUE, alpha=opacity, linewidths=0
        )
        sheet.entries.append((dots, f"{len(others):,} other variable{'s' * (len(others) > 1)}"))
    if extra is not None:
        canvas.add_arrows(sheet, extra.to_numpy(), list(map(wording, extra.index)), extra=True)
    canvas.add_arrows(sheet, tips[chosen], named)
    ticks, width, height = np.linspace(-1, 1, 5), 1.15 if sheet.has_key else 1.5, 1.15
    ax.set(xlabel=view.titles[0], ylabel=view.titles[1], xticks=ticks, yticks=ticks)
    # Limits that may widen, as constrained layout clips what is around a box of a fixed shape.
    ax.dataLim.set_points(np.array([[-width, -height], [width, height]]))
    ax.margins(0)
    ax.autoscale()
    canvas.equal_axes(ax)
    return sheet.finish()


def supplementary_part(result: Supplementary, part: str, view: View) -> pd.DataFrame:
    """Its "correlations" or "centroids" on the components in view."""
    if not isinstance(result, Supplementary):
        raise TypeError(
            f"supplementary must be the result of pca.supplementary(X, extra), not "
            f"{type(result).__name__}"
        )
    frame: pd.DataFrame = getattr(result, part)
    if not set(view.labels) <= set(frame.columns):
        raise ValueError(
            f"supplementary has no {' and '.join(view.labels)}; make it from the same model, with "
            "the same rotation"
        )
    if frame.empty:
        raise ValueError(
            "supplementary has no numbers to correlate; plot.scores draws its categories"
            if part == "correlations"
            else "supplementary has no categories. correlation_circle draws numbers; if they name "
            "groups, convert them with astype('category')"
        )
    return frame[view.labels]
