"""Labels that keep out of each other's way. Importing this module imports matplotlib."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Bbox

from .._base import Array

_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
_GAPS = (3, 13, 24)  # in points


class Labels(Artist):
    """Places its labels whenever the axes are drawn, so they follow a zoom or a new figure size."""

    zorder = -1  # before the labels themselves

    def __init__(self) -> None:
        super().__init__()
        self.labels: list[Annotation] = []
        self.obstacles: list[Array] = []  # points that a label had better not cover
        self.set_in_layout(False)

    def add(self, ax: Axes, point: Array, text: str, color: str) -> None:
        halo = withStroke(linewidth=2.5, foreground=ax.get_facecolor(), alpha=0.85)
        leader = {"arrowstyle": "-", "color": color, "lw": 0.7, "ls": ":", "shrinkA": 0}
        label = ax.annotate(
            text, tuple(point), (0, 0), textcoords="offset points", arrowprops=leader
        )
        label.set(color=color, bbox={"pad": 0, "visible": False})  # the leader stops at the box
        label.set(ha="center", va="center", size="small", path_effects=[halo], zorder=4)
        label.set_in_layout(False)
        self.labels.append(label)

    def draw(self, renderer: Any) -> None:
        ax = self.axes
        assert isinstance(ax, Axes)
        pixels = renderer.points_to_pixels(1)
        anchors = ax.transData.transform([label.xy for label in self.labels])
        middle = ax.transData.transform((0, 0))
        if not ax.bbox.contains(*middle):
            middle = ax.bbox.get_points().mean(axis=0)
        legend = ax.get_legend()
        taken = [legend.get_window_extent(renderer)] if legend else []
        obstacles = ax.transData.transform(self.obstacles)
        for label, anchor in zip(self.labels, anchors, strict=True):
            label.set_visible(True)
            half = np.array(Text.get_window_extent(label, renderer).size) / 2 + pixels / 2
            centres = anchor + _offsets(anchor - middle, half, pixels)
            low, high = centres - half, centres + half
            free = ((low >= ax.bbox.min) & (high <= ax.bbox.max)).all(axis=1)
            for box in taken:
                free &= ((high <= box.min) | (low >= box.max)).any(axis=1)
            label.set_visible(bool(free.any()))
            if free.any():
                covers = (np.abs(obstacles - centres[:, None]) < half).all(axis=2).any(axis=1)
                best = int(np.argmax(free * (2 - covers)))
                label.xyann = tuple((centres[best] - anchor) / pixels)
                assert label.arrow_patch is not None
                label.arrow_patch.set_visible(best >= len(_TURNS))
                taken.append(Bbox([low[best], high[best]]))


def _offsets(outward: Array, half: Array, pixels: float) -> Array:
    """Where the centre of a box could go: near and outward first, then round the point."""
    angles = np.arctan2(outward[1], outward[0]) + _TURNS
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    touching = half * np.clip(2 * directions, -1, 1)  # the point is then on the edge of the box
    return np.vstack([touching + gap * pixels * directions for gap in _GAPS])
