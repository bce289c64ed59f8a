import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from figures import close_figures, dots, legend, texts, tips  # noqa: F401
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from scipy import sparse

import pcakit
from pcakit import PCA, PCR, PCRCV, PLS, LinearRegression, plot

rng = np.random.default_rng(0)
# Mathtext would fail on the first, and a legend would drop the third.
NAMES = [r"$\nonsense$", "<b>b</b> &amp;", "_c", "d"]
X = pd.DataFrame(
    rng.normal(size=(80, 4)) @ rng.normal(size=(4, 4)) * [1, 2, 3, 4] + 9, columns=NAMES
)
X.index = [f"row {i}" for i in range(80)]
y = X @ [1, -1, 0.5, 0] + rng.normal(size=80)
kinds = pd.Series(np.resize(NAMES[:3], 80), index=X.index, name=NAMES[0])
TWO, THREE = X.iloc[:, :2], X.iloc[:, :3]
pca = PCA(3, scale=True).fit(X)

FLAT = {
    "scree": lambda **o: plot.scree(pca, threshold=0.8, log=True, **o),
    "scores": lambda **o: plot.scores(pca, X, kinds, ellipses=True, labels=2, **o),
    "biplot": lambda **o: plot.biplot(pca, X, y.rename(NAMES[0]), **o),
    "loadings": lambda **o: plot.loadings(pca, rotation="varimax", **o),
    "correlation_circle": lambda **o: plot.correlation_circle(pca, **o),
    "projection": lambda **o: plot.projection(PCA().fit(TWO), TWO, **o),
    "coefficient_path": lambda **o: plot.coefficient_path(PCR().fit(X, y), **o),
    "validation": lambda **o: plot.validation(PCRCV().fit(X, y), **o),
    "vif": lambda **o: plot.vif(X, **o),
    "outliers": lambda **o: plot.outliers(pca, X, **o),
    "coefficients": lambda **o: plot.coefficients(PCRCV().fit(X, y), **o),
    "contributions": lambda **o: plot.contributions(pca, X, "row 3", **o),
    "predictions": lambda **o: plot.predictions(
        PCR().fit(X, y), X, y.rename(NAMES[0]), color=kinds, **o
    ),
}


def xyz(trace):
    return np.column_stack([trace.x, trace.y, trace.z])


@pytest.mark.parametrize("name", FLAT)
def test_draws_on_the_given_axes_with_labels_as_typed(name):
    given = Figure(dpi=50).subplots()
    FigureCanvasAgg(given.figure)
    assert FLAT[name](ax=given) is given
    assert plt.get_fignums() == []
    assert (NAMES[0] in texts(given)) == (name not in ("scree", "validation", "outliers"))


def test_scree():
    ax = plot.scree(pca, threshold=0.8)
    shares = 100 * pca.explained_variance_ratio_
    assert_allclose([bar.get_height() for bar in ax.patches], shares)
    assert_allclose(ax.figure.axes[1].lines[0].get_ydata(), shares.cumsum())
    assert {f"{share:.1f}%" for share in shares} <= set(texts(ax))
    assert ax.get_ylim()[1] < 1.2 * shares[0]
    assert legend(ax)[-1].startswith(f"80%: {PCA(0.8, scale=True).fit(X).n_components_} comp")
    assert legend(plot.scree(PCA(1).fit(X), threshold=0.999))[-1] == "99.9%: not reached"
    bare = plot.scree(pca, cumulative=False, log=True)
    assert (len(bare.lines), bare.get_yscale()) == (0, "log")


@pytest.mark.parametrize("whiten", [False, True])
def test_scores_are_the_models(whiten):
    model = PCA(scale=True, whiten=whiten).fit(X)
    ax = plot.scores(model, X, components=("PC3", 0))
    assert_allclose(dots(ax), model.transform(X)[:, [2, 0]], atol=1e-12)
    assert ax.get_xlabel() == f"PC3 ({model.explained_variance_ratio_[2]:.1%})"
    assert ax.get_aspect() == 1


def test_other_containers_draw_the_same():
    import polars as pl
    import pyarrow as pa

    expected = dots(plot.scores(pca, X, kinds))
    for rows in (X.to_numpy(), sparse.csr_matrix(X), X.to_numpy().tolist()):
        assert_allclose(dots(plot.scores(pca, rows, kinds.tolist())), expected, atol=1e-12)
    columns = X.assign(kind=kinds).to_dict("list")
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)):
        assert_allclose(dots(plot.scores(pca, frame, "kind")), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (NAMES[:3], NAMES[:3]),
        ([True, False], ["False", "True"]),
        ([10, 2, np.nan], ["2", "10", "missing"]),
        (["a", None, 1], ["1", "a", "missing"]),
        (pd.Categorical(["lo", "hi"], ["lo", "mid", "hi"]), ["lo", "hi"]),
        (pd.array([1, None], "Int64"), ["1", "missing"]),
        ([0.5, 0.7, np.nan], ["missing"]),
        ([None], ["missing"]),
        (["plot 10", "Plot 9", "plot 1"], ["plot 1", "Plot 9", "plot 10"]),
        (pd.Categorical(["10", "9", "-1.5"]), ["-1.5", "9", "10"]),
        (pd.Categorical(["10", "9"], ordered=True), ["10", "9"]),
    ],
)
def test_groups(values, expected):
    color = pd.Series(values).iloc[np.arange(80) % len(values)].set_axis(X.index)
    ax = plot.scores(pca, X, color)
    assert legend(ax) == expected
    assert sum(len(c.get_offsets()) for c in ax.collections) == 80


def test_many_groups_stay_distinct():
    rows = np.random.default_rng(0).normal(size=(400, 3))
    model = PCA().fit(rows)
    ax = plot.biplot(model, rows, (np.arange(400) % 40).astype(str), ellipses=True)
    assert legend(ax) == list(map(str, range(40)))
    handles, ellipses = ax.get_legend().get_lines(), ax.lines[2:]
    assert len({(handle.get_color(), handle.get_marker()) for handle in handles}) == 40
    styles = [(line.get_color(), line.get_linestyle()) for line in ellipses]
    assert len(set(styles)) == 40
    assert styles == [(handle.get_color(), handle.get_linestyle()) for handle in handles]
    assert legend(plot.scores(model, rows, np.arange(400).astype(str)))[-1] == "390 others"


DAYS = pd.date_range("2020-01-01", periods=80, freq="10D")


@pytest.mark.parametrize(
    "dates", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period("D"), DAYS.date, DAYS.to_numpy()]
)
def test_dates_are_a_gradient(dates):
    ax = plot.scores(pca, X, dates)
    assert ax.get_legend() is None
    assert_allclose(ax.collections[0].get_array(), 18262 + 10 * np.arange(80))
    assert "2021-01" in texts(ax)


def test_dates_with_a_gap_in_the_index_and_in_three_dimensions():
    dated = X.set_axis(DAYS.where(DAYS[3] != DAYS).rename("day"))
    assert legend(plot.scores(pca, dated, "day")) == ["missing"]
    bar = plot.scores_3d(pca, dated, "day").data[0].marker.colorbar
    assert (bar.ticktext[0], bar.tickvals[0]) == ("2020-01-01", 18262)


def test_labels():
    def named(labels, rows=X, draw=plot.scores):
        return tips(draw(pca, rows, labels=labels))

    scores = pca.scores(X).iloc[:, :2]
    assert set(named(True)) == set(X.index)
    assert named(False) == {}
    assert set(named(y > y.mean())) == set(X.index[y > y.mean()]) != set()
    assert set(named(["row 7", 3])) == {"row 7", "row 3"}
    assert_allclose(named(["row 7"])["row 7"], scores.loc["row 7"])
    assert_allclose(named([f"n{i}" for i in range(80)], X.to_numpy())["n7"], scores.iloc[7])
    assert_allclose(named("id", X.assign(id=range(100, 180)))["107"], scores.iloc[7])
    assert set(named(True, draw=plot.outliers)) == set(X.index[pca.outliers(X)["outlier"]])
    assert "row 7" in tips(plot.scores(pca, X, labels=["row 7"], max_points=3))
    looks = {
        t.get_text(): (t.get_color(), t.get_style()) for t in plot.biplot(pca, X, labels=[7]).texts
    }
    assert all(a != b for a, b in zip(looks["d"], looks["row 7"], strict=True))


@pytest.mark.parametrize("rotation", ["varimax", "promax"])
def test_rotated_components(rotation):
    model = PCA(2).fit(X)
    ax = plot.biplot(model, X, components=("RC1", 1), rotation=rotation)
    assert_allclose(dots(ax), model.scores(X, rotation=rotation), atol=1e-12)
    assert ax.get_ylabel() == f"RC2 ({model.summary(rotation).loc['RC2', 'ratio']:.1%})"
    product = dots(ax) @ np.array([tips(ax)[name] for name in NAMES]).T
    rebuilt = (model.project(X, [0, 1]) - model.mean_).to_numpy()
    assert_allclose(product / product[0, 0], rebuilt / rebuilt[0, 0], atol=1e-9)
    assert [name[:3] for name in legend(plot.loadings(model, rotation=rotation))] == ["RC1", "RC2"]


def test_supplementary_variables():
    whole = X.assign(kind=kinds, size=y)
    extra = pca.supplementary(whole, ["kind", "size"])
    for given in (extra, "kind", kinds):
        ax = plot.scores(pca, whole, components=(2, 0), supplementary=given)
        assert_allclose(dots(ax, 1), extra.centroids[["PC3", "PC1"]])
    arrows = tips(plot.correlation_circle(pca, supplementary=extra))
    assert_allclose(arrows["size"], extra.correlations.loc["size", ["PC1", "PC2"]])
    pls = PLS(2).fit(X, y)
    means = pls.scores(X).groupby(kinds).mean()
    assert_allclose(dots(plot.biplot(pls, whole, supplementary="kind"), 1), means)


def test_values_get_a_colour_bar():
    ax = plot.scores(pca, X, "d")
    assert_allclose(ax.collections[0].get_array(), X["d"])
    assert ax.figure.axes[1].get_ylabel() == "d"


def test_ellipse_is_a_contour_of_the_fitted_normal():
    ax = plot.scores(pca, X, kinds, ellipses=0.9)
    points = dots(ax)
    offsets = ax.lines[2].get_xydata() - points.mean(axis=0)
    distances = (offsets @ np.linalg.inv(np.cov(points.T)) * offsets).sum(axis=1)
    assert_allclose(distances, 4.60517, rtol=1e-5)


@pytest.mark.parametrize("scale", [False, True])
def test_the_model_predicts_the_boundary_on_it(scale, monkeypatch):
    model = PCR(2, scale=scale).fit(X, pd.DataFrame({"u": -y, "v": y}))
    ax, drawn = plt.gca(), []
    axline = ax.axline
    monkeypatch.setattr(ax, "axline", lambda *ends, **o: drawn.extend(ends) or axline(*ends, **o))
    plot.scores(model, X, boundary=5, target="v", ax=ax)
    assert_allclose(model.predict(model.pca_.inverse_transform(drawn))[:, 1], [5, 5])


@pytest.mark.parametrize("whiten", [False, True])
def test_biplot_points_times_arrows_rebuild_the_data(whiten):
    model = PCA(2, whiten=whiten).fit(X)
    ax = plot.biplot(model, X)
    product = dots(ax) @ np.array([tips(ax)[name] for name in NAMES]).T
    rebuilt = (model.project(X, [0, 1]) - model.mean_).to_numpy()
    assert_allclose(product / product[0, 0], rebuilt / rebuilt[0, 0], atol=1e-9)
    assert set(tips(plot.biplot(model, X, variables=["d", "_c"]))) == {"d", "_c"}


def test_loadings_and_circle():
    ax = plot.loadings(pca, "PC2", kind="cos2")
    assert_allclose([bar.get_width() for bar in ax.patches], pca.loadings("cos2")["PC2"])
    padded = X.assign(constant=1.0)
    arrows = tips(plot.correlation_circle(PCA(scale=True).fit(padded)))
    assert set(arrows) == set(NAMES)
    assert_allclose([arrows[name] for name in NAMES], pca.loadings("correlation").iloc[:, :2])


def test_projection():
    model = PCA(scale=True).fit(TWO)
    ax = plot.projection(model, TWO, "PC2")
    assert_allclose(dots(ax), TWO)
    assert_allclose(dots(ax, 1), model.project(TWO, 1))
    ax.figure.canvas.draw()
    a, b = ax.transData.transform(list(tips(ax).values())) - ax.transData.transform(model.mean_)
    assert a @ b / np.hypot(*a) / np.hypot(*b) == pytest.approx(0, abs=0.01)


def test_path_ends_at_least_squares():
    ax = plot.coefficient_path(PCR(2, scale=True).fit(X, y), X, y, standardize=True)
    ends = [line.get_ydata()[-1] for line in ax.lines[1:5]]
    assert_allclose(ends, LinearRegression().fit(X, y).coef_ * X.std())
    assert legend(ax) == [*NAMES, "this model: 2", "least squares"]
    assert legend(plot.coefficient_path(PCR(2).fit(X, y))) == NAMES


def test_validation():
    model = PCRCV(rule="onesigma").fit(X, y)
    curve, ring, _ = plot.validation(model).lines
    assert_allclose(curve.get_ydata(), model.rmsep_)
    assert ring.get_xdata() == [model.n_components_]


def test_vif():
    expected = pcakit.vif(X).sort_values(ascending=False)
    for source in (X, pcakit.vif(X)):
        assert_allclose([bar.get_width() for bar in plot.vif(source).patches], expected)
    seen = texts(plot.vif(X.assign(twin=X["d"], flat=1.0)))
    assert (seen.count("infinite"), seen.count("constant")) == (2, 1)
    holed = X.mask(np.eye(80, 4, dtype=bool))
    widths = [bar.get_width() for bar in plot.vif(holed, missing="drop").patches]
    assert_allclose(widths, pcakit.vif(X[4:]).sort_values(ascending=False))


def test_outliers():
    new = X.copy()
    new.iloc[7, 0] += 100
    table, ax = pca.outliers(new, 0.01), plot.outliers(pca, new, 0.01, labels=1)
    assert_allclose(dots(ax, 1), table[table["outlier"]][["t2", "q"]])
    limits = ax.lines[0].get_xdata()[0], ax.lines[1].get_ydata()[0]
    assert_allclose(limits, table[["t2_limit", "q_limit"]].iloc[0])
    assert "row 7" in texts(ax)
    assert legend(ax)[2:] == [f"T² limit: {limits[0]:.3g}", f"Q limit: {limits[1]:.3g}"]
    assert "log scale" in ax.get_ylabel()
    assert "log scale" not in plot.outliers(pca, X).get_ylabel()
    # A kink in the scale would bunch the points. Each step is only a little shorter than the last.
    steps = np.diff(ax.yaxis.get_transform().transform(np.linspace(0, 50 * limits[1], 5000)))
    assert np.abs(np.diff(np.log(steps), 2)).max() < 0.02
    coloured = plot.outliers(pca, new.assign(kind=kinds), 0.01, color="kind")
    assert_allclose(dots(coloured, 2), table[kinds == "_c"][["t2", "q"]])
    assert plot.outliers(PCA().fit(X), X).get_xlabel() == "Row"
    with_target = X.assign(y=y)
    assert len(plot.outliers(PCR(2).fit(with_target, "y"), with_target).lines) == 2


def test_incomplete_rows_are_left_out():
    holed = X.copy()
    holed.iloc[:3, 1] = np.nan
    model = PCA(2, missing="drop").fit(holed)
    for draw in (plot.biplot, plot.outliers):
        assert any(text.startswith("77 of 80 rows shown") for text in texts(draw(model, holed)))


def test_a_sample_keeps_the_stray_row_and_the_rare_group():
    rows = np.random.default_rng(1).normal(size=(100_000, 3))
    rows[5] = 40
    group = np.arange(len(rows)) >= len(rows) - 3
    model = PCA().fit(rows)
    ax = plot.scores(model, rows, group, max_points=1000, labels=1)
    assert (len(dots(ax)), len(dots(ax, 1))) == (997, 3)
    assert set(tips(ax)) == {"5"}
    assert "1,000 of 100,000 rows shown" in texts(ax)
    assert_allclose(dots(plot.scores(model, rows, group, max_points=1000)), dots(ax))


def test_many_variables_stay_legible():
    wide = np.random.default_rng(2).normal(size=(70, 5000))
    model = PCA().fit(wide)
    ax = plot.biplot(model, wide, variables=40)
    assert any(text.startswith("40 of 5,000 variables shown") for text in texts(ax))
    boxes = [Text.get_window_extent(t) for t in ax.texts[:40] if t.get_visible()]
    assert len(boxes) > 20
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert len(plot.scree(model).patches) == 1
    assert len(plot.loadings(model).patches) == 40
    assert plot.loadings(model, variables=None).images[0].get_array().shape == (5000, 6)
    assert len(plot.coefficient_path(PCR(5).fit(wide, wide[:, 0])).lines) == 201


def test_shared_axes_and_flat_data():
    left, right = plt.subplots(1, 2, sharex=True, sharey=True)[1]
    flat = np.ones((5, 3))
    plot.biplot(PCA().fit(flat), flat, ax=left)
    plot.scores(pca, X.head(1), ellipses=True, ax=right)
    assert "PC1 (0%)" in texts(left)


def test_scores_3d():
    figure = plot.scores_3d(pca, X, kinds)
    assert_allclose(xyz(figure.data[1]), pca.scores(X)[kinds == NAMES[1]], atol=1e-12)
    assert figure.data[1].text[0] == "row 1"
    names = [r"&#36;\nonsense&#36;", "&lt;b&gt;b&lt;/b&gt; &amp;amp;", "_c"]
    assert [trace.name for trace in figure.data] == names
    scene = figure.layout.scene
    units = [np.ptp(scene[f"{axis}axis"].range) / scene.aspectratio[axis] for axis in "xyz"]
    assert_allclose(units, units[0])
    assert_allclose(plot.scores_3d(pca, X, y).data[0].marker.color, y)


@pytest.mark.parametrize("k", [2, 3])
def test_deflation_3d(k):
    model = PCA(k, scale=True).fit(THREE)
    figure = plot.deflation_3d(model, THREE)
    cloud, plane, line, sheet = (xyz(trace) - model.mean_ for trace in figure.data[:4])
    assert_allclose(cloud, THREE - model.mean_, atol=1e-12)
    assert_allclose(plane, model.deflate(THREE, 0), atol=1e-12)
    assert_allclose(line, model.deflate(THREE, [0, 1]), atol=1e-12)
    assert_allclose(sheet / model.scale_ @ model.components_[0], 0, atol=1e-12)
    title = figure.layout.scene.yaxis.title.text
    assert "<b>" not in title
    assert title.replace("\u200b", "") == NAMES[1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: plot.scree(PCA()), pcakit.NotFittedError, "not fitted"),
        (lambda: plot.scores(X, pca), TypeError, "first argument.*DataFrame"),
        (lambda: plot.scree(pca, threshold=90), ValueError, "between 0 and 1"),
        (lambda: plot.scree(pca, ax=[1, 2]), TypeError, "one matplotlib Axes"),
        (lambda: plot.scores(PCA(1).fit(X), X), ValueError, "needs 2 components"),
        (lambda: plot.scores(pca, X, components=(0, 0)), ValueError, "2 different"),
        (lambda: plot.scores(pca, X, components=(0, 7)), ValueError, "no component 7"),
        (lambda: plot.scores(pca, TWO), ValueError, "missing columns"),
        (lambda: plot.scores(pca, iter([X])), TypeError, "in memory"),
        (lambda: plot.scores(pca, X.head(0)), ValueError, "no complete rows"),
        (lambda: plot.scores(pca, X, [1, 2]), ValueError, "each of the 80 rows"),
        (lambda: plot.scores(pca, X, "red"), ValueError, "not a column"),
        (lambda: plot.scores(pca, X, kinds[::-1]), ValueError, "different indexes"),
        (lambda: plot.scores(pca, X, boundary=0.5), TypeError, "PCR"),
        (lambda: plot.scores(PCR().fit(X, y), X, boundary=True), ValueError, "such as 0.5"),
        (lambda: plot.scores(PCR().fit(X, 0 * y), X, boundary=1), ValueError, "no boundary"),
        (lambda: plot.scores(pca, X, max_points=0), ValueError, "max_points"),
        (lambda: plot.scores(pca, X, labels=-1), ValueError, "labels must be an integer"),
        (lambda: plot.scores(pca, X, labels=["row 99"]), ValueError, "no such row"),
        (lambda: plot.scores(pca, X, supplementary="d"), ValueError, "no categories"),
        (lambda: plot.scores(PLS().fit(X, y), X, rotation="varimax"), TypeError, "depend on y"),
        (lambda: plot.correlation_circle(pca, rotation="promax"), ValueError, "uncorrelated"),
        (lambda: plot.correlation_circle(pca, supplementary=y), TypeError, "result of"),
        (lambda: plot.scree(pca, X[:40]), ValueError, "rows and weights of the fit"),
        (lambda: plot.control_chart(PLS().fit(X, y), X), TypeError, "depend on y"),
        (lambda: plot.control_chart(pca, X, ax=[1, 2]), TypeError, "or 2 of them"),
        (lambda: plot.contributions(pca, X, "row 99"), ValueError, "no rows labelled"),
        (lambda: plot.contributions(pca, pd.concat([X, X]), "row 1"), ValueError, "2 rows"),
        (lambda: plot.contributions(PCA().fit(X), X, 1, statistic="q"), ValueError, "no Q"),
        (lambda: plot.diagnostics(pca, X, y), TypeError, "LinearRegression"),
        (lambda: plot.diagnostics(PCR().fit(X, X["d"]), X, X["d"]), ValueError, "fit is exact"),
        (lambda: plot.predictions(PCR().fit(X, y), X, y, held_out=True), TypeError, "PCRCV"),
        (
            lambda: plot.coefficients(PCR(1).fit(X, y), summary=PCR().fit(X, y).summary()),
            ValueError,
            "own",
        ),
        (lambda: plot.biplot(pca, X, variables=["z"]), ValueError, "no column 'z'"),
        (lambda: plot.loadings(pca, kind="size"), ValueError, "kind must be"),
        (lambda: plot.projection(pca, X), ValueError, "model of 2 columns"),
        (lambda: plot.deflation_3d(pca, X), ValueError, "model of 3 columns"),
        (lambda: plot.coefficient_path(pca), TypeError, "PCR or PCRCV"),
        (lambda: plot.coefficient_path(PCR().fit(X, y), TWO, y), ValueError, "missing columns"),
        (lambda: plot.validation(PCR().fit(X, y)), TypeError, "PCRCV"),
        (lambda: plot.vif(pca), TypeError, "needs no model"),
        (lambda: plot.vif(X, threshold=0), ValueError, "at least 1"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_figure(call, error, words):
    with pytest.raises(error, match=words):
        call()
    assert plt.get_fignums() == []


def test_a_missing_extra_says_what_to_install(monkeypatch):
    for module in ("matplotlib.pyplot", "plotly.graph_objects"):
        monkeypatch.setitem(sys.modules, module, None)
    for draw in FLAT.values():
        with pytest.raises(ImportError, match="'plot' extra, or `pip install matplotlib`"):
            draw()
    with pytest.raises(ImportError, match="pip install plotly"):
        plot.scores_3d(pca, X)


def test_importing_loads_no_plotting_library():
    code = "import sys, pcakit.plot; print({'matplotlib', 'plotly', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_vif_of_a_gvif_table():
    frame = pd.DataFrame(np.random.default_rng(0).random((40, 3)).cumsum(1), columns=list("abc"))
    table = pcakit.gvif(frame, {"pair": ["a", "b"]})
    ax = plot.vif(table)
    widths = {
        t.get_text(): bar.get_width()
        for t, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert widths == pytest.approx((table["gvif"] ** (1 / table["df"])).to_dict())


def test_outliers_that_could_not_be_checked(monkeypatch):
    rows = np.random.default_rng(0).standard_normal((40, 4))
    pca = PCA(2).fit(rows)
    result = pca.outliers(rows).assign(q_limit=np.nan)
    result["outlier"] = pd.array([True, False] + [None] * 38, "boolean")
    monkeypatch.setattr(PCA, "outliers", lambda *args, **options: result)
    legend = [text.get_text() for text in plot.outliers(pca, rows).get_legend().get_texts()]
    assert legend[:3] == ["within the limits (1)", "flagged (1)", "not checked (38)"]
