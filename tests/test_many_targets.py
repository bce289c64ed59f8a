"""Regressions with so many targets that their products with each other are left out."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import digits, exact_least_squares, factors, read_nist, with_singular_values
from scipy import io as scipy_io
from scipy import sparse
from sklearn.metrics import r2_score

from pcakit import PCR, PCRCV, CollinearityWarning, LinearRegression, NonFiniteError, _core, load
from pcakit._base import DEFAULT_RUN

FORMS = ["array", "fortran", "frame", "csr", "csc", "stream", "small batches"]


def problem(n=700, p=11, t=53, seed=0):
    X, rng = factors(n, p, seed), np.random.default_rng(seed + 1)
    return X, X @ rng.standard_normal((p, t)) + rng.normal(0, 5, t) + rng.standard_normal((n, t))


def fit_as(form, X, Y, weights=None, **params):
    model = LinearRegression(**params)
    if form in ("stream", "small batches"):
        members = [X, Y] if weights is None else [X, Y, weights]
        count = 3 if form == "stream" else len(X) // 7
        return model.fit(zip(*(np.array_split(m, count) for m in members), strict=True))
    convert = {
        "array": np.asarray,
        "fortran": np.asfortranarray,
        "frame": pd.DataFrame,
        "csr": sparse.csr_array,
        "csc": sparse.csc_array,
    }[form]
    return model.fit(convert(X), Y if form in ("csr", "csc") else convert(Y), weights)


def by_svd(X, Y, weights=None, intercept=True):
    """The shortest coefficients, the intercepts and the residual norms."""
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    w = np.ones(len(X)) if weights is None else weights
    x_mean, y_mean = (intercept * np.average(M, axis=0, weights=w) for M in (X, Y))
    A, B = np.sqrt(w)[:, None] * (X - x_mean), np.sqrt(w)[:, None] * (Y - y_mean)
    beta = np.linalg.lstsq(A, B, rcond=1e-11)[0]
    return beta.T, y_mean - x_mean @ beta, np.linalg.norm(B - A @ beta, axis=0)


def assert_as_svd(model, X, Y, weights=None):
    beta, intercepts, norms = by_svd(X, Y, weights, model.fit_intercept)
    assert_allclose(model.coef_, beta, rtol=0, atol=1e-10 * np.abs(beta).max())
    assert_allclose(model.intercept_, intercepts, rtol=0, atol=1e-10 * np.abs(Y).max())
    assert_allclose(model._linear.residual_norms, norms, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("case", ["plain", "weights", "gaps", "dependent", "few rows", "wide"])
def test_fit_matches_an_svd(form, intercept, case):
    X, Y = problem(n={"few rows": 20, "wide": 9}.get(case, 700))
    X[np.median(X) > X] = 0
    weights = np.random.default_rng(2).integers(0, 4, len(X)) / 3 if case == "weights" else None
    if case == "dependent":
        X = np.column_stack([X, X[:, 0] - 2 * X[:, 3], np.zeros(len(X)), X[:, 5]])
    if case == "gaps":
        X[5, 2] = Y[300, 50] = Y[699, 0] = np.nan
    model = fit_as(form, X, Y, weights, fit_intercept=intercept, missing="drop")
    assert model._fit.rows.moments().targets == Y.shape[1]
    if case == "wide":
        assert_allclose(model.coef_, by_svd(X, Y, None, intercept)[0], atol=1e-9)
        return
    kept = ~np.isnan(X.sum(axis=1) + Y.sum(axis=1))
    assert_as_svd(model, X[kept], Y[kept], weights)
    assert model.report_.rows_dropped == (~kept).sum()
    expected = r2_score(Y[kept], model.predict(X[kept]), sample_weight=weights)
    assert model.score(X, Y, weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("form", ["array", "fortran", "csr"])
def test_many_slabs_and_bands_give_the_same_bits_on_any_threads(form):
    X, Y = problem(4500, 23, 1013)
    Y[:, [0, 700, 1012]] = X[:, :3] + 1e-4 * Y[:, :3]
    one, three = (fit_as(form, X, Y, n_jobs=jobs) for jobs in (1, 3))
    assert_as_svd(one, X, Y)
    assert_array_equal(one.coef_, three.coef_)
    assert_array_equal(one._linear.residual_norms, three._linear.residual_norms)


def test_ordinary_targets_are_read_once_and_leave_a_short_root():
    model = LinearRegression().fit(*problem())
    assert model.report_.passes == 1
    assert model._fit.rows.moments().root.shape == (12, 64)


@pytest.mark.parametrize("form", FORMS)
def test_residuals_of_nearly_exact_fits_are_not_lost(form):
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 10, (600, 6)).astype(float)
    sizes = np.r_[2.0 ** -np.arange(40), 0]
    noise = rng.integers(-1, 2, (600, len(sizes))) * sizes
    Y = X @ rng.integers(1, 4, (6, len(sizes))) + noise  # which rounds nothing
    model = fit_as(form, X, Y)
    errors = np.abs(model._linear.residual_norms - by_svd(X, noise)[2])
    assert (errors <= 1e-10 * by_svd(X, noise)[2] + 2e-15 * np.linalg.norm(Y, axis=0)).all()


@settings(max_examples=150)
@given(
    n=st.integers(16, 80),
    p=st.integers(1, 7),
    orders=st.integers(0, 10),
    noise=st.sampled_from([0, 1e-8, 0.01]),
    intercept=st.booleans(),
    form=st.sampled_from(["csr", "stream", "small batches"]),
    seed=st.integers(0, 1000),
)
def test_as_good_as_householder_without_refinement(n, p, orders, noise, intercept, form, seed):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-8, 8, p)
    X = with_singular_values(n, p, np.logspace(0, -orders, p), seed) * units
    Y = X @ (rng.standard_normal((p, 40)) / units[:, None]) + noise * rng.standard_normal((n, 40))
    model = fit_as(form, X, Y, fit_intercept=intercept)
    A = X - intercept * X.mean(axis=0)
    norms = np.linalg.norm(A, axis=0)
    condition = np.linalg.cond(A / norms)
    for j in (0, 39):
        exact = exact_least_squares(X, Y[:, j], intercept).astype(float)[-p:] * norms
        residual = np.linalg.norm(Y[:, j] - intercept * Y[:, j].mean() - A / norms @ exact)
        # Wedin's bound, for a change of one rounding in the data.
        bound = 2**-52 * condition * (2 * np.linalg.norm(exact) + condition * residual)
        error = np.linalg.norm(model.coef_[j] * norms - exact)
        assert error <= max(1e-10 * np.linalg.norm(exact), bound)


@pytest.mark.parametrize("gap", [1e-5, 1e-9, 1e-12, 1e-14, 2e-15, 0])
def test_a_batch_of_nearly_dependent_columns_costs_later_rows_nothing(gap):
    X, Y = problem()
    X[:400, 4:] = X[:400, :4] @ factors(4, 7) + gap * X[:400, 4:]
    Y[:, :20] = X @ factors(11, 20) + 1e-3 * Y[:, :20]
    model = LinearRegression().partial_fit(X[:400], Y[:400]).partial_fit(X[400:], Y[400:])
    assert_as_svd(model, X, Y)


@pytest.mark.parametrize("name", ["Longley", "Filip", "Wampler4"])
def test_every_target_is_refined(data, name):
    X, y, *_ = read_nist(data / "nist" / f"{name}.dat")
    Y = np.column_stack([np.roll(y, shift) for shift in range(36)])
    model = LinearRegression().fit(X, Y)
    assert model.report_.solver.endswith("refinement") or name == "Longley"
    for j in (0, 7, 35):
        found = np.r_[model.intercept_[j], model.coef_[j]]
        assert digits(found, exact_least_squares(X, Y[:, j])) >= (10 if name == "Longley" else 14)


@pytest.mark.parametrize("form", ["array", "csr", "stream"])
def test_real_genes_and_spectra(data, form):
    counts = scipy_io.mmread(data / "pbmc68k_reduced_counts.mtx", spmatrix=False).toarray()
    spectra = pd.read_csv(data / "gasoline.csv").select_dtypes("number").to_numpy()[:, 2:]
    chosen = np.arange(spectra.shape[1]) % 20 == 0
    for X, Y in [(counts[:, :40], counts[:, 40:]), (spectra[:, chosen], spectra[:, ~chosen])]:
        assert_as_svd(fit_as(form, X, Y), X, Y)


@pytest.mark.parametrize("form", ["array", "csr", "stream"])
def test_targets_of_any_unit_and_mean(form):
    X, Y = problem()
    Y = np.round(Y * 64) / 64
    units = 2.0 ** np.resize([0, 600, -600, 40], Y.shape[1])
    moved = (Y + 2.0**40) * units
    moved[:, 4] = 7
    model, plain = fit_as(form, X, moved), fit_as(form, X, Y)
    varies = np.arange(Y.shape[1]) != 4
    assert_allclose((model.coef_ / units[:, None])[varies], plain.coef_[varies], atol=1e-11)
    assert not model.coef_[4].any()
    assert model.intercept_[4] == 7


def test_rank_is_that_of_one_target():
    X, Y = problem()
    shares = np.abs(X) / np.abs(X).sum(axis=1, keepdims=True)
    for dependent in (shares.astype("f4"), shares + 1e6):
        with pytest.warns(CollinearityWarning):
            together, alone = (LinearRegression().fit(dependent, y) for y in (Y, Y[:, 50:]))
        assert together.rank_ == alone.rank_ == 10
        assert_allclose(together._linear.residual_norms[50:], alone._linear.residual_norms, 1e-10)


@pytest.mark.parametrize("dtype", ["f4", "i1", "i8"])
def test_other_types(dtype):
    X, Y = (np.clip(M, -100, 100).astype(dtype) for M in problem())
    found = LinearRegression().fit(X, Y)._linear.coefficients
    assert_allclose(found, by_svd(X, Y)[0], atol=1e-10)


def test_constant_columns_and_unused_rows():
    X, Y = problem()
    with pytest.warns(CollinearityWarning):
        model = LinearRegression().fit(np.ones_like(X), Y)
    assert_allclose(model.intercept_, Y.mean(axis=0))
    model = LinearRegression().partial_fit(X * np.nan, Y, np.zeros(len(X)))
    assert_as_svd(model.partial_fit(X[:0], Y[:0]).partial_fit(X, Y), X, Y)


def test_a_gap_is_named():
    X, Y = problem()
    model = LinearRegression().fit(X, Y)
    X[9, 1] = Y[3, 50] = np.nan
    with pytest.raises(NonFiniteError, match=r"y has a missing .* column 50, first at row 3"):
        model.fit(X, Y)
    with pytest.raises(NonFiniteError, match=r"y has a missing .* column 50, first at row 3"):
        model.score(np.nan_to_num(X), Y)


@pytest.mark.parametrize("first", [5, 20, 300])
def test_saved_moments_go_on(first):
    X, Y = problem()
    file = io.BytesIO()
    model = PCR().fit(X[:first], Y[:first]) if first == 5 else fit_as("array", X[:first], Y[:first])
    model.save(file, moments=True)
    archive = _core.Archive.decode(file.getvalue())
    assert "moments.root" not in archive
    assert len(archive["moments.regression_root"]) <= 12
    file.seek(0)
    model = pickle.loads(pickle.dumps(load(file))).partial_fit(X[first:], Y[first:])
    assert_allclose(model.coef_, by_svd(X, Y)[0], atol=1e-10)
    assert model.score(iter([(X, Y)])) == pytest.approx(r2_score(Y, model.predict(X)), abs=1e-12)


def test_moments_of_targets_refuse_what_they_cannot_give():
    X, Y = problem()
    moments = _core.Moments(np.hstack([X, Y]), None, DEFAULT_RUN, 53)
    for call in [
        lambda: _core.dispersion(moments, None, False, DEFAULT_RUN),
        lambda: _core.analyse_design(moments, True, DEFAULT_RUN),
        lambda: _core.solve_least_squares(moments, 52, True, DEFAULT_RUN),
        lambda: moments.select([20, 21, 0]),
    ]:
        with pytest.raises(ValueError, match="can only be the targets"):
            call()
    covariance = _core.dispersion(moments.select([20, 0, 1]), None, False, DEFAULT_RUN)
    assert_allclose(covariance, np.cov([Y[:, 9], X[:, 0], X[:, 1]]), rtol=1e-12)


def test_a_summary_is_that_of_the_target_alone():
    X, Y = problem()
    together = LinearRegression().fit(X, Y).summary(X, Y, "HC3", target=50)
    alone = LinearRegression().fit(X, Y[:, 50]).summary(X, Y[:, 50], "HC3")
    for name in ("params", "bse", "rsquared", "fvalue", "durbin_watson"):
        assert_allclose(getattr(together, name), getattr(alone, name), rtol=1e-10)


@pytest.mark.parametrize(("n", "p"), [(300, 11), (60, 520)])
def test_pcr_is_that_of_a_few_targets_at_a_time(n, p):
    X, Y = problem(n, p, 40)
    halves = Y[:, :20], Y[:, 20:]
    expected = np.vstack([PCR(4).fit(X, half).coef_ for half in halves])
    assert_allclose(PCR(4).fit(X, Y).coef_, expected, atol=1e-10)
    squares = [PCRCV(4, cv=3).fit(X, half).rmsep_ ** 2 for half in halves]
    assert_allclose(PCRCV(4, cv=3).fit(X, Y).rmsep_ ** 2, np.mean(squares, axis=0), rtol=1e-10)
