"""Regressions with rows of extreme weight, or of none."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import regression
from scipy import sparse

import pcakit
from pcakit import PCR, PCRCV, CollinearityWarning, LinearRegression, NonFiniteError


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("heavy", "weight"), [(1, 1e12), (1, 1e20), (2, 1e12), (3, 1e13)])
def test_rows_that_pin_the_fit_cost_float32_no_rank(heavy, weight, intercept, tmp_path):
    X = (np.random.default_rng(0).standard_normal((100, 4)) + 1000).astype(np.float32)
    y, w = X.astype(float) @ [1, 2, 3, 4], np.where(np.arange(100) < heavy, weight, 1)
    LinearRegression(fit_intercept=intercept).fit(X[:50], y[:50], w[:50]).save(
        tmp_path / "model", True
    )
    continued = pcakit.load(tmp_path / "model").partial_fit(X[50:], y[50:])
    for model in (LinearRegression(fit_intercept=intercept).fit(X, y, w), continued):
        assert model.rank_ == 4
        assert_allclose(model.coef_, [1, 2, 3, 4], rtol=1e-5)
    assert pcakit.PCA(whiten=True).fit(X, sample_weight=w).transform(X).any(axis=0).all()

    dependent = np.column_stack([X, np.float32(0.3) * X[:, 0] + X[:, 1]])
    with pytest.warns(CollinearityWarning):
        assert LinearRegression(fit_intercept=intercept).fit(dependent, y, w).rank_ == 4


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("heavy", [1, 3])
@pytest.mark.parametrize("weight", [1e5, 1e12])
@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
def test_heavy_rows_cost_wide_float32_data_no_rank(heavy, weight, intercept):
    rng = np.random.default_rng(0)
    X, y = (rng.standard_normal((30, 600)) + 1e5).astype(np.float32), rng.standard_normal(30)
    w = np.where(np.arange(30) < heavy, weight, 1)
    model = LinearRegression(fit_intercept=intercept).fit(X, y, w)
    assert model.rank_ == 30 - intercept
    assert_allclose(model.predict(X.astype(float)), y, atol=1e-7)
    assert LinearRegression().partial_fit(X, y, np.where(np.arange(30), 1, weight)).rank_ == 29
    assert pcakit.PCA(29, whiten=True).fit(X, sample_weight=w).transform(X).any(axis=0).all()

    factors = rng.standard_normal((30, 2))
    factors[:3] = factors[0] + 0.01 * factors[:3]  # the fit magnifies these rows' rounding
    low_rank = (factors @ rng.standard_normal((2, 600))).astype(np.float32)
    assert LinearRegression(fit_intercept=intercept).fit(low_rank, y, w).rank_ == 2
    assert LinearRegression().partial_fit(low_rank, y, np.minimum(w, 1e8)).rank_ == 2


@pytest.mark.parametrize("n", [7, 1003])
def test_the_likelihood_takes_weights_of_any_size(n):
    X, y = regression(n, 2)
    w = 10 ** np.random.default_rng(0).uniform(-2, 2, n)
    w[:3] = 0, 1e-310, 1e-200
    summary = LinearRegression().fit(X, y, w).summary()
    assert summary.nobs == n - 1
    assert summary.log_weight == pytest.approx(np.log(w[1:]).sum(), rel=1e-14)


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
