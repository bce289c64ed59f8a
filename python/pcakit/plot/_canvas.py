"""Drawing with matplotlib, which is imported only when a plot is made."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from .._base import Array
from ._cloud import MOST_LABELS, Cloud
from ._sheet import Axes, Sheet, literal
from ._style import BLACK, DARK_GREY, GRADIENT, GREY, PALETTE, WINE, dashes, wrapped
from ._variables import MOST_BARS, Axis, runs

#: Shapes repeat with another period than colours, so no two groups share both.
MARKERS = "o^sDvPX*<"
#: More dots than this are drawn as a bitmap, to keep vector files small.
MOST_VECTOR_DOTS = 5000
#: A longer name of a group is replaced by a number where it is written among the points.
_LONGEST_TAG = 12
#: Names with more characters in all would hide their arrows, and go into the legend instead.
_MOST_WRITTEN = 330
#: The names of bars shrink to this size before some are left out. A line takes 1.25 times its size.
_SMALLEST_NAME, _LEADING = 5.5, 1.25

#: How each kind of name looks, so that they cannot be mistaken for each other.
ROW: dict[str, Any] = {"color": DARK_GREY, "style": "italic", "size": "x-small"}
VARIABLE: dict[str, Any] = {"color": BLACK}
SUPPLEMENTARY: dict[str, Any] = {"color": WINE, "weight": "bold"}
LIMIT: dict[str, Any] = {"color": BLACK, "ls": "--", "lw": 1}


def add_names(
    ax: Axes, points: Array, names: Sequence[str], style: dict[str, Any], place: str = "beside"
) -> None:
    """Names at points, the most important first. One that finds no room is hidden."""
    from ._labels import Arranger

    if len(names):
        arranger = Arranger.of(ax)
        arranger.wanted += len(names) * (place in ("beside", "on"))
        for point, name in zip(points[:MOST_LABELS], names, strict=False):
            arranger.add(point, literal(wrapped(name)), place, **style)


def add_row_names(ax: Axes, cloud: Cloud) -> None:
    rows, names, wanted = cloud.named
    drawn = np.flatnonzero(cloud.complete[rows])
    if len(drawn):
        ax.margins(0.09)
    unwritten = [""] * (wanted - len(rows))  # which are counted as hidden
    add_names(ax, cloud.points[rows[drawn]], [names[i] for i in drawn] + unwritten, ROW)


def add_arrows(
    sheet: Sheet, tips: Array, names: Sequence[str], origin: Array | float = 0, extra: bool = False
) -> None:
    """Named arrows from a common origin. Those of `extra` variables are dashed."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import FancyArrowPatch

    from ._labels import Arranger

    ax, start, font = sheet.ax, np.zeros(2) + origin, SUPPLEMENTARY if extra else VARIABLE
    line: dict[str, Any] = {"color": font["color"], "ls": "--" if extra else "-", "lw": 1}
    head: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": 0, "shrinkB": 0}
    for tip in tips:
        ax.add_artist(FancyArrowPatch(tuple(start), tuple(tip), zorder=3, **head, **line))
        Arranger.of(ax).shafts.append(np.array([start, tip]))
    ax.update_datalim(start + 1.2 * (tips - start))  # with room for the names
    ax.autoscale_view()
    if extra:
        sheet.entries.append((Line2D([], [], **line), "supplementary"))
    elif len(names) <= len(ascii_uppercase) and sum(map(len, names)) > _MOST_WRITTEN:
        for letter, name in zip(ascii_uppercase, names, strict=False):
            sheet.entries.append((Line2D([], [], ls=""), f"{letter}: {name}"))
        names, sheet.has_key = ascii_uppercase[: len(names)], True
    add_names(ax, tips, names, font)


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


def date_axis(axis: Any) -> None:
    """Ticks that say only what changes, with the rest at the end of the axis."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=4, maxticks=9)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def sheet_of_rows(ax: Axes | None, names: Sequence[str], least: float = 17) -> Sheet:
    """Axes with a named row for each variable, from the top down, each at `least` points high."""
    from matplotlib import rcParams

    many = len(names) > MOST_BARS
    texts = [wrapped(name, 34 if ax else 100 if many else 44) for name in names]
    lines = np.array([text.count("\n") + 1 for text in texts])
    # Neighbours each take half of their lines from the pitch between them.
    depth = float((lines[1:] + lines[:-1]).max(initial=2) / 2 if len(lines) > 1 else lines[0])
    size = 7 if many else rcParams["font.size"] * (0.85 if depth > 1 else 1)
    pitch = depth * size * _LEADING + (0.5 if many else 4)
    pitch = pitch if many else max(pitch, least)
    sheet = Sheet(ax, (6.4, max(0.9 + pitch * len(names) / 72, 2.4)))
    ax = sheet.ax
    room = (
        sheet.in_points(ax.figure.bbox.height) - 60
        if sheet.own
        else sheet.in_points(ax.bbox.height) - 45  # less a legend and a note
    )
    fitting = max(room, 10) / len(names) / depth / _LEADING
    step = int(np.ceil(_SMALLEST_NAME / fitting))
    if step > 1:
        step = int(np.ceil(7 / fitting))
        sheet.notes.append(f"1 in {step:,} variables named")
    named = [literal(text) for text in texts[::step]]
    ax.set_yticks(range(0, len(names), step), named, size=min(size, fitting * step))
    ax.set_ylim(len(names) - 0.4, -0.6)
    widest = max(label.get_window_extent().width for label in ax.get_yticklabels())
    sheet.grow(sheet.in_points(widest) - 80)
    return sheet


def along(axis: Axis, chosen: Array, *values: Array) -> list[Array]:
    """The chosen places in order, and their values, with NaN wherever a curve must break."""
    order = runs(axis.places)
    drawn = np.isin(order, chosen)
    return [axis.places[order], *(np.where(drawn, each[order], np.nan) for each in values)]


def add_curve(ax: Axes, places: Array, values: Array, **style: Any) -> Any:
    """A line, with dots if there are few points, or else on those that have no neighbour."""
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    dotted = ~gaps[1:-1] & ((gaps[:-2] & gaps[2:]) | (len(values) <= MOST_BARS))
    dots: dict[str, Any] = (
        {"marker": "o", "ms": 3, "markevery": dotted.tolist()} if dotted.any() else {}
    )
    return ax.plot(places, values, lw=1.2, **dots, **style)[0]


def name_axis(ax: Axes, axis: Axis) -> None:
    """Falling places, as wavenumbers often are, run from right to left."""
    ax.set_xlabel(literal(axis.title))
    if axis.places.dtype.kind == "M":
        date_axis(ax.xaxis)
    elif (np.diff(axis.places) < 0).all():
        ax.xaxis.set_inverted(True)


def draw_cloud(sheet: Sheet, cloud: Cloud, ax: Axes | None = None, outlined: bool = False) -> None:
    """If the groups are `outlined`, the legend shows the style of each one's line too."""
    from matplotlib.lines import Line2D

    ax = ax or sheet.ax
    for i, group in enumerate(cloud.groups):
        rows, marker = cloud.shown_of(group), MARKERS[i % len(MARKERS)]
        size, alpha = cloud.dot_styles(group)
        paint: dict[str, Any] = {"color": group.colour}
        if group.values is not None:
            paint = {"c": _shades(group.values[rows]), "cmap": GRADIENT}
        paint["alpha"] = alpha if len(rows) else None
        dots = ax.scatter(
            cloud.points[rows, 0],
            cloud.points[rows, 1],
            s=size**2,
            marker=marker,
            linewidths=0,
            zorder=1 if group.colour == GREY else 2 - len(rows) / len(cloud.shown),  # small on top
            rasterized=len(cloud.shown) > MOST_VECTOR_DOTS,
            **paint,
        )
        if group.values is not None:
            _add_colour_bar(sheet, ax, dots, cloud.title, group.values.dtype.kind == "M")
        elif group.name or len(cloud.groups) > 1:
            line: Any = dashes(i) if outlined and group.colour != GREY else ""
            handle = Line2D([], [], color=group.colour, marker=marker, ms=5, ls=line, lw=1.3)
            sheet.entries.append((handle, group.name))
    if cloud.note not in sheet.notes:
        sheet.notes.append(cloud.note)


def tag_groups(sheet: Sheet, cloud: Cloud) -> None:
    """Where colours repeat, writes each group's name, or a number for it, at its middle."""
    groups = [group for group in cloud.groups if group.colour != GREY]
    if len(groups) <= len(PALETTE):
        return
    tags = [group.name for group in groups]
    if max(map(len, tags)) > _LONGEST_TAG:
        tags = [str(i + 1) for i in range(len(groups))]
        for i, tag in enumerate(tags):
            sheet.entries[i] = sheet.entries[i][0], f"{tag}: {groups[i].name}"
    for group, tag in zip(groups, tags, strict=True):
        if len(points := cloud.points[group.members & cloud.complete]):
            style = {"color": BLACK, "weight": "bold", "size": "x-small"}
            add_names(sheet.ax, np.median(points, axis=0)[None], [tag], style, "on")


def finish_cloud(sheet: Sheet, cloud: Cloud) -> Axes:
    add_row_names(sheet.ax, cloud)
    title = "" if sheet.has_colour_bar else cloud.title
    return sheet.finish(title, beside=len(cloud.groups) > 1 or bool(title))


def _shades(values: Array) -> Array:
    from matplotlib.dates import date2num

    return np.asarray(date2num(values) if values.dtype.kind == "M" else values)  # type: ignore[no-untyped-call]


def _add_colour_bar(sheet: Sheet, ax: Axes, dots: Any, title: str, dates: bool) -> None:
    from matplotlib.cm import ScalarMappable

    opaque = ScalarMappable(dots.norm, dots.cmap)
    bar = ax.figure.colorbar(opaque, ax=ax, label=literal(wrapped(title, 44)))
    sheet.has_colour_bar = True
    sheet.grow(50)
    if dates:
        from matplotlib.dates import AutoDateFormatter, AutoDateLocator

        bar.locator = locator = AutoDateLocator(minticks=4, maxticks=9)  # type: ignore[no-untyped-call]
        bar.formatter = AutoDateFormatter(locator)  # type: ignore[no-untyped-call]
