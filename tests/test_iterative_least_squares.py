"""Least squares by iteration gives what the direct solver gives, at sizes that it cannot reach."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pcakit import CollinearityWarning, ConvergenceError, LinearRegression


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def words(rng, n, p, length=8):
    """Counts of words that follow Zipf's law, so that some columns are empty or alike."""
    chances = 1 / np.arange(1, p + 1)
    chosen = rng.choice(p, n * length, p=chances / chances.sum())
    X = sparse.csr_array((np.ones(n * length), (np.arange(n).repeat(length), chosen)), (n, p))
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


def indicators(*codes):
    return sparse.hstack([sparse.eye_array(c.max() + 1, format="csr")[c] for c in codes], "csr")


def fitted(solver, X, y, weights=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollinearityWarning)
        return LinearRegression(solver=solver, **options).fit(X, y, weights)


def assert_same_fit(X, y, weights=None, within=1e-9, **options):
    ours, direct = (fitted(s, X, y, weights, **options) for s in ("iterative", "direct"))
    lengths = direct._linear.design.norms
    size = np.linalg.norm(direct.coef_ * lengths)
    assert_allclose(ours.coef_ * lengths, direct.coef_ * lengths, rtol=0, atol=within * size)
    assert_allclose(ours.predict(X), direct.predict(X), rtol=1e-14, atol=within * size)
    a, b = ours._linear, direct._linear
    assert a.design.dependent == b.design.dependent
    assert ours.rank_ in (None, direct.rank_)
    assert_allclose(a.residual_norms, b.residual_norms, atol=within * b.target_norms.max())
    assert_allclose(a.constant_norms, b.constant_norms)
    return ours


@pytest.mark.parametrize("shape", [(2000, 100), (900, 600), (60, 300)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_shortest_solution_of_word_counts(rng, shape, intercept, weighted):
    X, y = words(rng, *shape)
    weights = rng.integers(0, 4, len(y)) * 0.3 if weighted else None
    assert_same_fit(X, y, weights, fit_intercept=intercept)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("noise", [0, 1])
def test_crossed_factors_with_long_sorted_levels(rng, intercept, noise):
    n = 100_000
    codes = np.arange(n) * 2 // n, rng.integers(0, 150, n), np.sort(rng.integers(0, 40, n))
    y = 0.1 * codes[0] + codes[1] % 7 + noise * (np.arange(n) * 997 // n % 2)
    model = assert_same_fit(indicators(*codes), y, fit_intercept=intercept)
    assert model._linear.design.ties_intercept or not intercept


@pytest.mark.parametrize(
    "layout",
    [
        sparse.csc_array,
        np.asarray,
        lambda X: pd.DataFrame(X).astype(dict.fromkeys(range(58), pd.SparseDtype(float, 0))),
    ],
)
def test_large_means_wild_units_and_several_targets(rng, layout):
    X = rng.standard_normal((1500, 60)) * (rng.random((1500, 60)) < 0.1)
    year = rng.integers(1990, 2020, 1500)
    X[:, 3], X[:, 4], X[:, -2], X[:, -1] = 1e9 + rng.integers(0, 9, 1500), 7, year, year**2
    Y = np.c_[X[:, :3].sum(axis=1), rng.standard_normal(1500) + 1e6, np.full(1500, 2.0), year % 3]
    X[:, 10:13] *= [1e150, 1e-150, 1e9]
    Y[7, 1] = np.nan
    assert assert_same_fit(layout(X), Y, missing="drop").rank_ == 59


def test_float32_rounding_is_not_fitted(rng):
    X = sparse.random_array((3000, 80), density=0.1, rng=rng, dtype=np.float32).toarray()
    X[:, 0] = X[:, 1] + X[:, 2]
    assert_same_fit(sparse.csr_array(X), rng.standard_normal(3000), within=1e-5)


def test_nothing_varies():
    model = fitted("iterative", sparse.csr_array((5, 3)), np.arange(5.0))
    assert (model.coef_.tolist(), model.intercept_, model.rank_) == ([0, 0, 0], 2, 0)


@pytest.mark.parametrize("degree", [4, 6, 8, 10, 12, 16])
def test_ill_conditioning_gives_the_best_fit_or_an_error(rng, degree):
    X, y = rng.random((300, 1)) ** np.arange(1, degree + 1), rng.standard_normal(300)
    least = fitted("direct", X, y).summary().ssr
    try:
        found = fitted("iterative", X, y).summary().ssr
    except ConvergenceError:
        assert degree > 8
    else:
        assert found == pytest.approx(least, rel=1e-9)


def test_the_shape_alone_decides_and_the_summary_says_what_is_missing(rng):
    n, p = 60_000, 16_385
    X = sparse.random_array((n, p), density=12 / p, rng=rng, format="csr")
    y = X @ rng.standard_normal(p) + 5 + rng.standard_normal(n)
    model = LinearRegression(n_jobs=2).fit(X, y)
    assert (model.report_.solver, model.rank_) == ("conjugate_gradients", p)
    residuals = y - model.predict(X)
    assert np.abs(np.r_[residuals.sum(), X.T @ residuals]).max() < 1e-8
    assert 0 < model.report_.residual < 1e-10
    assert_array_equal(LinearRegression(n_jobs=1).fit(X, y).coef_, model.coef_)

    model = pickle.loads(pickle.dumps(model))
    for summary in (model.summary(), model.summary(X, y, "cluster", groups=np.arange(n) % 50)):
        assert summary.bse.isna().all()
        assert summary.rsquared == pytest.approx(1 - residuals.var() / y.var())
        assert "no standard errors" in summary.notes[0]
        assert np.isnan(summary.condition_number)
    assert_allclose(model.influence(X, y)["residual"], residuals, atol=1e-12)
    assert model.predict_interval(X[:3])["mean_se"].isna().all()
    with pytest.raises(ValueError, match="no moments"):
        model.partial_fit(X[:9], y[:9])
    assert fitted("auto", X[:200], y[:200]).report_.solver == "gram"


def test_a_factor_of_very_many_levels(rng):
    level, x = np.arange(60_000) % 20_000, rng.standard_normal(60_000)
    frame = pd.DataFrame({"x": x + level % 3, "level": pd.Categorical(level)})
    y = 2 * x + np.sin(level) + rng.standard_normal(60_000)
    model = LinearRegression().fit(frame, y)
    within_x, within_y = (v.reshape(3, -1) - v.reshape(3, -1).mean(axis=0) for v in (x, y))
    slope = (within_x * within_y).sum() / np.square(within_x).sum()
    assert model.coef_[0] == pytest.approx(slope, rel=1e-9)
    assert model.summary().anova()["df"].to_dict() == {"x": 1, "level": 19_999}


def test_dependent_columns_are_named_and_leave_the_rank_unknown(rng):
    X = pd.DataFrame(rng.standard_normal((50, 3)), columns=list("abc")).eval("d = 2 * a")
    with pytest.warns(CollinearityWarning, match="'a', 'd' are"):
        model = LinearRegression(solver="iterative").fit(X, X["a"] * 5 + rng.random(50))
    assert model.coef_[3] == pytest.approx(2 * model.coef_[0], rel=1e-10)
    summary = model.summary()
    assert model.rank_ is None
    assert np.isnan([summary.df_resid, summary.rsquared_adj, summary.fvalue, summary.aic]).all()
    assert "not known" in str(summary)
    assert "unknown rank" in str(model)


def test_iterating_needs_the_rows_in_memory(rng):
    X, y = words(rng, 50, 5)
    model = LinearRegression(solver="iterative")
    for call in (lambda: model.partial_fit(X, y), lambda: model.fit(iter([(X, y)]))):
        with pytest.raises(ValueError, match="all rows in memory"):
            call()
    with pytest.raises(ValueError, match="solver must be one of"):
        LinearRegression(solver="lsqr").fit(X, y)
