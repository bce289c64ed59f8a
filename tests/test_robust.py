"""Robust standard errors and scores where a careless formula gives rounding noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import regression
from scipy import sparse

from pcakit import PCR, PCRCV, LinearRegression, NonFiniteError, load


def robust(X, y, cov_type):
    return LinearRegression().fit(X, y).summary(X, y, cov_type)


def test_an_effect_with_no_variance_is_significant():
    line = np.arange(8.0)[:, None]
    assert robust(line, 2 * line[:, 0], "HC0").f_pvalue < 1e-30
    groups = np.eye(3)[np.repeat([0, 1, 2], 20), 1:]
    y = np.concatenate([np.zeros(20), np.ones(20), np.arange(20) % 2])
    assert robust(groups, y, "HC1").f_pvalue < 1e-30


def test_no_effect_with_no_variance_adds_nothing_to_f():
    groups = np.eye(3)[np.repeat([0, 1, 2], 20), 1:]
    summary = robust(groups, np.concatenate([np.zeros(40), np.arange(20) % 2]), "HC1")
    assert summary.fvalue == pytest.approx(summary.tvalues.iloc[2] ** 2 / 2)


@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
def test_wide_data_has_no_robust_f():
    factors, y = regression(20, 3)
    X = factors @ np.random.default_rng(0).standard_normal((3, 600))
    assert np.isnan(robust(X, y, "HC0").fvalue)


@pytest.mark.parametrize("cov_type", ["HC2", "HC3"])
@pytest.mark.parametrize("slope", [1, 1e6])
def test_a_row_of_leverage_one_adds_no_noise(cov_type, slope):
    x, noise = np.random.default_rng(0).standard_normal((2, 50))
    X, y = np.column_stack([x, np.arange(50) == 0]), slope * x + noise
    rest = LinearRegression().fit(X[1:, :1], y[1:]).summary(X[1:, :1], y[1:], cov_type)
    at_first_row = np.array([1, x[0]])
    expected = [*rest.bse, np.sqrt(at_first_row @ rest.cov_params() @ at_first_row)]
    for order in (slice(None), slice(None, None, -1)):
        summary = robust(X[order], y[order], cov_type)
        assert_allclose(summary.bse, expected, rtol=1e-7)
        assert "leverage 1" in str(summary)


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


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csc_array])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_rows_of_weight_zero_are_not_looked_at(form, value):
    X, y = regression()
    w = np.where(np.arange(len(y)) < 2, 0.0, 2.0)
    X[0, 1] = y[1] = value
    model, expected = LinearRegression().fit(form(X), y, w), LinearRegression().fit(X[2:], y[2:])
    assert model.score(form(X), y, w) == pytest.approx(expected.score(X[2:], y[2:]))
    assert_allclose(
        model.summary(form(X), y, "HC3", sample_weight=w).bse,
        expected.summary(X[2:], y[2:], "HC3").bse,
    )
    X[9, 2] = value
    with pytest.raises(NonFiniteError, match="column 2, first at row 9"):
        model.score(form(X), y, w)


@pytest.mark.parametrize("p", [5, 600])
def test_a_large_mean_of_y_changes_no_cross_validation(p):
    X, y = regression(40, p)
    small = (10 * y).astype(np.int64)
    expected, model = (PCRCV(3, cv=4).fit(X, small + level) for level in (0, 17 * 10**17))
    assert_allclose(model.rmsep_, expected.rmsep_, rtol=1e-10)


@pytest.mark.parametrize("model", [PCR(3), PCRCV(3, cv=4), PCRCV(3, cv=4, scale=True)], ids=repr)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_wide_pcr_does_not_look_at_rows_of_weight_zero(model, value):
    X, y = regression(40, 600)
    w = np.where(np.isin(np.arange(40), [0, 13]), 0.0, 1.0)
    expected = model.fit(X, y, w).coef_
    X[w == 0, 5] = value
    assert_allclose(model.fit(X, y, w).coef_, expected, atol=1e-10)
    X[20, 2] = value
    with pytest.raises(NonFiniteError, match="column 2, first at row 20"):
        model.fit(X, y, w)
