"""Least squares against exact arithmetic, NIST and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import (
    columns,
    digits,
    exact_least_squares,
    read_nist,
    regression,
    signs,
    with_singular_values,
)
from scipy import sparse
from sklearn import linear_model

from pcakit import CollinearityWarning, LinearRegression

a, b, c = signs()

# The digits that exact arithmetic gets from the same float64 inputs.
NIST_LIMITS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}


@pytest.mark.parametrize("name", NIST_LIMITS)
def test_nist(data, name):
    X, y, intercept, coefficients, errors = read_nist(data / "nist" / f"{name}.dat")
    summary = LinearRegression(fit_intercept=intercept).fit(X, y).summary()
    assert digits(summary.params, coefficients) >= NIST_LIMITS[name] - 1
    assert digits(summary.params, exact_least_squares(X, y, intercept)) >= 14
    assert digits(summary.bse, errors) >= (6.6 if name == "Filip" else 10)


@settings(max_examples=150)
@given(
    n=st.integers(12, 80),
    p=st.integers(1, 7),
    orders=st.integers(0, 10),
    offset=st.sampled_from([0, 100]),
    intercept=st.booleans(),
    form=st.sampled_from(["array", "sparse", "stream"]),
    seed=st.integers(0, 1000),
)
def test_ten_digits_or_as_good_as_householder(n, p, orders, offset, intercept, form, seed):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-8, 8, p)
    X = (with_singular_values(n, p, np.logspace(0, -orders, p), seed) + offset) * units
    y = X @ (1 / units) + 0.01 * rng.standard_normal(n)
    exact = exact_least_squares(X, y, intercept).astype(float)[-p:] * units
    model = LinearRegression(fit_intercept=intercept)
    if form == "stream":
        model.fit(zip(np.array_split(X, 3), np.array_split(y, 3), strict=True))
    else:
        model.fit(sparse.csr_array(X) if form == "sparse" else X, y)
    # Householder QR is good to ε·κ·(1 + κ·‖r‖ / ‖X‖‖β‖).
    scaled = (X - intercept * X.mean(axis=0)) / units
    kappa = np.linalg.cond(scaled)
    residual = (
        np.linalg.norm(y - intercept * y.mean() - scaled @ exact)
        / np.linalg.norm(scaled, 2)
        / np.linalg.norm(exact)
    )
    bound = 1e-13 if form == "array" else max(1e-10, 8e-16 * kappa * (1 + kappa * residual))
    assert np.linalg.norm(model.coef_ * units - exact) <= bound * np.linalg.norm(exact)


def test_a_large_ill_conditioned_problem_is_refined():
    x = np.linspace(1, 2, 3000)
    X, y = x[:, None] ** np.arange(1, 8), np.sin(40 * x)
    model = LinearRegression().fit(X, y)
    assert model.report_.solver == "cholesky_qr -> refinement"
    assert digits(np.r_[model.intercept_, model.coef_], exact_least_squares(X, y)) > 14


def test_an_ordinary_problem_takes_one_pass_and_threads_change_nothing():
    X, y = regression(50_000, 30)
    one, two = (LinearRegression(n_jobs=n).fit(X, y) for n in (1, 2))
    assert (one.report_.solver, one.report_.passes) == ("cholesky", 1)
    assert_array_equal(one.coef_, two.coef_)
    assert_allclose(one.coef_, linear_model.LinearRegression().fit(X, y).coef_, rtol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("intercept", [True, False])
def test_several_targets_and_weights(form, intercept):
    X, y = regression()
    X, Y, weights = np.maximum(X, 0.5 * X.mean(axis=0)), columns(y, y**2), np.arange(200) % 3
    ours = LinearRegression(fit_intercept=intercept).fit(form(X), Y, weights)
    theirs = linear_model.LinearRegression(fit_intercept=intercept).fit(X, Y, weights)
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.intercept_, theirs.intercept_)
    assert_allclose(ours.predict(form(X)), theirs.predict(X))
    assert_allclose(ours.score(form(X), Y, weights), theirs.score(X, Y, weights))
    assert_allclose(ours.score([(X[:50], Y[:50]), (X[50:], Y[50:])]), theirs.score(X, Y))
    assert_allclose(ours.summary(target=1).params.iloc[-5:], theirs.coef_[1])


@pytest.mark.parametrize("shape", [(5, 12), (40, 40), (30, 700), (60, 3000)])
@pytest.mark.parametrize("form", ["array", "sparse", "stream", "repeated rows"])
@pytest.mark.parametrize("intercept", [True, False])
def test_more_columns_than_rows(shape, form, intercept):
    X, y = regression(*shape)
    if form == "repeated rows":
        X[1] = X[0]
    data = {"sparse": (sparse.csr_array(X), y), "stream": ([(X[:3], y[:3]), (X[3:], y[3:])],)}.get(
        form, (X, y)
    )
    centred = X - intercept * X.mean(axis=0)
    rank = np.linalg.matrix_rank(centred, 1e-9)
    model = LinearRegression(fit_intercept=intercept)
    if rank < shape[1]:
        with pytest.warns(CollinearityWarning, match="rows cannot determine"):
            model.fit(*data)
    else:
        model.fit(*data)
    assert model.rank_ == rank
    assert_allclose(model.coef_, np.linalg.pinv(centred, 1e-11) @ y, atol=1e-9)
    assert model.summary().bse.isna().all()


@pytest.mark.parametrize("unit", [1e7, 1e-200, 1e200])
def test_units_do_not_decide_the_rank(unit):
    model = LinearRegression().fit(columns(unit * a, b), a + 5 * b + c)
    assert_allclose(model.coef_, [1 / unit, 5], rtol=1e-14)
    assert_allclose(model.summary().bse * [1, unit, 1], 61**-0.5, rtol=1e-13)


@pytest.mark.parametrize("start", [1.7e9, 2**60])
def test_timestamps(start):
    steps = np.arange(64)
    summary = LinearRegression().fit((start + steps)[:, None], 2 * steps + a).summary()
    assert_allclose(summary.params["x1"], 2 - 2 / 1365, rtol=1e-14)
    assert (round(summary.bse["x1"], 4), summary.df_resid) == (0.0069, 62)


def test_near_duplicates():
    model = LinearRegression().fit(columns(a, a + 2.0**-30 * b), b)
    assert_allclose(model.coef_, [-(2**30), 2**30], rtol=1e-14)


def test_exact_duplicates():
    frame = pd.DataFrame({"one": a, "two": a, "other": b})
    with pytest.warns(CollinearityWarning, match="'one', 'two' are") as caught:
        model = LinearRegression().fit(frame, 4 * a + b + c)
    assert caught[0].filename == __file__
    assert_allclose(model.coef_, [2, 2, 1])
    summary = model.summary()
    assert summary.pvalues.isna().tolist() == [False, True, True, False]
    assert (summary.df_model, summary.df_resid) == (2, 61)


def test_dummy_trap():
    rng = np.random.default_rng(0)
    X = pd.get_dummies(rng.choice(list("vwxyz"), 5000)).assign(size=1e9 * rng.random(5000))
    y = X.to_numpy(float) @ [1, 2, 3, 4, 5, 1e-9] + rng.standard_normal(5000)
    with pytest.warns(CollinearityWarning, match="'v', 'w', 'x', 'y', 'z', with the intercept"):
        model = LinearRegression().fit(X, y)
    reduced = LinearRegression().fit(X.drop(columns="v"), y)
    effects = np.r_[0, reduced.coef_[:4]]
    assert_allclose(model.coef_, np.r_[effects - effects.mean(), reduced.coef_[4]], rtol=1e-10)
    assert_allclose(model.summary().bse, [*[np.nan] * 6, reduced.summary().bse["size"]])
    assert_allclose(model.predict_interval(X), reduced.predict_interval(X.drop(columns="v")))


@pytest.mark.parametrize(("dtype", "level"), [(np.float64, 1e9), (np.float32, 1e3)])
@pytest.mark.parametrize("streamed", [False, True])
def test_dependence_under_a_large_mean(dtype, level, streamed):
    rng = np.random.default_rng(0)
    start, length, other = (rng.random((3, 500)) * [[100], [10], [1]] + [[level], [0], [0]]).astype(
        dtype
    )
    X, y = columns(start, length, start + length, other), length + other
    with pytest.warns(CollinearityWarning, match="columns 0, 1, 2 are"):
        model = LinearRegression().fit(
            *([zip(np.split(X, 20), np.split(y, 20), strict=True)] if streamed else (X, y))
        )
    assert model.rank_ == 3
    assert_allclose(model.coef_, [-1 / 3, 2 / 3, 1 / 3, 1], rtol=1e-4)


def test_a_constant_column_is_named():
    with pytest.warns(CollinearityWarning, match="columns 1, with the intercept"):
        model = LinearRegression().fit(columns(a, np.where(b > 0, 0.3, 0.1 + 0.2)), 2 * a + b)
    assert_array_equal(model.coef_, [2, 0])


@pytest.mark.parametrize("n", [64, 2**15])
@pytest.mark.parametrize("streamed", [False, True])
def test_near_perfect_fit(n, streamed):
    a, b, c = signs(n)
    X, y = columns(a, b), 3 * a + b + 2.0**-30 * c
    model = LinearRegression().fit(
        *([zip(np.split(X, 4), np.split(y, 4), strict=True)] if streamed else (X, y))
    )
    assert_allclose(model.summary().ssr, n * 2.0**-60, rtol=1e-6)


def test_small_integers_do_not_overflow():
    X, y = regression()
    y = (1000 * y).astype(np.int16)
    narrow, wide = LinearRegression().fit(X, y), LinearRegression().fit(X, y.astype(float))
    assert narrow.summary().rsquared == wide.summary().rsquared
    assert narrow.score(X, y) == wide.score(X, y)


@pytest.mark.parametrize("p", [100, 600])
@pytest.mark.parametrize("unit", [1e6, 1e10, 1e13, 1e20, 1e30, 1e60])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
def test_wide_data_with_a_column_of_large_units(p, unit, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((30, p)), rng.standard_normal(30)
    # In the limit that column is free, so the others fit what it leaves of y.
    free = np.linalg.qr(columns(1, X[:, 0]))[0]
    expected = np.linalg.pinv(X[:, 1:] - free @ (free.T @ X[:, 1:]), 1e-10) @ y
    X[:, 0] *= unit
    model = LinearRegression().fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-9)
    assert_allclose(model.coef_[1:], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
def test_units_change_no_prediction_of_dependent_columns(seed):
    rng = np.random.default_rng(seed)
    factors, y = rng.standard_normal((60, 4)), rng.standard_normal(60)
    X = factors @ rng.standard_normal((4, 9)) * 10 ** rng.uniform(-9, 9, 9)
    expected = LinearRegression().fit(factors, y)
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 4
    assert_allclose(model.predict(X), expected.predict(factors), atol=1e-10)
    assert_allclose(model.predict_interval(X), expected.predict_interval(factors), atol=1e-9)


@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
def test_the_shortest_solution_of_coarse_data_still_fits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(1e4, 1, (60, 100)).astype(np.float32), rng.standard_normal(60)
    expected = np.linalg.pinv(X - X.mean(axis=0, dtype=float), 1e-10) @ y
    assert_allclose(LinearRegression().fit(X, y).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
@pytest.mark.parametrize(("p", "targets"), [(1, 1), (2, 1), (3, 2), (4, 1), (7, 3), (8, 4)])
def test_many_short_rows_are_predicted_to_the_last(p, targets, dtype):
    X = np.random.default_rng(0).integers(0, 200, (1003, p)).astype(dtype)
    coefficients = np.arange(1.0, 1 + p * targets).reshape(p, targets)
    Y = X @ coefficients + 7
    model = LinearRegression(missing="drop").fit(X, Y)
    tolerance = (1e-6 if dtype == np.float32 else 1e-13) * Y.max()
    for rows in (slice(None), slice(None, None, -1), slice(3, None, 2)):
        assert_allclose(model.predict(X[rows]), Y[rows], rtol=0, atol=tolerance)
    if dtype != np.uint8:
        X[500, 0] = Y[500] = np.nan
        assert_allclose(model.predict(X), Y, rtol=0, atol=tolerance)


def test_float32_rows_are_predicted_by_coefficients_outside_its_range():
    X, y = regression(600, 20)
    for unit, size in ((1e-30, 1e15), (1e30, 1e-20)):
        rows = (X * unit).astype(np.float32)
        model = LinearRegression().fit(rows.astype(float), y * size)
        expected = model.predict(rows.astype(float))
        assert_allclose(model.predict(rows), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("form", ["array", "mixed frame", "sparse"])
def test_new_rows_in_fewer_digits_keep_a_dependence(dtype, form):
    rng = np.random.default_rng(0)
    X = np.c_[rng.dirichlet(np.ones(5), 200), np.full(200, 0.1)]
    with pytest.warns(CollinearityWarning):
        model = LinearRegression().fit(X, rng.standard_normal(200))
    convert = {
        "array": lambda rows: rows.astype(dtype),
        "mixed frame": lambda rows: pd.DataFrame(rows).astype({1: dtype, 3: dtype}),
        "sparse": lambda rows: sparse.csr_matrix(rows.astype("f4")),
    }[form]
    expected = model.predict_interval(X)["mean_se"]
    assert_allclose(model.predict_interval(convert(X))["mean_se"], expected, rtol=0.01)
    X[:, 0] += 0.05 if dtype == "f2" else 1e-4
    assert model.predict_interval(convert(X))["mean_se"].isna().all()


def test_a_small_breach_among_epoch_seconds():
    rng = np.random.default_rng(0)
    start, length = rng.integers(1.6e9, 1.7e9, 500), rng.integers(60, 7200, 500)
    X, y = np.c_[start, length, start + length], rng.standard_normal(500)
    with pytest.warns(CollinearityWarning):
        model, shifted = (LinearRegression().fit(X + np.array([0, 0, s]), y) for s in (0, 1800))
    new = X[:2] + np.array([[0, 0, 0], [0, 0, 3000]])
    assert model.predict_interval(new)["mean_se"].isna().tolist() == [False, True]
    assert np.isfinite(model.summary().pvalues["const"])
    assert np.isnan(shifted.summary().pvalues["const"])
