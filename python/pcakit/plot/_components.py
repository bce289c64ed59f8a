"""The components: their shares of the variance, and how the variables relate to them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base import Array, flag, probability
from .._pca import Components
from . import _canvas as canvas
from . import _models as models
from ._canvas import Axes
from ._models import Model, Variables
from ._style import BLACK, BLUE, GREY, PALETTE, RED, colour, dot_style, portion

#: More variables than this are drawn as curves, as suits a spectrum.
MOST_BARS = 50
MOST_SCREE_BARS = 60

_TITLES = {
    "weight": "Weight",
    "loading": "Loading",
    "rotation": "Factor in the scores",
    "correlation": "Correlation with the scores",
    "cos2": "Share of the variable explained (cos²)",
    "contribution": "Contribution (%)",
}


def scree(
    model: Model,
    *,
    threshold: float | None = None,
    cumulative: bool = True,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each component's share of the variance as a bar, with the running total.

    After ``PCA("cv")``, the error of held-out cells is drawn too, against an axis on the right.

    Parameters
    ----------
    threshold : float, optional
        Mark this share, between 0 and 1, and the fewest components that explain more.
    cumulative : bool
        Draw the running total.
    log : bool
        Use a logarithmic scale, on which the small components can be compared.
    """
    axes = models.fitted_axes(models.decomposition_of(model))
    ratios = axes.explained_variance_ratio
    shares, totals = 100 * ratios, 100 * ratios.cumsum()
    level = None if threshold is None else 100 * probability("threshold", threshold)
    cumulative, k = flag("cumulative", cumulative), len(shares)
    if flag("log", log) and not (shares > 0).any():
        raise ValueError("the data has no variance to show on a logarithmic scale")

    ax, numbers = canvas.open_axes(ax), np.arange(1, k + 1)
    if k <= MOST_SCREE_BARS:
        bars: Any = ax.bar(numbers, shares, color=BLUE)
    else:  # one outline is quicker than thousands of bars, and has no moiré
        bars = ax.stairs(shares, np.arange(k + 1) + 0.5, fill=True, color=BLUE)
    entries: canvas.Entries = [(bars, "each component")]
    if cumulative:
        marker = "o" if k <= MOST_SCREE_BARS else ""
        (curve,) = ax.plot(numbers, totals, color=RED, marker=marker, ms=4)
        entries.append((curve, "cumulative"))
    if level is not None:
        needed = int(np.searchsorted(totals, level, side="right")) + 1
        verdict = f"{needed:,} component{'s' * (needed > 1)}" if needed <= k else "not reached"
        line = ax.axhline(level, color=BLACK, ls="--", lw=1)
        entries.append((line, f"{level:g}%: {verdict}"))
        if needed <= k:
            ax.axvline(needed, color=BLACK, ls=":", lw=1)
    if log:
        ax.set_yscale("log")
        ax.set_ylim(shares[shares > 0].min() / 2, 1.5 * ax.dataLim.y1)
    ax.set_xlim(0.4 - k / 100, k + 0.6 + k / 100)
    ax.yaxis.set_major_formatter("{x:g}%")
    ax.set_ylabel("Share of the variance")
    canvas.count_axis(ax, "Component")
    if len(errors := getattr(axes, "rmsep", np.empty(0))):
        entries.append(_add_cv_curve(ax, errors, k))
    canvas.add_legend(ax, entries if len(entries) > 1 else [], loc="center right")
    return ax


def _add_cv_curve(ax: Axes, errors: Array, kept: int) -> tuple[Any, str]:
    """Draws the errors from 0 components to some way past the best, after which they soar."""
    best = int(errors.argmin())
    errors = errors[: max(2 * best, best + 5, kept) + 1]
    right = ax.twinx()
    marker = "s" if len(errors) <= MOST_SCREE_BARS else ""
    (curve,) = right.plot(np.arange(len(errors)), errors, color=BLACK, marker=marker, ms=3, lw=1)
    right.plot(best, errors[best], "o", mfc="none", mec=BLACK, ms=10)
    right.set_ylim(0, min(1.05 * errors.max(), 1.5 * errors[0]))
    right.set_ylabel("Error of a held-out cell (RMSEP)")
    ax.set_xlim(-0.4, max(len(errors) - 1, kept) + 0.6)
    return curve, f"held-out error, least with {best:,}"


def loadings(
    model: Model,
    components: Components | None = None,
    *,
    kind: str = "weight",
    rotation: str | None = None,
    variables: Variables = 20,
    ax: Axes | None = None,
) -> Axes:
    """The loadings as bars, or as curves over the columns if more than 50 `variables` are shown.

    Parameters
    ----------
    components : int, str or a list of up to 7 of them, optional
        By default, the first two.
    kind, rotation
        As for `PCA.loadings`, or for `PLS.loadings`, which has no rotation.
    """
    pca = models.decomposition_of(model)
    wanted = range(pca.n_components_)[:2] if components is None else components
    positions = models.positions_of(pca, wanted)
    if not 1 <= len(positions) <= len(PALETTE):
        raise ValueError(f"components must name 1 to {len(PALETTE)} of them, not {len(positions)}")
    frame = (
        pca.loadings(kind) if rotation is None else models.pca_of(model).loadings(kind, rotation)
    )
    values = frame.iloc[:, positions].to_numpy()
    chosen = models.choose_variables(models.columns_of(pca), variables, np.abs(values).max(axis=1))
    names, entries = models.variable_names(pca), canvas.Entries()
    # A rotation moves variance between the components, so their shares no longer apply.
    titles = [
        f"PC{i + 1}, {rotation}" if rotation else models.component_title(pca, i) for i in positions
    ]

    if len(chosen) <= MOST_BARS:
        ax = canvas.open_axes(ax, canvas.bar_chart_size(len(chosen)))
        height = 0.8 / len(positions)
        for i, title in enumerate(titles):
            places = np.arange(len(chosen)) - 0.4 + (i + 0.5) * height
            entries.append((ax.barh(places, values[chosen, i], height, color=colour(i)), title))
        ax.axvline(0, color=GREY, lw=0.8)
        canvas.name_rows(ax, [names[j] for j in chosen])
        ax.set_xlabel(_TITLES[kind])
        # Bars can fill every corner, so the legend gets a strip of its own below them.
        strip = (12 + 14 * ((len(titles) + 1) // 2)) / (ax.bbox.height * 72 / ax.figure.dpi)
        ax.set_ylim(len(chosen) / (1 - min(strip, 0.5)) - 0.5, -0.6)
        canvas.add_legend(ax, entries, loc="lower center", ncols=2)
    else:
        ax, chosen = canvas.open_axes(ax), np.sort(chosen)
        for i, title in enumerate(titles):
            (curve,) = ax.plot(chosen, values[chosen, i], color=colour(i), lw=1, alpha=0.85)
            entries.append((curve, title))
        ax.axhline(0, color=GREY, lw=0.8)
        ticks = np.linspace(chosen[0], chosen[-1], 7).round().astype(int)
        ax.set_xticks(ticks, [canvas.literal(names[j]) for j in ticks], rotation=30, ha="right")
        ax.set_ylabel(_TITLES[kind])
        canvas.add_legend(ax, entries)
    canvas.add_note(ax, portion(len(chosen), len(names), "variables"))
    return ax


def correlation_circle(
    model: Model,
    *,
    components: Components = (0, 1),
    variables: Variables = 15,
    ax: Axes | None = None,
) -> Axes:
    """Each variable's correlations with two components, inside the unit circle.

    An arrow that reaches the circle is a variable that the two components explain in full.
    `variables` chooses the arrows. Other variables are dots, and constant ones are left out.
    """
    pca = models.pca_of(model)
    positions = models.axes_of(pca, components, 2)
    tips = pca.loadings("correlation").iloc[:, positions].to_numpy()
    lengths, names = np.hypot(*tips.T), models.variable_names(pca)
    chosen = models.choose_variables(models.columns_of(pca), variables, lengths)
    chosen = chosen[models.largest(lengths[chosen], int(np.isfinite(lengths[chosen]).sum()))]
    others = np.delete(tips, chosen, axis=0)

    ax = canvas.open_axes(ax, (6, 5.2))
    angles = np.linspace(0, 2 * np.pi, 181)
    ax.plot(np.cos(angles), np.sin(angles), color=GREY, lw=1)
    canvas.cross_hairs(ax)
    diameter, opacity = dot_style(len(others))
    ax.scatter(others[:, 0], others[:, 1], s=diameter**2, color=BLUE, alpha=opacity, linewidths=0)
    canvas.add_arrows(ax, tips[chosen], [names[j] for j in chosen])
    across, up = (models.component_title(pca, i) for i in positions)
    ticks = np.linspace(-1, 1, 5)
    ax.set(xlabel=across, ylabel=up, xticks=ticks, yticks=ticks, aspect="equal")
    ax.set(xlim=(-1.45, 1.45), ylim=(-1.2, 1.2))
    return ax
