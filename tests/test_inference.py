"""Summaries, robust standard errors and scores of regressions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from reference import factors, regression

from pcakit import PCR, PCRCV, LinearRegression, load


def robust(X, y, cov_type):
    return LinearRegression().fit(X, y).summary(X, y, cov_type)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("constant", ["intercept", "none", "column"])
@pytest.mark.parametrize("weighted", [False, True])
def test_summary_agrees_with_statsmodels(cov_type, constant, weighted):
    X, y = regression(80, 4)
    X = pd.DataFrame(X, columns=list("abcd"))
    weights = np.linspace(0.1, 3, 80) if weighted else None
    design = X if constant == "none" else sm.add_constant(X)
    theirs = sm.WLS(y, design, weights=1.0 if weights is None else weights).fit(cov_type=cov_type)
    X = X if constant == "intercept" else design
    model = LinearRegression(fit_intercept=constant == "intercept").fit(X, y, weights)
    ours = model.summary(X, y, cov_type, sample_weight=weights)

    for name in ("params", "bse", "tvalues", "pvalues"):
        pd.testing.assert_series_equal(
            getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=0
        )
    for name in [
        "rsquared",
        "rsquared_adj",
        "fvalue",
        "f_pvalue",
        "llf",
        "aic",
        "bic",
        "ssr",
        "scale",
        "nobs",
        "df_model",
        "df_resid",
    ]:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, err_msg=name)
    pd.testing.assert_frame_equal(ours.conf_int(0.1), theirs.conf_int(0.1), rtol=1e-8)
    pd.testing.assert_frame_equal(ours.cov_params(), theirs.cov_params(), rtol=1e-8)
    assert_allclose(ours.durbin_watson, sm.stats.durbin_watson(theirs.wresid))
    assert_allclose(
        [ours.jarque_bera, ours.jarque_bera_pvalue, ours.skew, ours.kurtosis],
        sm.stats.jarque_bera(theirs.wresid),
    )
    assert_allclose([ours.omnibus, ours.omnibus_pvalue], sm.stats.omni_normtest(theirs.wresid))
    assert "Durbin-Watson" in str(ours)
    if cov_type == "nonrobust":
        expected = theirs.get_prediction().summary_frame(0.1)
        pd.testing.assert_frame_equal(
            model.predict_interval(X, 0.1, sample_weight=weights), expected, rtol=1e-8
        )


def test_summary_wants_the_data_of_the_fit():
    X, y = regression()
    model = LinearRegression().fit(X, y)
    assert model.summary().durbin_watson is None
    with pytest.raises(ValueError, match="needs the data"):
        model.summary(cov_type="HC3")
    with pytest.raises(ValueError, match="of the fit"):
        model.summary(X, y[::-1])


def test_nothing_to_infer():
    constant = LinearRegression().fit(factors(30, 2), np.full(30, 0.1)).summary()
    assert constant.params.tolist() == [0.1, 0, 0]
    saturated = LinearRegression().fit(factors(3, 2), [1, 5, 2]).summary()
    for summary, reason in (
        (constant, "y is constant"),
        (saturated, "no residual degrees of freedom"),
    ):
        assert summary.pvalues.isna().all()
        assert np.isnan([summary.f_pvalue, summary.aic, summary.rsquared_adj]).all()
        assert reason in str(summary)


def test_the_condition_number_is_of_the_centred_scaled_columns():
    X, y = regression()
    centred = X - X.mean(axis=0)
    expected = np.linalg.cond(centred / np.linalg.norm(centred, axis=0))
    summary = LinearRegression().fit(X * np.logspace(0, 8, 5) + 100, y).summary()
    assert summary.condition_number == pytest.approx(expected, rel=1e-9)


def test_an_effect_with_no_variance_is_significant():
    line = np.arange(32.0)[:, None]
    assert robust(line, 2 * line[:, 0], "HC0").f_pvalue < 1e-30
    groups = np.eye(3)[np.repeat([0, 1, 2], 20), 1:]
    y = np.concatenate([np.zeros(20), np.ones(20), np.arange(20) % 2])
    assert robust(groups, y, "HC1").f_pvalue < 1e-30


def test_no_effect_with_no_variance_adds_nothing_to_f():
    groups = np.eye(3)[np.repeat([0, 1, 2], 20), 1:]
    summary = robust(groups, np.concatenate([np.zeros(40), np.arange(20) % 2]), "HC1")
    assert summary.fvalue == pytest.approx(summary.tvalues.iloc[2] ** 2 / 2)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("slope", [1, 1e6])
@pytest.mark.parametrize("make", [LinearRegression, PCR])
def test_a_row_of_leverage_one_takes_the_errors_that_depend_on_it(cov_type, slope, make):
    x, noise = np.random.default_rng(0).standard_normal((2, 50))
    X, y = np.column_stack([x, np.arange(50) == 0]), slope * x + noise
    expected = robust(X[1:, :1], y[1:], cov_type).bse
    expected *= np.sqrt(50 / 49) if cov_type == "HC1" else 1
    for order, row in ((slice(None), 0), (slice(None, None, -1), 49)):
        summary = make().fit(X[order], y[order]).summary(X[order], y[order], cov_type)
        assert_allclose(summary.bse, [*expected, np.nan], rtol=1e-7)
        assert np.isnan([summary.fvalue, summary.f_pvalue, *summary.conf_int().iloc[2]]).all()
        assert f"leverage 1 ({row})" in str(summary)


def test_a_row_of_leverage_one_is_named_by_its_label_among_dropped_rows():
    X, y = regression(30, 2)
    frame = pd.DataFrame(X, [f"r{i}" for i in range(30)]).assign(rest=np.arange(30) != 7)
    frame.iloc[2, 0], weights = np.nan, np.arange(30.0)
    model = LinearRegression(missing="drop").fit(frame, y, weights)
    summary = model.summary(frame, y, "HC3", sample_weight=weights)
    assert "leverage 1 ('r7')" in str(summary)
    # That row is the baseline, so the intercept is its own.
    assert summary.bse.isna().tolist() == [True, False, False, True]


def test_a_robust_f_of_many_columns_has_no_p_value():
    crowded = robust(*regression(100, 30), "HC3")
    assert np.isnan(crowded.f_pvalue)
    assert "robust F has no p-value" in str(crowded)
    assert not robust(*regression(100, 3), "HC3").notes


def test_an_exact_fit_tests_no_rounding():
    X = factors(40, 4)
    summary = LinearRegression().fit(X, 3 + 2 * X[:, 0]).summary(X, 3 + 2 * X[:, 0])
    assert (summary.pvalues.iloc[:2] < 1e-100).all()
    assert np.isnan([*summary.pvalues.iloc[2:], summary.jarque_bera_pvalue]).all()
    assert "exact up to rounding" in str(summary)


def test_robust_f_ignores_a_large_mean_that_the_columns_fit():
    groups = np.eye(3)[np.arange(60) % 3]
    y = np.random.default_rng(0).integers(0, 100, 60)
    summary = (
        LinearRegression(fit_intercept=False).fit(groups, y + 1e6).summary(groups, y + 1e6, "HC3")
    )
    assert summary.fvalue == pytest.approx(robust(groups[:, 1:], y, "HC3").fvalue, rel=1e-9)


@pytest.mark.parametrize("make", [LinearRegression, lambda: PCR(2), lambda: PCRCV(2)])
def test_a_large_mean_of_y_changes_no_score_or_error(make, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((50, 2))
    small = (X @ [30, 20] + 10 * rng.standard_normal(50)).astype(np.int64)
    y = small + 17 * 10**17
    make().fit(X, y).save(tmp_path / "model")
    expected, model = make().fit(X, small), load(tmp_path / "model")
    assert model.score(X, y) == pytest.approx(expected.score(X, small), rel=1e-10)
    assert model.score(iter([(X, y)])) == pytest.approx(expected.score(X, small), rel=1e-10)
    assert_allclose(model.summary(X, y, "HC1").bse[1:], expected.summary(X, small, "HC1").bse[1:])


@pytest.mark.parametrize("p", [5, 600])
def test_a_large_mean_of_y_changes_no_cross_validation(p):
    X, y = regression(40, p)
    small = (10 * y).astype(np.int64)
    expected, model = (PCRCV(3, cv=4).fit(X, small + level) for level in (0, 17 * 10**17))
    assert_allclose(model.rmsep_, expected.rmsep_, rtol=1e-10)
