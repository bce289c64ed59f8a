"""What the tests of plots read from a figure."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def typed(text):
    return text.get_text().replace(r"\$", "$")


def texts(ax):
    """What a reader sees, once the figure is drawn."""
    ax.figure.draw_without_rendering()
    return [typed(text) for text in ax.figure.findobj(Text) if text.get_visible()]


def legend(ax):
    """That of the figure, which may be under another of its panels."""
    (found,) = (panel.get_legend() for panel in ax.figure.axes if panel.get_legend())
    return list(map(typed, found.get_texts()))


def dots(ax, i=0):
    return np.asarray(ax.collections[i].get_offsets())


def tips(ax):
    """The point that each name belongs to."""
    return {typed(text): text.xy for text in ax.texts if text.xycoords == "data"}


def row_names(ax):
    return [typed(text) for text in ax.get_yticklabels()]


def bars(ax):
    """The lengths of horizontal bars, from the top down."""
    return [bar.get_width() for bar in sorted(ax.patches, key=lambda bar: bar.get_y())]
