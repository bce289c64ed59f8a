"""How the variance is shared among the components."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._base import flag, probability
from ._canvas import Entries, add_legend, count_axis, open_axes
from ._models import Model, pca_of
from ._style import BLACK, BLUE, RED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS = 60


def scree(
    model: Model,
    *,
    threshold: float | None = None,
    cumulative: bool = True,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each component's share of the variance as a bar, with the running total.

    Parameters
    ----------
    model : fitted PCA, PCR or PCRCV
    threshold : float, optional
        Mark this share, between 0 and 1, and the fewest components that explain more.
    cumulative : bool
        Draw the running total.
    log : bool
        Use a logarithmic scale, on which the small components can be compared.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Axes
    """
    table = pca_of(model).summary()
    shares, totals = 100 * table["ratio"].to_numpy(), 100 * table["cumulative"].to_numpy()
    level = None if threshold is None else 100 * probability("threshold", threshold)
    cumulative, k = flag("cumulative", cumulative), len(shares)
    if flag("log", log) and not (shares > 0).any():
        raise ValueError("the data has no variance to show on a logarithmic scale")

    ax, numbers = open_axes(ax), np.arange(1, k + 1)
    entries: Entries = []
    if k <= MOST_BARS:
        entries.append((ax.bar(numbers, shares, color=BLUE), "each component"))
    else:  # one outline is quicker than thousands of bars, and has no moiré
        outline = ax.stairs(shares, np.arange(k + 1) + 0.5, fill=True, color=BLUE)
        entries.append((outline, "each component"))
    if cumulative:
        (curve,) = ax.plot(numbers, totals, color=RED, marker="o" if k <= MOST_BARS else "", ms=4)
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
    count_axis(ax, "Component")
    add_legend(ax, entries if len(entries) > 1 else [], loc="center right")
    return ax
