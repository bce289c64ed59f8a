"""Clustered and HAC errors, joint tests and influence, beside statsmodels, R and simulation."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reference import regression
from scipy import sparse, stats

from pcakit import PCR, PCRCV, CollinearityWarning, LinearRegression, NonFiniteError

ROBUST = ["HC0", "HC3", "cluster", "HAC"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def options(cov_type, groups, lags=3):
    return {"cluster": {"groups": groups}, "HAC": {"maxlags": lags}}.get(cov_type, {})


def summary_of(X, y, cov_type, weights=None, **dependence):
    model = LinearRegression().fit(X, y, weights)
    return model.summary(X, y, cov_type, sample_weight=weights, **dependence)


def by_statsmodels(X, y, cov_type="nonrobust", weights=1.0, **dependence):
    return sm.WLS(y, sm.add_constant(X), weights).fit(
        cov_type=cov_type, cov_kwds=dependence or None
    )


def levels_and_numbers(rng, n, levels):
    """Indicators of a factor, a column that is nearly full and far from 0, and two numbers."""
    codes = rng.integers(0, levels, n)
    far = (1000 + rng.standard_normal(n)) * (np.arange(n) != 5)
    X = np.c_[codes[:, None] == np.arange(1, levels), far, rng.standard_normal((n, 2)) + 50]
    return X, codes % 3 + X[:, -1] + rng.standard_normal(n) * (1 + codes % 2)


def mixed(X, dense=2):
    frame = pd.DataFrame(X)
    return frame.astype({j: pd.SparseDtype(float, 0) for j in frame.columns[:-dense]})


LAYOUTS = {
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "mixed": mixed,
}


@pytest.mark.parametrize("cov_type", ["cluster", "HAC"])
@pytest.mark.parametrize("constant", ["intercept", "none", "column"])
@pytest.mark.parametrize("weighted", [False, True])
def test_agreement_with_statsmodels(rng, cov_type, constant, weighted):
    X, y = regression(300, 4)
    X, extra = pd.DataFrame(X, columns=list("abcd")), options(cov_type, rng.integers(0, 60, 300))
    weights = np.linspace(0.5, 3, 300) if weighted else None
    design = X if constant == "none" else sm.add_constant(X)
    theirs = sm.WLS(y, design, 1.0 if weights is None else weights).fit(
        cov_type=cov_type, cov_kwds=extra
    )
    X = X if constant == "intercept" else design
    model = LinearRegression(fit_intercept=constant == "intercept").fit(X, y, weights)
    ours = model.summary(X, y, cov_type, sample_weight=weights, **extra)
    for name in ("bse", "pvalues", "fvalue", "f_pvalue"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-8, 1e-300, err_msg=name)
    assert_allclose(ours.cov_params(), theirs.cov_params(), rtol=1e-8)
    assert_allclose(ours.conf_int(), theirs.conf_int(), rtol=1e-8)
    test = theirs.f_test("b = 0, d = 0")
    assert_allclose(
        ours.f_test(["d", "b"]), [test.fvalue, test.pvalue, 2, test.df_denom], rtol=1e-8
    )
    assert "P>|z|" in str(ours)


@pytest.mark.parametrize("cov_type", ROBUST)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_with_weights_and_dropped_rows(rng, cov_type, layout):
    X, y = levels_and_numbers(rng, 3000, 70)
    groups, weights = rng.integers(0, 200, 3000), rng.integers(0, 4, 3000) * 1.0
    weights[5], y[::50], X[weights == 0, -1] = 0, np.nan, np.inf
    used = (weights > 0) & ~np.isnan(y)
    theirs = by_statsmodels(
        X[used] - X[used].mean(axis=0),
        y[used],
        cov_type,
        weights[used],
        **options(cov_type, groups[used]),
    )
    table = LAYOUTS[layout](X)
    model = LinearRegression(missing="drop").fit(table, y, weights)
    ours = model.summary(table, y, cov_type, sample_weight=weights, **options(cov_type, groups))
    assert_allclose(ours.bse.iloc[1:], theirs.bse[1:], rtol=1e-10)
    assert ours.fvalue == pytest.approx(theirs.fvalue, rel=1e-8)


@pytest.mark.parametrize("layout", ["F", "csr"])
@pytest.mark.parametrize("kind", ["scattered", "sorted", "windows"])
def test_sums_that_fill_several_blocks(rng, layout, kind):
    n = 70_000
    X, y = levels_and_numbers(rng, n, 30)
    groups = rng.integers(0, 60_000, n)
    cov_type = "HAC" if kind == "windows" else "cluster"
    extra = options(cov_type, np.sort(groups) if kind == "sorted" else groups, 12)
    table = LAYOUTS[layout](X)
    one, two = (
        LinearRegression(n_jobs=jobs).fit(table, y).summary(table, y, cov_type, **extra)
        for jobs in (1, 2)
    )
    assert_array_equal(one.cov_params(), two.cov_params())
    theirs = by_statsmodels(X - X.mean(axis=0), y, cov_type, **extra)
    assert_allclose(one.bse.iloc[1:], theirs.bse[1:], rtol=1e-10)


@pytest.mark.parametrize("cov_type", ROBUST)
@pytest.mark.parametrize("layout", ["F", "mixed"])
def test_nearly_dependent_columns_keep_their_digits(rng, cov_type, layout):
    """The last coefficient is the same for any basis of the columns before it."""
    X, y = levels_and_numbers(rng, 4000, 60)
    X[:, -2:] = rng.integers(-1000, 1000, (4000, 2))
    extra, close = options(cov_type, rng.integers(0, 500, 4000)), X.copy()
    close[:, -1] += 2.0**17 * (X[:, -2] + 1000 * X[:, 0])
    plain, hard = (LAYOUTS[layout](columns) for columns in (X, close))
    expected = summary_of(plain, y, cov_type, **extra).bse.iloc[-1]
    assert summary_of(hard, y, cov_type, **extra).bse.iloc[-1] == pytest.approx(expected, rel=1e-9)
    leverages = [LinearRegression().fit(t, y).influence(t, y)["leverage"] for t in (plain, hard)]
    assert_allclose(*leverages, rtol=1e-9)


@pytest.mark.parametrize("cov_type", ROBUST)
@pytest.mark.parametrize("layout", ["F", "csr"])
@pytest.mark.parametrize(("unit", "weight"), [(1e170, 1e-90), (1e-170, 1e90)])
def test_wild_units(rng, cov_type, layout, unit, weight):
    X, y = levels_and_numbers(rng, 2000, 40)
    extra, units = options(cov_type, np.arange(2000) % 300), unit ** (np.arange(42) % 2)
    expected = summary_of(X, y, cov_type, **extra)
    found = summary_of(LAYOUTS[layout](X * units), y * unit, cov_type, weight, **extra)
    assert_allclose(found.bse * np.r_[1, units] / unit, expected.bse, rtol=1e-9)
    assert found.fvalue == pytest.approx(expected.fvalue, rel=1e-9)


@pytest.mark.parametrize("cov_type", ROBUST)
@pytest.mark.parametrize("p", [6, 700])
def test_components_have_the_errors_of_a_regression_on_their_scores(rng, cov_type, p):
    X, y = regression(200, p)
    model, extra = PCR(2).fit(X, y), options(cov_type, rng.integers(0, 50, 200))
    theirs = by_statsmodels(model.pca_.transform(X), y, cov_type, **extra)
    ours = model.summary(X, y, cov_type, **extra).components
    assert_allclose(ours.bse, theirs.bse, rtol=1e-8)
    assert ours.anova().index.tolist() == ["PC1", "PC2"]
    assert ours.f_test(["PC1", "PC2"]).fvalue == pytest.approx(theirs.fvalue, rel=1e-8)


@pytest.fixture
def heart_dummies(data):
    frame = pd.read_csv(data / "Heart.csv", index_col=0).dropna()
    expected = json.loads((data / "expected_r_more.json").read_text())["heart_lm"]
    X = pd.get_dummies(frame, prefix_sep="", drop_first=True)[expected["names"][1:]]
    return X, frame["MaxHR"], expected


def test_heart_agrees_with_r(heart_dummies):
    X, y, r = heart_dummies
    model = LinearRegression().fit(X, y)
    assert_allclose(model.summary(X, y, "cluster", groups="Age").bse, r["cluster_se"], rtol=1e-10)
    assert_allclose(model.summary(X, y, "HAC", maxlags=4).bse, r["hac_4_lags_se"], rtol=1e-10)
    summary = model.summary()
    tests = [summary.f_test(X.columns[X.columns.str.startswith(term)]) for term in r["terms"]]
    assert_allclose([test.fvalue for test in tests], r["anova_type2_F"], rtol=1e-10)
    first = model.influence(X, y).head()
    for name, values in r["first_five"].items():
        assert_allclose(first[name], values, rtol=1e-10)


def test_anova_compares_with_the_model_without_each_term():
    X, y = regression(40, 4)
    table, whole = LinearRegression().fit(X, y).summary().anova(), by_statsmodels(X, y)
    assert table.index.tolist() == ["x1", "x2", "x3", "x4"]
    for j in range(4):
        f, p, df = whole.compare_f_test(by_statsmodels(np.delete(X, j, axis=1), y))
        assert_allclose(table.iloc[j][["F", "df", "p"]], [f, df, p], rtol=1e-8)


@pytest.mark.parametrize("cov_type", ["nonrobust", *ROBUST])
def test_the_test_of_every_term_is_the_summarys(rng, cov_type):
    X, y = regression(400, 3)
    summary = summary_of(X, y / 9, cov_type, **options(cov_type, rng.integers(0, 80, 400)))
    test = pickle.loads(pickle.dumps(summary)).f_test(["x1", "x2", "x3", "x1"])
    assert_allclose(test[:3], [summary.fvalue, summary.f_pvalue, 3], rtol=1e-8)
    assert summary.f_test("const").fvalue == pytest.approx(summary.tvalues["const"] ** 2)


def test_joint_tests_that_would_not_hold():
    X, y = regression(60, 12)
    with pytest.warns(CollinearityWarning):
        table = LinearRegression().fit(np.c_[X[:, :2], X[:, 0]], y).summary().anova()
    assert table["p"].isna().tolist() == [True, False, True]
    assert "linearly dependent" in table.attrs["notes"][0]
    assert PCR(2).fit(X, y).summary().anova()["p"].isna().all()
    crowded = summary_of(X, y, "HC3").f_test([f"x{j}" for j in range(1, 13)])
    assert np.isfinite(crowded.fvalue)
    assert np.isnan(crowded.pvalue)
    jackknife = PCRCV(3, scale=True).fit(X, y).summary()
    assert_allclose(jackknife.anova()["p"], jackknife.pvalues.iloc[1:], rtol=1e-9)


@pytest.mark.parametrize("terms", [[], "x9", ["x1", 0], [["x1"]], None])
def test_unknown_terms(terms):
    with pytest.raises(ValueError, match="term"):
        LinearRegression().fit(*regression()).summary().f_test(terms)


def test_groups_of_any_type(rng):
    X, y = regression(120, 2)
    codes = rng.integers(0, 30, 120)
    frame, names = pd.DataFrame(X, columns=["a", "b"]), [f"firm {c}" for c in codes]
    model = LinearRegression().fit(frame, y)
    expected = by_statsmodels(X, y, "cluster", groups=codes).bse
    for groups in (
        names,
        np.array(names),
        codes[:, None] + 2**62,
        codes / -7,
        pd.Categorical(names, [*sorted(set(names)), "unused"]),
        pd.Series(codes, dtype="Int8"),
        pd.DataFrame({"g": names}),
        pd.to_datetime(codes, unit="D"),
        pd.MultiIndex.from_arrays([codes % 5, codes // 5]),
        [(c % 5, str(c // 5)) for c in codes],
        [c // 2 if c % 2 else str(c // 2) for c in codes.tolist()],
        pl.Series(names),
        pa.array(names),
    ):
        assert_allclose(model.summary(frame, y, "cluster", groups=groups).bse, expected)
    for table in (frame.assign(firm=names), pl.from_pandas(frame.assign(firm=names))):
        summary = model.summary(table, y, "cluster", groups="firm")
        assert_allclose(summary.bse, expected)
    assert f"{len(set(names))}" in str(summary).partition("No. Clusters:")[2].split()[0]


@pytest.mark.parametrize(
    ("cov_type", "extra", "message"),
    [
        ("cluster", {}, "needs groups"),
        ("HC1", {"groups": np.arange(40)}, "goes with cov_type='cluster'"),
        ("nonrobust", {"maxlags": 2}, "goes with cov_type='HAC'"),
        ("cluster", {"groups": np.zeros(40)}, "at least two clusters"),
        ("cluster", {"groups": np.arange(39)}, "groups has 39"),
        ("cluster", {"groups": [None, *range(39)]}, "missing value, first at row 0"),
        ("cluster", {"groups": np.zeros((40, 2))}, "only one way"),
        ("cluster", {"groups": "firm"}, "no column 'firm'"),
        ("cluster", {"groups": pd.Series(range(40), range(1, 41))}, "different indexes"),
        ("HAC", {"maxlags": -1}, "from 0 up"),
        ("HAC", {"maxlags": 2.0}, "whole number"),
        ("HAC", {"maxlags": 40}, "less than the 40 rows"),
    ],
)
def test_bad_groups_and_lags(cov_type, extra, message):
    X, y = regression(40, 2)
    with pytest.raises(ValueError, match=message):
        summary_of(pd.DataFrame(X, columns=["a", "b"]), y, cov_type, **extra)


def test_the_default_lags_are_those_of_statsmodels():
    X, y = regression(500, 2)
    ours = summary_of(X, y, "HAC")
    assert_allclose(ours.bse, by_statsmodels(X, y, "HAC", maxlags=None).bse, rtol=1e-10)
    assert ours.maxlags == 5


def rejection_rates(X, Y, cov_type, **dependence):
    """Of each t test and of F, for a null hypothesis that holds in each column of Y."""
    pvalues = []
    for y in Y.T:
        summary = summary_of(X, y, cov_type, **dependence)
        pvalues.append([*summary.pvalues, summary.f_pvalue])
    assert np.isfinite(pvalues).all()
    return np.less(pvalues, 0.05).mean(axis=0)


def assert_nominal(rates, trials):
    low, high = np.divide(stats.binom.interval(0.999, trials, 0.05), trials)
    assert ((low <= rates) & (rates <= high)).all(), rates


def test_error_rates_with_correlated_clusters(rng):
    groups = np.repeat(np.arange(200), 4)
    X = np.c_[rng.standard_normal(200)[groups], rng.standard_normal(800)]
    Y = 2 * rng.standard_normal((200, 500))[groups] + rng.standard_normal((800, 500))
    assert_nominal(rejection_rates(X, Y, "cluster", groups=groups), 500)
    assert rejection_rates(X, Y[:, :100], "HC1")[1] > 0.15


def test_error_rates_with_correlated_neighbours(rng):
    series = rng.standard_normal((2001, 502))
    series = series[1:] + series[:-1]
    assert_nominal(rejection_rates(series[:, :2], series[:, 2:], "HAC", maxlags=15), 500)
    assert rejection_rates(series[:, :2], series[:, 2:], "HC1")[0] > 0.1


@pytest.mark.parametrize("periods", [10, 2000])
@pytest.mark.parametrize(("treated", "tested"), [(1, False), (4, False), (20, True)])
def test_a_treatment_of_few_clusters_has_no_test(rng, treated, tested, periods):
    """Differences in differences, whose clustered error is near 0 if one cluster is treated."""
    unit, late = np.repeat(np.arange(40), periods), np.tile(np.arange(periods) % 2, 40)
    X = sparse.csr_array(np.c_[(unit < treated) * late, late, unit[:, None] == np.arange(1, 40)])
    summary = summary_of(X, rng.standard_normal(len(unit)), "cluster", groups=unit)
    assert summary.bse.notna().all()
    assert summary.pvalues.notna().tolist()[1:] == [tested, True] + [False] * 39
    assert np.isnan([summary.fvalue, summary.f_pvalue]).all()
    assert "only a few rows, clusters" in str(summary)


def test_too_many_lags_leave_no_test():
    assert summary_of(*regression(100, 2), "HAC", maxlags=30).pvalues.isna().all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_influence_agrees_with_leaving_each_row_out(rng, layout):
    X, y = levels_and_numbers(rng, 1500, 60)
    weights, table = rng.uniform(0.5, 2, 1500), LAYOUTS[layout](X)
    X = X - X.mean(axis=0)
    ours = LinearRegression().fit(table, y, weights).influence(table, y, sample_weight=weights)
    whole, design = by_statsmodels(X, y, weights=weights), sm.add_constant(X)
    assert_allclose(ours["fitted"], whole.fittedvalues, rtol=1e-10)
    assert_allclose(ours["residual"], whole.resid, atol=1e-9)
    basis = np.linalg.qr(design * np.sqrt(weights)[:, None])[0]
    assert_allclose(ours["leverage"], np.square(basis).sum(axis=1), rtol=1e-10)
    for i in (0, 700, 1499):
        rest = by_statsmodels(np.delete(X, i, 0), np.delete(y, i), weights=np.delete(weights, i))
        error = np.sqrt(rest.scale / weights[i] + design[i] @ rest.cov_params() @ design[i])
        moved = weights @ np.square(design @ (rest.params - whole.params))
        expected = (y[i] - design[i] @ rest.params) / error, moved / whole.scale / design.shape[1]
        assert_allclose(ours.iloc[i][["studentized", "cooks"]], expected, rtol=1e-8)


def test_influence_of_rows_that_are_left_out_or_fitted_exactly():
    X, y = regression(30, 2)
    frame = pd.DataFrame(X, [f"r{i}" for i in range(30)], ["a", "b"])
    frame = frame.assign(own=np.arange(30) == 7, y=y, twice=2 * X[:, 0], w=np.arange(30.0))
    frame.loc["r2", "a"] = np.nan
    model = LinearRegression(missing="drop").fit(frame, ["y", "twice"], "w")
    found = model.influence(frame, ["y", "twice"], sample_weight="w", target="y")
    gaps = found.isna().sum(axis=1)
    assert gaps[gaps > 0].to_dict() == {"r0": 5, "r2": 5, "r7": 2}
    assert found["leverage"].sum() == pytest.approx(4)
    exact = model.influence(frame, ["y", "twice"], sample_weight="w", target="twice")
    assert exact[["studentized", "cooks"]].isna().all(axis=None)


def test_influence_wants_the_data_of_the_fit():
    X, y = regression()
    model = LinearRegression().fit(X, y)
    for other in ((X, y[::-1]), (X[1:], y[1:])):
        with pytest.raises(ValueError, match="of the fit"):
            model.influence(*other)
    X[3, 1] = np.nan
    with pytest.raises(NonFiniteError, match="column 1, first at row 3"):
        model.influence(X, y)


def test_python_holds_no_array_as_large_as_the_rows(rng):
    X, y = rng.standard_normal((40_000, 40)), rng.standard_normal(40_000)
    model = LinearRegression().fit(X, y)
    model.summary(X, y)
    tracemalloc.start()
    for cov_type in ROBUST:
        model.summary(X, y, cov_type, **options(cov_type, np.arange(40_000) % 99))
    model.predict_interval(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_every_table_has_a_heading():
    X, y = regression()
    for model, tables in ((LinearRegression(), 1), (PCR(2), 2), (PCRCV(2), 2)):
        summary = model.fit(X, y).summary()
        lines, page = str(summary).splitlines(), summary._repr_html_()
        above = [lines[i - 1] for i, line in enumerate(lines) if "std err" in line]
        assert [line.startswith("Coefficients") for line in set(above)] == [True] * tables
        assert page.count("<table") == page.count("<caption>") == 1 + tables
