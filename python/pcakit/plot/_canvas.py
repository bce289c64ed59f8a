"""Drawing with matplotlib, which is imported only when a plot is made."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import Array, import_extra
from ._cloud import Cloud
from ._style import BLACK, GRADIENT, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

#: Shapes repeat with another period than colours, so no two groups share both.
MARKERS = "o^sDvPX*"
#: More labels than this would not find room, and looking for it takes time.
MOST_LABELS = 200
#: More dots than this are drawn as a bitmap, to keep vector files small.
MOST_VECTOR_DOTS = 5000

Entries = list[tuple[Any, str]]  # a legend's handles, each with its text


def open_axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Call this after checking the input, so that an error leaves no empty figure behind."""
    if ax is not None:
        if not hasattr(ax, "transData"):
            raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    fresh: Axes = pyplot.subplots(figsize=size, layout="constrained")[1]
    fresh.spines[["top", "right"]].set_visible(False)
    return fresh


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    from matplotlib import rcParams

    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def add_legend(ax: Axes, entries: Entries, title: str = "", **options: Any) -> None:
    if not entries:
        return
    options = {"loc": "best", "ncols": 1 + len(entries) // 13, "fontsize": "small", **options}
    handles, blanks = [handle for handle, _ in entries], ["-"] * len(entries)
    legend = ax.legend(
        handles, blanks, title=literal(title) or None, title_fontsize="small", **options
    )
    # Set afterwards, as some versions drop an entry whose text starts with an underscore.
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(literal(name))


def add_note(ax: Axes, *notes: str) -> None:
    """Write above the top right corner, which leaves the title to the caller."""
    if text := "; ".join(filter(None, notes)):
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points"}
        ax.annotate(text, (1, 1), (-2, 1), ha="right", va="bottom", size=7, color="#666", **place)


def add_labels(
    ax: Axes, points: Array, names: Sequence[str], color: str = BLACK, avoid: Array | None = None
) -> None:
    """Names beside points, the most important first. One that finds no room is hidden."""
    from ._labels import Labels

    arranger = next((a for a in ax.artists if isinstance(a, Labels)), None)
    if arranger is None:
        ax.add_artist(arranger := Labels())
    arranger.obstacles.extend(points if avoid is None else avoid)
    for point, name in zip(points[:MOST_LABELS], names, strict=False):
        arranger.add(ax, point, literal(name), color)


def add_arrows(ax: Axes, tips: Array, names: Sequence[str], origin: Array | float = 0) -> None:
    """Named arrows from a common origin."""
    from matplotlib.patches import FancyArrowPatch

    start = np.zeros(2) + origin
    style: dict[str, Any] = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "lw": 1, "zorder": 3}
    for tip in tips:
        arrow = FancyArrowPatch(tuple(start), tuple(tip), mutation_scale=9, color=BLACK, **style)
        ax.add_artist(arrow)
    ax.update_datalim(start + 1.15 * (tips - start))  # with room for the names
    ax.autoscale_view()
    shafts = start + np.linspace(0, 1, 25)[:, None, None] * (tips - start)
    add_labels(ax, tips, names, avoid=shafts.reshape(-1, 2))


def equal_axes(ax: Axes, aspect: float = 1) -> None:
    shared = len(ax.get_shared_x_axes().get_siblings(ax) + ax.get_shared_y_axes().get_siblings(ax))
    # Widening the limits keeps a thin cloud's plot from being a sliver. Shared ones cannot widen.
    ax.set_aspect(aspect, adjustable="box" if shared > 2 else "datalim")


def cross_hairs(ax: Axes) -> None:
    for line in (ax.axhline, ax.axvline):
        line(0, color=GREY, lw=0.5, zorder=0)


def count_axis(ax: Axes, title: str) -> None:
    from matplotlib.ticker import MaxNLocator

    most: Any = 15 if ax.get_xlim()[1] < 16 else "auto"
    ax.xaxis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.set_xlabel(title)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """The ticks of a horizontal bar chart, from the top down."""
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def bar_chart_size(rows: int) -> tuple[float, float]:
    return 6.4, float(np.clip(1.2 + 0.24 * rows, 3, 30))


def draw_cloud(ax: Axes, cloud: Cloud) -> Entries:
    from matplotlib.lines import Line2D

    entries = []
    for i, group in enumerate(cloud.groups):
        rows, marker = cloud.shown_of(group), MARKERS[i % len(MARKERS)]
        share = len(rows) / len(cloud.shown)
        size, alpha = cloud.dot_styles(group)
        paint: dict[str, Any] = {"color": group.colour}
        if group.values is not None:
            paint = {"c": group.values[rows], "cmap": GRADIENT}
        paint["alpha"] = alpha if len(rows) else None
        dots = ax.scatter(
            cloud.points[rows, 0],
            cloud.points[rows, 1],
            s=size**2,
            marker=marker,
            linewidths=0,
            zorder=1 if group.colour == GREY else 2 - share,  # small groups on top
            rasterized=len(cloud.shown) > MOST_VECTOR_DOTS,
            **paint,
        )
        if group.values is not None:
            from matplotlib.cm import ScalarMappable

            opaque = ScalarMappable(dots.norm, dots.cmap)
            ax.figure.colorbar(opaque, ax=ax, label=literal(cloud.title))
        elif group.name or len(cloud.groups) > 1:
            entries.append((Line2D([], [], color=group.colour, marker=marker, ls=""), group.name))
    return entries
