"""Hard inputs give pictures in which nothing overlaps, and nothing is clipped."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from figures import close_figures, legend, row_names, typed  # noqa: F401
from matplotlib.text import Text

from pcakit import PCA, PCRCV, LinearRegression, plot

rng = np.random.default_rng(0)
group = np.arange(600) % 30
hidden = rng.normal(size=(30, 4))[group] * [4, 3, 2, 1] + rng.normal(size=(600, 4))
LONG = [
    f"The hourly mean of sensor {j} $ <b> at the {side} end of the cooling water circuit"
    for j in range(75)
    for side in ("upper", "lower")
]
X = pd.DataFrame(
    hidden @ rng.normal(size=(4, 150)) + rng.normal(size=(600, 150)),
    pd.date_range("2020-01-01", periods=600, freq="7h", name="$time$"),
    LONG,
)
y = pd.Series(hidden[:, 0] + rng.normal(size=600), X.index, name=LONG[0])
plots = pd.Series([f"$plot$ {i} of the northern field station" for i in group], X.index)
THREE = X.iloc[:, :3].mask(rng.random((600, 3)) < 0.05)
FAULTY = X + 300 * np.eye(600, 150, -590)
pca, filled = PCA("parallel").fit(X), PCA(2, missing="impute").fit(THREE)
pcr, ols = PCRCV(6, cv=3).fit(X, y), LinearRegression(missing="drop").fit(THREE, y)

PLOTS = {
    "scree": lambda **o: plot.scree(pca, threshold=0.9, **o),
    "scores": lambda **o: plot.scores(pca, X, (group + 1).astype(str), ellipses=True, **o),
    "scores with long groups": lambda **o: plot.scores(pca, X, plots, labels=40, **o),
    "biplot": lambda **o: plot.biplot(pca, X, X.index, labels=3, **o),
    "biplot with gaps": lambda **o: plot.biplot(filled, THREE, group % 3, labels=3, **o),
    "circle": lambda **o: plot.correlation_circle(pca, **o),
    "bars": lambda **o: plot.loadings(pca, kind="contribution", variables=8, **o),
    "heat map": lambda **o: plot.loadings(pca, variables=51, **o),
    "vif": lambda **o: plot.vif(THREE, missing="drop", threshold=1.5, **o),
    "outliers": lambda **o: plot.outliers(pca, FAULTY, color=X.index, **o),
    "control chart": lambda **o: plot.control_chart(filled, THREE, **o),
    "contributions": lambda **o: plot.contributions(pca, FAULTY, X.index[595], variables=6, **o),
    "coefficients": lambda **o: plot.coefficients(ols, **o),
    "path": lambda **o: plot.coefficient_path(pcr, **o),
    "predictions": lambda **o: plot.predictions(pcr, X, y, labels=5, **o),
    "diagnostics": lambda **o: plot.diagnostics(ols, THREE, y, **o),
}


def written(figure):
    """Each text that is drawn, with its box."""
    found, draw = [], Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found.append((text, Text.get_window_extent(text, renderer)))
        draw(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return found


def check(figure):
    found = written(figure)
    assert len(found) > 5
    for text, box in found:
        assert figure.bbox.padded(1).count_contains(box.corners()) == 4, f"{text} is clipped"
    for (one, first), (other, second) in itertools.combinations(found, 2):
        assert not first.padded(-1).overlaps(second), f"{one} overlaps {other}"
    for key in filter(None, (ax.get_legend() for ax in figure.axes)):
        assert not key.get_window_extent().count_overlaps([ax.bbox for ax in figure.axes])


@pytest.mark.parametrize("name", PLOTS)
def test_on_its_own_figure(name):
    check(np.ravel(PLOTS[name]())[0].figure)


@pytest.mark.parametrize("name", ["scree", "scores", "bars", "path", "control chart", "outliers"])
@pytest.mark.parametrize("layout", [None, "constrained"])
def test_on_the_users_axes_under_a_title(name, layout):
    figure, ax = plt.subplots(figsize=(7, 5), layout=layout)
    PLOTS[name](ax=ax)
    ax.set_title("A title that is about as wide as the axes are")
    check(figure)


def test_axes_that_are_not_in_a_grid_can_be_divided():
    ax = plt.figure().add_axes((0.5, 0.1, 0.45, 0.8))
    plot.scree(pca, ax=ax)
    assert all(panel.get_position().x0 > 0.499 for panel in ax.figure.axes)
    check(ax.figure)


def test_long_labels_keep_every_word():
    for names in (LONG[:4], [name.replace(" ", "_") for name in LONG[:4]]):
        model = PCA(2).fit(X.iloc[:, :4].set_axis(names, axis=1))
        shown = row_names(plot.loadings(model))
        assert all(max(map(len, name.splitlines())) < 50 for name in shown)
        assert ["".join(name.split()) for name in shown] == ["".join(n.split()) for n in names]
    key = [" ".join(entry.split()) for entry in legend(plot.biplot(pca, X, variables=LONG[:6]))]
    assert sorted(entry[3:] for entry in key) == sorted(LONG[:6])


@pytest.mark.parametrize(
    "draw",
    [
        lambda: plot.vif(pd.Series([1, 4.2, 4.7, 4.99, 5.2, 30])),
        lambda: plot.vif(pd.Series([1, 2.5, 4.2, 4.99, 5.2, 3e5])),
        lambda: plot.scree(PCA("parallel").fit(X.iloc[:40, :9]), log=False),
    ],
)
def test_no_line_strikes_a_number(draw):
    ax = draw()
    numbers = [(text, box) for text, box in written(ax.figure) if text in ax.texts]
    assert len(numbers) >= 6
    for line, (text, box) in itertools.product(ax.lines, numbers):
        path = line.get_transform().transform_path(line.get_path())
        assert not path.intersects_bbox(box, filled=False), typed(text)


def test_names_without_room_are_counted():
    ax = plot.scores(pca, X, labels=True)
    seen = [typed(text) for text, _ in written(ax.figure)]
    assert f"no room for {600 - sum(text.startswith('2020-') for text in seen)} names" in seen


def test_equal_axes_are_no_wider_than_they_must_be():
    ax = plot.correlation_circle(pca)
    ax.figure.draw_without_rendering()
    assert min(ax.get_xlim()[1], ax.get_ylim()[1]) < 1.3
