"""The axes that one plot draws on, and what goes around them: the legend and the notes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import Array, import_extra
from ._style import wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

#: The points that matplotlib's usual margins leave to the left of, below and right of some axes.
_USUAL_MARGINS = 50, 36, 10
#: The most inches that a figure is made high, or grows by for its legend.
_MOST_INCHES = 22
_NARROW_LEGEND = 120  # in points


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    from matplotlib import rcParams

    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


class Sheet:
    """Make one after checking the input, so that an error leaves no empty figure behind."""

    def __init__(self, ax: Axes | None, size: tuple[float, float] = (6.4, 4.8)) -> None:
        self.own = ax is None
        if ax is None:
            pyplot = import_extra("matplotlib.pyplot", "plot")
            size = size[0], min(size[1], _MOST_INCHES)
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
            ax.spines[["top", "right"]].set_visible(False)
        elif not hasattr(ax, "transData"):
            raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
        self.ax: Axes = ax
        self.panels = [ax]
        self.entries: list[tuple[Any, str]] = []  # the legend's handles, each with its text
        self.notes: list[str] = []
        self.has_colour_bar = False
        self.has_key = False  # the legend has the names of the arrows

    @classmethod
    def of_panels(
        cls, ax: Any, heights: Sequence[float], size: tuple[float, float], columns: int = 1
    ) -> Sheet:
        """`ax` is divided into rows of these heights, unless it has an Axes for each panel."""
        count = len(heights) * columns
        if ax is None or hasattr(ax, "transData"):
            return cls(ax, size).divided(heights, columns)
        panels = list(np.ravel(ax))
        if len(panels) != count or not all(hasattr(panel, "transData") for panel in panels):
            raise TypeError(f"ax must be one matplotlib Axes to divide, or {count} of them")
        sheet = cls(panels[0])
        sheet.panels = panels
        return sheet

    def divided(self, heights: Sequence[float], columns: int = 1) -> Sheet:
        """The axes become the first panel. A single column of panels shares its x axis."""
        from matplotlib.gridspec import GridSpec

        ax, count = self.ax, len(heights) * columns
        if count == 1:
            return self
        figure: Any = ax.figure
        shape: dict[str, Any] = {"nrows": len(heights), "ncols": columns, "height_ratios": heights}
        if not _is_laid_out(ax):
            shape |= {"hspace": 0.15} if columns == 1 else {"hspace": 0.4, "wspace": 0.35}
        if (place := ax.get_subplotspec()) is not None:
            grid: Any = place.subgridspec(**shape)
        else:
            left, bottom, right, top = ax.get_position(original=True).extents
            grid = GridSpec(**shape, left=left, bottom=bottom, right=right, top=top)
        ax.set_subplotspec(grid[0])
        for i in range(1, count):
            self.panels.append(figure.add_subplot(grid[i], sharex=ax if columns == 1 else None))
            for side, spine in ax.spines.items():
                self.panels[-1].spines[side].set_visible(spine.get_visible())
        for panel in self.panels[:-1] if columns == 1 else ():
            panel.tick_params(labelbottom=False)
        return self

    def in_points(self, pixels: Any) -> Any:
        return np.multiply(pixels, 72 / self.ax.figure.dpi)

    def grow(self, width: float = 0, height: float = 0) -> None:
        """Adds these points to a figure of our own."""
        if self.own:
            figure: Any = self.ax.figure
            more = np.clip([width / 72, height / 72], 0, _MOST_INCHES)
            figure.set_size_inches(figure.get_size_inches() + more)

    def finish(self, title: str = "", beside: bool = False) -> Axes:
        """Puts the legend outside the last panel, `beside` it or below, and makes room for it."""
        from ._labels import Note

        ax = self.panels[-1]
        note = Note(ax, [text for text in self.notes if text], self.panels)
        if self.entries and (beside or self.has_key) and not self.has_colour_bar:
            self._legend_beside(ax, title)
        elif self.entries:
            self._legend_below(ax, title, note.height)
        if not _is_laid_out(ax):
            self._make_room()
        if ax.get_aspect() != "auto":
            # Equal axes widen their limits for each shape that they are measured in, and keep that.
            if self.own and self.entries:
                figure: Any = ax.figure
                figure.get_layout_engine().execute(figure)
            ax.autoscale_view()
        return self.ax

    def _legend(self, ax: Axes, title: str, **options: Any) -> Array:
        """Returns its size in points."""
        handles, blanks = [handle for handle, _ in self.entries], ["-"] * len(self.entries)
        options = {"fontsize": "small", "frameon": False, "alignment": "left", **options}
        heading = literal(wrapped(title)) or None
        legend = ax.legend(handles, blanks, title=heading, title_fontsize="small", **options)
        # Set afterwards, as matplotlib drops an entry whose text starts with an underscore.
        for text, (_, name) in zip(legend.get_texts(), self.entries, strict=True):
            text.set_text(literal(wrapped(name, 44)))
        return np.asarray(self.in_points(legend.get_window_extent().size))

    def _legend_beside(self, ax: Axes, title: str) -> None:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderpad": 0}
        width, height = self._legend(ax, title, **place)
        room = self.in_points(ax.bbox.height)
        if self.own:  # it may grow by half for wide entries, sooner than take two columns of them
            columns = int(np.ceil(height / room / (1.1 if width < _NARROW_LEGEND else 1.5)))
            width, height = self._legend(ax, title, ncols=columns, **place)
        elif height > room:
            place |= {"fontsize": "x-small", "labelspacing": 0.3, "columnspacing": 0.8}
            columns = int(np.ceil(self._legend(ax, title, **place)[1] / room * 1.05))
            self._legend(ax, title, ncols=columns, **place)
        self.grow(width, height - room)

    def _legend_below(self, ax: Axes, title: str, clearance: float) -> None:
        from matplotlib.transforms import offset_copy

        below = ax.xaxis.get_tightbbox()
        drop = self.in_points(ax.bbox.y0 - below.y0 if below else 0) + clearance
        figure: Any = ax.get_figure(root=True)
        anchor = offset_copy(ax.transAxes, figure, y=-drop, units="points")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": anchor}
        count, alone = len(self.entries), self.own and self.has_key
        room = self.in_points(0.92 * figure.bbox.width if alone else ax.bbox.width)
        for columns in sorted({min(-(-count // rows), 5) for rows in range(1, count + 1)})[::-1]:
            width, height = self._legend(ax, title, ncols=columns, columnspacing=1.4, **place)
            if width <= room:
                break
        self.grow(height=height)

    def _make_room(self) -> None:
        """Shrinks the panels by what would pass the usual margins, as no layout engine will."""
        from matplotlib.transforms import Bbox, BboxTransform

        figure = self.ax.figure
        boxes = [panel.get_position(original=True) for panel in self.panels]
        inner = Bbox.union(boxes).transformed(figure.transSubfigure)
        outer = Bbox.union([box for panel in self.panels if (box := panel.get_tightbbox())])
        spare = np.array([*np.subtract(inner.min, figure.bbox.min), figure.bbox.x1 - inner.x1]) - 2
        margins = np.minimum(np.divide(_USUAL_MARGINS, self.in_points(1)), spare)
        needed = np.array([*np.subtract(inner.min, outer.min), outer.x1 - inner.x1])
        left, bottom, right = np.maximum(needed - margins, 0)
        share = min(0.8 * inner.width / (left + right or 1), 1)  # some of the axes must be left
        bottom = min(bottom, 0.8 * inner.height)
        smaller = Bbox(np.add(inner.get_points(), [[left * share, bottom], [-right * share, 0]]))
        shrink = BboxTransform(
            Bbox.union(boxes), smaller.transformed(figure.transSubfigure.inverted())
        )
        for panel, box in zip(self.panels, boxes, strict=True):
            panel.set_position(box.transformed(shrink))
            panel.set_in_layout(True)  # for a later tight_layout


def _is_laid_out(ax: Axes) -> bool:
    """Whether the figure will fit the axes to their labels when it is drawn."""
    from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine

    figure: Any = ax.get_figure(root=True)
    engines = ConstrainedLayoutEngine, TightLayoutEngine
    return ax.get_subplotspec() is not None and isinstance(figure.get_layout_engine(), engines)
