"""The numbers in the plots of rules, spectra, regressions and control limits."""

import copy
import io
import pickle

import matplotlib.dates
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from figures import bars, close_figures, dots, legend, row_names, texts, tips  # noqa: F401
from numpy.testing import assert_allclose
from reference import factors
from scipy import stats

import pcakit
from pcakit import PCA, PCR, PCRCV, PLS, PLSCV, LinearRegression, plot

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 5)) @ rng.normal(size=(5, 5)), columns=list("abcde"))
X.index = pd.date_range("2021-03-01", periods=60, name="day")
y = (X @ [1, -1, 0.5, 0, 0] + rng.normal(size=60)).rename("y")
WAVES = np.r_[900:1000:2, 1200:1300:2]
SPECTRA = rng.normal(size=(30, 3)) @ np.sin(np.outer([0.02, 0.05, 0.09], WAVES))
SPECTRA += 0.01 * rng.normal(size=SPECTRA.shape)


def heights(ax):
    return np.array([bar.get_height() for bar in ax.patches])


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
@pytest.mark.parametrize("rule", ["parallel", "gavish-donoho", "cv"])
def test_scree_shows_what_a_rule_dropped(rule, shape):
    rows = factors(*shape, 3)
    squares = np.linalg.svd((rows - rows.mean(axis=0)) / rows.std(axis=0), compute_uv=False) ** 2
    fitted, file = PCA(rule, scale=True).fit(rows), io.BytesIO()
    fitted.save(file)
    for model in (fitted, pcakit.load(io.BytesIO(file.getvalue()))):
        ax, k = plot.scree(model), model.n_components_
        assert len(ax.patches) > k
        assert_allclose(heights(ax), 100 * squares[: len(ax.patches)] / squares.sum(), rtol=1e-9)
        colours = [bar.get_facecolor() for bar in ax.patches]
        assert colours.count(colours[0]) == k
        if rule != "cv":  # the line is computed apart from the rule, so it must agree with it
            assert np.argmin(heights(ax) > ax.lines[0].get_ydata()[::2]) == k


@pytest.mark.parametrize("rule", ["parallel", "gavish-donoho"])
@pytest.mark.parametrize("how", ["plain", "uncentred", "weights", "batches", "pcr"])
def test_the_line_parts_a_slowly_falling_spectrum_where_the_rule_did(rule, how):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(300, 40)) + rng.normal(size=(300, 9)) * 0.75 ** np.arange(
        9
    ) @ rng.normal(size=(9, 40))
    model = {
        "plain": lambda: PCA(rule).fit(rows),
        "uncentred": lambda: PCA(rule, center=False).fit(rows),
        "weights": lambda: PCA(rule, scale=True).fit(rows, sample_weight=rng.random(300)),
        "batches": lambda: PCA(rule).partial_fit(rows[:100]).partial_fit(rows[100:]),
        "pcr": lambda: PCR(rule).fit(rows, rows[:, 0]),
    }[how]()
    ax = plot.scree(model)
    assert np.argmin(heights(ax) > ax.lines[0].get_ydata()[::2]) == model.n_components_


def test_scree_of_no_components_and_with_the_data():
    noise = rng.normal(size=(100, 6))
    assert legend(plot.scree(PCA("gavish-donoho").fit(noise)))[0] == "dropped"
    shares = 100 * PCA().fit(X).explained_variance_ratio_
    for model in (PCA(2).fit(X), PCR(2).fit(X, y)):
        assert_allclose(heights(plot.scree(model, X.assign(note="text"))), shares)
    chosen = PCA(0.8).fit(X)
    assert legend(plot.scree(chosen)) == [f"80%: {chosen.n_components_} components"]


def test_scree_of_a_rule_with_gaps():
    rows = np.where(np.random.default_rng(0).random((200, 12)) < 0.05, np.nan, factors(200, 12))
    ax = plot.scree(PCA("parallel", scale=True, missing="impute").fit(rows), rows)
    whole = PCA(scale=True, missing="impute").fit(rows)
    assert_allclose(heights(ax), 100 * whole.explained_variance_ratio_, rtol=1e-5)
    assert "the rule's line is not known for data with gaps" in texts(ax)


def test_the_spectrum_follows_copies_and_not_later_fits():
    rows = factors(30, 80, 3)
    model = PCA("parallel").fit(rows)
    expected = heights(plot.scree(model))
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.flip(0)):
        assert_allclose(heights(plot.scree(twin)), expected)
    assert len(plot.scree(model.truncate(2)).patches) == 2
    assert not np.allclose(heights(plot.scree(model.fit(rows[:25]))), expected)


@pytest.mark.parametrize("form", [float, str, "NIR.{} nm".format, "X{}".format])
def test_a_spectrum_is_a_curve_on_its_own_axis_that_breaks_at_a_gap(form):
    frame = pd.DataFrame(SPECTRA, columns=map(form, WAVES)).sample(frac=1, axis=1, random_state=0)
    model = PCA(2).fit(frame)
    places, values = plot.loadings(model).lines[0].get_data()
    assert np.flatnonzero(np.isnan(values)).tolist() == [50]
    assert_allclose(np.delete(places, 50), WAVES)
    assert_allclose(np.delete(values, 50), model.loadings()["PC1"][list(map(form, WAVES))])
    assert len(plot.loadings(model, variables=5).patches) == 10


def test_only_variables_with_an_order_are_a_curve():
    def style(rows, labels=None, **options):
        rows = rows if labels is None else pd.DataFrame(rows, columns=labels)
        ax = plot.loadings(PCA(2).fit(rows), variables=None, **options)
        return "heat map" if ax.images else "bars" if ax.patches else "curve"

    noise = rng.normal(size=(30, 60))
    assert style(SPECTRA) == "curve"
    assert style(noise) == style(noise, [f"gene{7 * j}" for j in range(60)]) == "heat map"
    assert style(noise, curve=True) == style(noise[:, :6], [1, 2, 5, 7, 10, 30]) == "curve"
    assert style(noise, pd.date_range("2020", periods=60)) == "curve"
    assert style(SPECTRA[:, :60], WAVES[:60], curve=False) == "heat map"
    assert style(noise[:, :9]) == style(noise[:, :3], [2019, 2020, 2021]) == "bars"


def test_a_heat_map_names_its_rows():
    frame = pd.DataFrame(factors(80, 55)).add_prefix("gene ")
    model = PCA(3, scale=True).fit(frame)
    ax = plot.loadings(model, kind="correlation", rotation="varimax", variables=None)
    assert_allclose(
        ax.images[0].get_array(), model.loadings("correlation", "varimax").loc[row_names(ax)]
    )


def test_contributions_of_variables_are_sorted_beside_an_equal_share():
    model = PCA(2).fit(X)
    ax = plot.loadings(model, 1, kind="contribution")
    expected = model.loadings("contribution")["PC2"].sort_values(ascending=False)
    assert row_names(ax) == expected.index.tolist()
    assert_allclose(bars(ax), expected)
    assert (ax.lines[-1].get_xdata()[0], legend(ax)[-1]) == (20, "1/p = 20%")


@pytest.mark.parametrize("weighted", [False, True])
def test_diagnostics_match_statsmodels(weighted):
    weights = rng.uniform(0.5, 3, 60) if weighted else None
    roots = np.sqrt(weights) if weighted else np.ones(60)
    theirs = sm.OLS(y * roots, sm.add_constant(X).mul(roots, axis=0)).fit()
    influence, model = theirs.get_influence(), LinearRegression().fit(X, y, weights)
    t, h = influence.resid_studentized_external, influence.hat_matrix_diag
    axes = plot.diagnostics(model, X.assign(y=y, note="text"), "y", sample_weight=weights, labels=1)
    (residuals, normal), (spread, leverage) = axes
    assert_allclose(dots(residuals).T, [theirs.fittedvalues / roots, theirs.resid])
    assert_allclose(dots(normal).T, [stats.norm.ppf((stats.rankdata(t) - 0.5) / 60), t])
    assert_allclose(dots(spread)[:, 1], np.sqrt(np.abs(t)))
    assert_allclose(dots(leverage).T, [h, t])
    assert list(tips(leverage)) == [f"{X.index[np.argmax(influence.cooks_distance[0])]:%F}"]
    # A row lies beyond the contour just if its Cook's distance passes the level.
    level = float(legend(leverage)[0].rpartition(" ")[2])
    across, up = np.array(leverage.lines[1].get_data())[:, :200]
    beyond = np.abs(t) > np.interp(h, across, np.nan_to_num(up, nan=1e9))
    assert beyond.any()
    assert beyond.tolist() == (influence.cooks_distance[0] > level).tolist()


def test_the_trend_is_lowess():
    curved = y + X["a"] ** 2
    ax = plot.diagnostics(LinearRegression().fit(X, curved), X, curved)[0, 0]
    places, trend = ax.lines[0].get_data()
    expected = sm.nonparametric.lowess(*dots(ax).T[::-1], it=0, xvals=places)
    assert_allclose(trend, expected, atol=0.02 * np.ptp(expected))


@pytest.mark.parametrize("kind", [PCRCV, PLSCV])
def test_predictions_are_held_out_only_for_the_rows_of_the_fit(kind):
    model = kind(cv=5).fit(X[:40], y[:40])
    ax = plot.predictions(model, X[:40], y[:40])
    assert_allclose(dots(ax).T, [y[:40], model.cv_predictions(X[:40], y[:40])])
    assert ax.get_ylabel() == "Predicted y, held out"
    assert legend(ax)[0].startswith(f"RMSEP {model.rmsep_[model.n_components_]:.3g},")
    for rows, options in ((slice(20, 60), {}), (slice(40), {"held_out": False})):
        ax = plot.predictions(model, X[rows], y[rows], **options)
        assert_allclose(dots(ax)[:, 1], model.predict(X[rows]))
        assert ax.get_ylabel() == "Predicted y"
        assert legend(ax)[0].endswith(f"R² {model.score(X[rows], y[rows]):.3f}")


def test_one_of_several_targets_with_zero_weights():
    Y, weights = pd.DataFrame({"u": -y, "v": y}), np.r_[0, 0, rng.uniform(1, 2, 58)]
    holed = X.mask(np.eye(60, 5, dtype=bool) & (weights == 0)[:, None])
    model = PLSCV(3).fit(holed, Y, weights)
    ax = plot.predictions(model, holed, Y, sample_weight=weights, target="v")
    assert_allclose(dots(ax).T, [y[2:], model.cv_predictions(holed, Y, weights)[2:, 1]])
    assert (
        len(dots(plot.diagnostics(model, holed, Y, sample_weight=weights, target="v")[1, 1])) == 58
    )
    assert_allclose(plot.coefficients(model, target="v").lines[0].get_xdata(), model.coef_[1])


def test_coefficients_have_their_intervals():
    def spans(ax):
        return np.array(ax.collections[0].get_segments())[:, :, 0]

    model, theirs = LinearRegression().fit(X, y), sm.OLS(y, sm.add_constant(X))
    ax = plot.coefficients(model, alpha=0.1, standardize=True)
    assert_allclose(ax.lines[0].get_xdata(), theirs.fit().params[1:] * X.std())
    assert_allclose(spans(ax), theirs.fit().conf_int(0.1)[1:].mul(X.std(), axis=0))
    ax = plot.coefficients(model, summary=model.summary(X, y, "HC3"))
    assert_allclose(spans(ax), theirs.fit(cov_type="HC3").conf_int()[1:])
    assert legend(ax) == ["95% interval (HC3)"]
    assert "no intervals: see the summary's notes" in texts(plot.coefficients(PCR(2).fit(X, y)))


def test_non_negative_coefficients_are_drawn_without_intervals():
    model = LinearRegression(positive=True).fit(X, y)
    ax = plot.coefficients(model)
    assert_allclose(ax.lines[0].get_xdata(), model.coef_)
    assert "no intervals: positive=True gives none" in texts(ax)
    assert_allclose(dots(plot.predictions(model, X, y))[:, 1], model.predict(X))


def test_coefficients_of_a_spectrum_are_a_curve_in_a_band():
    model = PLSCV(3).fit(
        pd.DataFrame(SPECTRA, columns=WAVES), SPECTRA[:, 7] + rng.normal(size=30) / 9
    )
    ax = plot.coefficients(model)
    assert_allclose(np.delete(ax.lines[0].get_ydata(), 50), model.coef_)
    band = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    assert_allclose(np.unique(band[:, 1]), np.unique(model.summary().conf_int().iloc[1:]))


def test_control_chart():
    model, new = PCA(2).fit(X), X.drop(X.index[20:30]).sample(frac=1, random_state=0)
    new.loc["2021-04-10", "c"] += 50
    table, panels = model.outliers(new).sort_index(), plot.control_chart(model, new, labels=1)
    for ax, name in zip(panels, ("t2", "q"), strict=True):
        _, flagged, joined, limit = ax.lines
        assert_allclose(joined.get_ydata(), np.insert(table[name].to_numpy(), 20, np.nan))
        assert_allclose(limit.get_ydata(), table[f"{name}_limit"].iloc[0])
        assert set(flagged.get_xdata()) == set(
            table.index[table[name] > table[f"{name}_limit"]].to_numpy()
        )
    day = matplotlib.dates.date2num(np.datetime64("2021-04-10"))
    assert tips(panels[1]) == {"2021-04-10": (day, table["q"].max())}
    assert len(plot.control_chart(PCA().fit(X), X.to_numpy())) == 1


def test_contributions_say_why_a_row_stands_out():
    model, new = PCA(2, scale=True).fit(X), X.copy()
    new.loc["2021-03-05", "c"] -= 50
    for statistic, name in ((None, "q"), ("t2", "t2")):
        ax = plot.contributions(model, new, "2021-03-05", statistic=statistic)
        parts = model.outlier_contributions(new, name).iloc[4].sort_values(ascending=False)
        assert row_names(ax) == parts.index.tolist()
        assert_allclose(bars(ax), parts)
    ax = plot.contributions(model, new, 4)
    lower = ax.containers[legend(ax).index("lower than predicted")]
    shown = {row_names(ax)[round(bar.get_center()[1])] for bar in lower}
    assert shown == set(X.columns[model.deflate(new, [0, 1]).iloc[4] < 0])
    far = model.project(X, [0, 1]) * 30
    assert "T²" in plot.contributions(model, far - far.mean() + X.mean(), 4).get_xlabel()


MIXED = X.assign(kind=pd.Categorical(np.resize(["p", "q", "r"], 60)))
HOLED = X.mask(rng.random(X.shape) < 0.04)
MODELS = {
    "pls": (PLSCV(3, cv=3, rule="min"), X),
    "factors": (PCA(3, scale=True), MIXED),
    "pcr of factors": (PCR(3, scale=True), MIXED),
    "filled": (PCA(3, missing="impute"), HOLED),
    "dropped": (PCRCV(4, cv=3, missing="drop"), HOLED),
    "float32": (PCR(3), (X + 1000).astype("f")),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_model_draws_its_own_numbers(name):
    model, rows = MODELS[name]
    model.fit(rows, y)
    owner, whole = getattr(model, "pca_", model), rows.assign(note="text").iloc[:, ::-1]
    scores = owner.scores(whole).dropna()
    assert_allclose(dots(plot.biplot(model, whole, "note")), scores.iloc[:, :2], atol=1e-4)
    assert_allclose(plot.scores_3d(model, whole).data[0].z, scores.iloc[:, 2], atol=1e-4)
    assert_allclose(heights(plot.scree(model)), 100 * owner.explained_variance_ratio_, rtol=1e-6)
    assert_allclose(bars(plot.loadings(model, 0)), owner.loadings("weight").iloc[:, 0])
    arrows, correlations = tips(plot.correlation_circle(model)), owner.loadings("correlation")
    assert_allclose([arrows[key] for key in correlations.index], correlations.iloc[:, :2])
    if not isinstance(model, PLSCV):
        table = owner.outliers(whole).dropna()
        assert_allclose(dots(plot.outliers(model, whole, color="note")), table[["t2", "q"]])
        q = plot.control_chart(model, whole)[1].lines[2].get_ydata()
        assert_allclose(q[~np.isnan(q)], table["q"])
        ax = plot.contributions(model, whole, row := table["q"].idxmax(), statistic="q")
        assert sum(bars(ax)) == pytest.approx(table.loc[row, "q"])
    if not isinstance(model, PCA):
        assert_allclose(dots(plot.predictions(model, whole, y))[:, 0], y[scores.index])
        fitted = model.influence(whole, y)["fitted"].dropna()
        assert_allclose(dots(plot.diagnostics(model, whole, y)[0, 0])[:, 0], fitted)
        assert_allclose(plot.coefficients(model).lines[0].get_xdata(), model.coef_, rtol=1e-6)
        assert "least squares" in legend(plot.coefficient_path(model, whole, y))


def test_a_filled_cell_is_marked():
    model = PCA(2, missing="impute").fit(HOLED)
    i, j = np.argwhere(HOLED.isna())[0]
    assert f"{X.columns[j]} (gap)" in row_names(plot.contributions(model, HOLED, i))
    with pytest.raises(ValueError, match="has a missing value"):
        plot.contributions(PCA(2, missing="drop").fit(HOLED), HOLED, i)
    with pytest.raises(TypeError, match="depend on y"):
        plot.scree(PLS(2).fit(X, y), X)
