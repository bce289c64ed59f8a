"""Labels that keep out of each other's way. Importing this module imports matplotlib."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation, Text

from .._base import Array
from ._style import DARK_GREY

#: The directions in which a name looks for room, from the outward one, and how many points away.
_TURNS = np.radians([0, 20, -20, 45, -45, 70, -70, 90, -90, 120, -120, 150, -150, 180])
_GAPS = np.array([3, 10, 18, 28, 40, 55, 75])
#: What a place costs, in points of distance, if a line crosses it, and at most for covering dots.
_STRUCK, _COVERS = 100, 20
_CELL, _TOUCHING = 1.5, 6  # in points
_NOTE_SIZE = 7
#: A number goes one way from its bar, and is hidden sooner than be struck through.
_OF_BARS = {"above": (0, 1), "right": (1, 1)}


class Note(Annotation):
    """What a plot leaves out, below the right end of its axis. It counts the hidden names too."""

    def __init__(self, ax: Axes, notes: list[str], panels: Sequence[Axes]) -> None:
        place: Any = ("axes fraction", ax.xaxis.label)
        super().__init__("", (1, 0), (0, -2), place, "offset points", annotation_clip=False)
        self.notes = notes
        self.arrangers = [a for panel in panels for a in panel.artists if isinstance(a, Arranger)]
        self.set(ha="right", va="top", size=_NOTE_SIZE, color=DARK_GREY, clip_on=False, zorder=5)
        # A blank keeps the line free for names that are hidden when the figure is drawn.
        self.set_text("; ".join(notes) or " " * any(a.wanted for a in self.arrangers))
        self.height = _NOTE_SIZE + 2 if self.get_text() else 0
        if self.height:
            ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        hidden = max((arranger.hidden for arranger in self.arrangers), default=0)
        unnamed = [f"no room for {hidden:,} name{'s' * (hidden > 1)}"] if hidden else []
        self.set_text("; ".join(self.notes + unnamed) or " ")
        super().draw(renderer)


class Arranger(Artist):
    """Places its labels whenever the axes are drawn, so they follow a zoom or a new figure size."""

    zorder = -1  # before the labels themselves

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[tuple[Annotation, str]] = []
        self.shafts: list[Array] = []  # each the two ends of an arrow
        self.wanted = self.hidden = 0  # how many names were asked for, and found no room
        self.set_in_layout(False)

    @classmethod
    def of(cls, ax: Axes) -> Arranger:
        arranger = next((artist for artist in ax.artists if isinstance(artist, cls)), None)
        if arranger is None:
            ax.add_artist(arranger := cls())
        return arranger

    def add(self, point: Array, text: str, place: str, **style: Any) -> None:
        """`place` is "beside" or "on" for a name, and "above" or "right" for a bar's number."""
        ax = self.axes
        assert isinstance(ax, Axes)
        halo = withStroke(linewidth=2.5, foreground=ax.get_facecolor(), alpha=0.9)
        leader = {"arrowstyle": "-", "color": DARK_GREY, "lw": 0.6, "ls": ":", "shrinkA": 0}
        label = ax.annotate(
            text, tuple(point), (0, 0), textcoords="offset points", arrowprops=leader
        )
        label.set(bbox={"pad": 0, "visible": False})  # the leader stops at the box
        label.set(ha="center", va="center", size="small", path_effects=[halo], zorder=4)
        label.set(in_layout=False, snap=False, **style)  # snapping would bend an E or an H
        self.labels.append((label, place))

    def _obstacles(self, ax: Axes, pixels: float) -> tuple[_Density, _Density]:
        """The lines, and then what matters less: the dots, and the faint lines behind them."""
        lines = [_along(ax.transData.transform(shaft), pixels) for shaft in self.shafts]
        dots = [ax.transData.transform(np.asarray(c.get_offsets())) for c in ax.collections]
        for line in ax.lines:
            points = line.get_transform().transform(line.get_path().vertices)
            if line.get_linestyle() == "None":
                dots.append(points)
            else:
                (lines if line.get_zorder() > 1 else dots).append(_along(points, pixels))
        return _Density(ax, _CELL * pixels, lines), _Density(ax, _CELL * pixels, dots)

    def draw(self, renderer: Any) -> None:
        ax = self.axes
        assert isinstance(ax, Axes)
        pixels = renderer.points_to_pixels(1)
        middle = ax.transData.transform((0, 0))
        if not ax.bbox.contains(*middle):
            middle = ax.bbox.get_points().mean(axis=0)
        lines, dots = self._obstacles(ax, pixels)
        anchors = ax.transData.transform(
            np.reshape([label.xy for label, _ in self.labels], (-1, 2))
        )
        boxes, leaders = np.empty((0, 2, 2)), np.empty((0, 2))
        self.hidden = self.wanted - sum(place not in _OF_BARS for _, place in self.labels)
        for (label, place), anchor in zip(self.labels, anchors, strict=True):
            label.set_visible(True)
            if not ax.bbox.padded(1).contains(*anchor):  # matplotlib hides it
                continue
            half = np.array(Text.get_window_extent(label, renderer).size) / 2 + pixels
            offsets, gaps, costs = _places(place, anchor - middle, half, pixels)
            low, high = anchor + offsets - half, anchor + offsets + half
            struck = lines.within(low, high) > 0
            costs = costs + _STRUCK * struck + np.minimum(5 * dots.within(low, high), _COVERS)
            # A name that touches another named point would seem to be that one's.
            others, near = anchors[(anchors != anchor).any(axis=1)], _TOUCHING * pixels
            touches = _overlap(low[:, None] - near, high[:, None] + near, others, others)
            costs += _STRUCK / 2 * touches.any(axis=1) * (place == "beside")
            free = ((low >= ax.bbox.min) & (high <= ax.bbox.max)).all(axis=1)
            free &= ~_overlap(low[:, None], high[:, None], boxes[:, 0], boxes[:, 1]).any(axis=1)
            free &= ~_overlap(low[:, None], high[:, None], leaders, leaders).any(axis=1)
            free &= ~(struck & (place in _OF_BARS))
            # A leader crosses no name, unless it starts under that one.
            apart = boxes[~_overlap(anchor, anchor, boxes[:, 0], boxes[:, 1])]
            for best in np.flatnonzero(free)[np.argsort(costs[free], kind="stable")]:
                led = place not in _OF_BARS and gaps[best] > _GAPS[0]
                leader = anchor + offsets[best] * np.linspace(0, 1, 40 * led)[:, None]
                if not _overlap(leader[:, None], leader[:, None], apart[:, 0], apart[:, 1]).any():
                    label.xyann = tuple(offsets[best] / pixels)
                    assert label.arrow_patch is not None
                    label.arrow_patch.set_visible(bool(led))
                    boxes = np.concatenate([boxes, [[low[best], high[best]]]])
                    leaders = np.concatenate([leaders, leader])
                    break
            else:
                label.set_visible(False)
                self.hidden += place not in _OF_BARS


class _Density:
    """Counts the points within boxes, from their running sums over a grid."""

    def __init__(self, ax: Axes, cell: float, points: list[Array]) -> None:
        self.origin, self.cell = ax.bbox.min, cell
        self.shape = (np.array(ax.bbox.size) / cell).astype(int) + 1
        cells = np.floor((np.concatenate([np.empty((0, 2)), *points]) - self.origin) / cell)
        cells = cells[((cells >= 0) & (cells < self.shape)).all(axis=1)].astype(int)
        self.sums = np.zeros(self.shape + 1, int)
        np.add.at(self.sums, tuple(cells.T + 1), 1)
        self.sums = self.sums.cumsum(axis=0).cumsum(axis=1)

    def within(self, low: Array, high: Array) -> Array:
        corners = np.floor((np.array([low, high]) - self.origin) / self.cell)
        corners[1] += 1
        (left, bottom), (right, top) = np.clip(corners, 0, self.shape).astype(int).swapaxes(1, 2)
        sums = self.sums
        return np.asarray(
            sums[right, top] - sums[left, top] - sums[right, bottom] + sums[left, bottom]
        )


def _along(path: Array, spacing: float) -> Array:
    """Points along a line that may have gaps. A step that leaves the figure gets fewer."""
    steps = np.diff(path, axis=0)
    counts = np.minimum(np.nan_to_num(np.hypot(*steps.T), posinf=0) / spacing + 1, 3000).astype(int)
    segments = np.repeat(np.arange(len(steps)), counts)
    shares = (np.arange(len(segments)) - (counts.cumsum() - counts)[segments]) / counts[segments]
    return np.asarray(path[segments] + shares[:, None] * steps[segments])


def _overlap(low: Array, high: Array, other_low: Array, other_high: Array) -> Array:
    return np.asarray(((high > other_low) & (low < other_high)).all(axis=-1))


def _places(place: str, outward: Array, half: Array, pixels: float) -> tuple[Array, Array, Array]:
    """Where the centre of a box could go, the gap that each place leaves, and what it costs."""
    if place in _OF_BARS:
        gaps, direction = np.arange(0.5, 24 if place == "above" else 5, 2), _OF_BARS[place]
        return (half + gaps[:, None] * pixels) * direction, gaps, gaps
    angles = np.arctan2(outward[1], outward[0]) + _TURNS
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    touching = half * np.clip(2 * directions, -1, 1)  # the point is then on the edge of the box
    offsets = (touching + _GAPS[:, None, None] * pixels * directions).reshape(-1, 2)
    gaps, costs = np.repeat(_GAPS, len(_TURNS)), np.add.outer(_GAPS, 3 * np.abs(_TURNS)).ravel()
    if place == "on":
        return np.vstack([[0, 0], offsets]), np.r_[0, gaps], np.r_[-2 * _STRUCK, 20 * costs]
    return offsets, gaps, costs
