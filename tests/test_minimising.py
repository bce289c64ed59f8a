"""Whatever the rank, least squares returns coefficients that fit as well as any."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import columns
from scipy import ndimage, sparse

from pcakit import PCA, PCR, LinearRegression, vif

pytestmark = pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning")


def bumps(rng, n, p):
    x = rng.random((n, 1))
    return np.exp(-(((x - np.linspace(0, 1, p)) / rng.uniform(0.03, 0.5)) ** 2))


def powers(rng, n, p):
    return rng.uniform(0, rng.choice([1, 3, 20]), (n, 1)) ** np.arange(1, min(p, 25) + 1)


def lags(rng, n, p):
    price = pd.Series(100 + 0.1 * rng.standard_normal(n + p + 20).cumsum())
    parts = [price.shift(i) for i in range(p)] + [price.rolling(w).mean() for w in (2, 5, 20)]
    parts += [price.ewm(span=span).mean() for span in (2, 3, 5, 8, 20)]
    return np.column_stack(parts)[-n:]


def one_hot(rng, n, p):
    levels = [np.eye(k)[rng.integers(0, k, n)] for k in (2, 5, p)]
    return np.hstack([*levels, levels[0][:, :1] * levels[1], rng.lognormal(10, 1, (n, 1))])


def spectra(rng, n, p):
    walks = rng.standard_normal((n, p)).cumsum(axis=1)
    return ndimage.gaussian_filter1d(walks, rng.uniform(2, 20), truncate=8)


def mixed(rng, n, p):
    return np.hstack([bumps(rng, n, p), one_hot(rng, n, 3)])


DESIGNS = [bumps, powers, lags, one_hot, spectra, mixed]


def fitted(model, X, y, form):
    if form == "stream":
        return model.fit(zip(np.array_split(X, 3), np.array_split(y, 3), strict=True))
    return model.fit(sparse.csr_array(X) if form == "sparse" else X, y)


def unexplained_by_lstsq(X, y, intercept, cutoff):
    """Of y's sum of squares, using the directions of the scaled columns above `cutoff`."""
    lengths = np.linalg.norm(X, axis=0)
    A, b = X - intercept * X.mean(axis=0), y - intercept * y.mean()
    A /= np.where(lengths > 0, lengths, 1)
    beta = np.linalg.lstsq(A, b, rcond=cutoff / np.linalg.norm(A, 2))[0]
    return np.square(b - A @ beta).sum() / (b @ b)


@settings(max_examples=250)
@given(
    design=st.sampled_from(DESIGNS),
    shape=st.sampled_from([(30, 8), (300, 12), (400, 60), (40, 90), (50, 530), (130, 530)]),
    dtype=st.sampled_from([np.float64, np.float32]),
    form=st.sampled_from(["array", "stream", "sparse"]),
    intercept=st.booleans(),
    noise=st.sampled_from([0, 0.3]),
    seed=st.integers(0, 10**6),
)
def test_no_design_fits_worse_than_by_lstsq(design, shape, dtype, form, intercept, noise, seed):
    rng = np.random.default_rng(seed)
    X = design(rng, *shape).astype(dtype)
    exact = X.astype(float)
    signal = exact[:, rng.integers(0, X.shape[1], 3)]
    y = np.sin(signal / (signal.std(axis=0) + 1e-30)).sum(axis=1)
    y += (noise + 1e-9) * rng.standard_normal(len(y))

    model = fitted(LinearRegression(fit_intercept=intercept), X, y, form)
    total = np.square(y - intercept * y.mean()).sum()
    ours = np.square(y - model.predict(exact)).sum() / total
    # Directions under the cutoff may be rounding, and pcakit is free to leave them out.
    cutoff = np.sqrt(X.shape[1]) * (1e-6 if dtype == np.float32 else 2e-13)
    assert ours <= 1.02 * unexplained_by_lstsq(exact, y, intercept, cutoff) + 2e-6
    assert model.summary().ssr / total == pytest.approx(ours, rel=3e-3, abs=1e-6)
    assert np.square(y - model.predict(X)).sum() / total == pytest.approx(ours, rel=1e-2, abs=1e-5)


@settings(max_examples=60)
@given(
    design=st.sampled_from(DESIGNS),
    shape=st.sampled_from([(300, 12), (400, 60), (40, 90), (50, 530)]),
    dtype=st.sampled_from([np.float64, np.float32]),
    seed=st.integers(0, 10**6),
)
def test_the_rank_depends_on_the_numbers_alone(design, shape, dtype, seed):
    rng = np.random.default_rng(seed)
    X = design(rng, *shape).astype(dtype)
    y = rng.standard_normal(len(X))
    first = LinearRegression().fit(X, y)
    # Powers of two change no digit, and from 1 up to 2⁴ they keep small whole numbers whole.
    whole = np.equal(X, X.round()).all(axis=0)
    units = 2.0 ** np.where(whole, rng.integers(0, 4, len(whole)), rng.integers(-30, 1, len(whole)))
    changed = (X * units.astype(dtype))[:, rng.permutation(X.shape[1])]
    for rows in (X, changed):
        for model in (LinearRegression(), PCR(), PCR(scale=True)):
            assert model.fit(rows, y).rank_ == first.rank_
            assert model.score(rows, y) == pytest.approx(model.summary().rsquared, abs=3e-3)


@pytest.mark.parametrize("p", [20, 512, 513, 900])
def test_statistics_do_not_depend_on_the_width(p):
    rng = np.random.default_rng(0)
    factors, own = rng.standard_normal((100, 3)), rng.standard_normal((100, 1))
    X, y = np.hstack([own, factors @ rng.standard_normal((3, p - 1))]), rng.standard_normal(100)
    small = np.hstack([own, factors])
    model, expected = LinearRegression().fit(X, y), LinearRegression().fit(small, y)
    for cov_type in ("nonrobust", "HC3"):
        ours, theirs = model.summary(X, y, cov_type), expected.summary(small, y, cov_type)
        assert_allclose(ours.bse[:2], theirs.bse[:2])
        assert ours.bse[2:].isna().all()
        assert_allclose([ours.fvalue, ours.aic], [theirs.fvalue, theirs.aic])
    assert_allclose(model.predict_interval(X), expected.predict_interval(small))
    assert_allclose(vif(X), np.r_[vif(small)[0], np.full(p - 1, np.inf)])
    assert model.predict_interval(X[:3] + np.eye(3, p, 5))["mean_se"].isna().all()


@pytest.mark.parametrize("model", [LinearRegression(), PCR()], ids=repr)
def test_a_level_that_the_fit_never_saw_has_no_interval(model):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(4)[rng.integers(0, 3, 200)], rng.standard_normal((200, 1))])
    model.fit(X, rng.standard_normal(200))
    new = np.array([[1, 0, 0, 0, 50.0], [0.5, 0.5, 0, 0, 0], [0, 0, 0, 1, 0], [1, 1, 0, 0, 0]])
    assert model.predict_interval(new)["mean_se"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("form", ["array", "stream", "sparse"])
@pytest.mark.parametrize("model", [LinearRegression(), PCR(), PCR(scale=True)], ids=repr)
def test_whole_numbers_have_no_rounding(model, form):
    rng = np.random.default_rng(0)
    year = rng.integers(2020, 2023, 300).astype(np.float32)
    X, y = columns(year, year**2), year == 2021
    assert_allclose(fitted(model, X, y, form).coef_, [4042, -1], rtol=1e-5)
    X[7, 1] += 0.5  # now it may have been rounded, by as much as sets it apart from the year
    assert fitted(model, X, y, form).rank_ == 1


@pytest.mark.parametrize("parts", [3, 6, 40, 600])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shares_that_sum_to_one_are_dependent(parts, dtype):
    rng = np.random.default_rng(0)
    for spread in (0.1, 1, 3):
        sizes = rng.lognormal(0, spread, (2000, parts)).astype(dtype)
        X, y = sizes / sizes.sum(axis=1, keepdims=True), rng.standard_normal(2000)
        assert LinearRegression().fit(X, y).rank_ == parts - 1
        assert LinearRegression(fit_intercept=False).fit(X, y).summary().df_model == parts - 1


@pytest.mark.parametrize("shape", [(1000, 3), (700, 520), (30, 40), (30, 600)])
@pytest.mark.parametrize("unit", [1e9, 3e16, 1e40])
def test_every_component_counts_beside_a_column_of_huge_units(shape, unit):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    X[:, 1] = unit * (50 + X[:, 1])
    model, expected = PCR().fit(X, y), LinearRegression().fit(X, y)
    assert model.rank_ == expected.rank_
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-9)

    # In the limit, the other components are those of what that column leaves of the rest.
    centred = X - X.mean(axis=0)
    first = centred[:, 1] / np.linalg.norm(centred[:, 1])
    rest = np.delete(centred - np.outer(first, first @ centred), 1, axis=1)
    pca = PCR(3).fit(X, y).pca_
    assert_allclose(pca.singular_values_[1:], np.linalg.svd(rest, compute_uv=False)[:2], rtol=1e-9)
    assert_allclose(np.corrcoef(pca.transform(X).T), np.eye(3), atol=1e-6)


@pytest.mark.parametrize("scale", [False, True])
def test_pcr_leaves_out_a_column_that_is_only_rounding(scale):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 3)), rng.standard_normal(100)
    total = np.where(rng.random(100) < 0.5, 0.3, 0.1 + 0.2)
    model = PCR(scale=scale).fit(np.column_stack([X, total]), y)
    assert_allclose(model.coef_, [*LinearRegression().fit(X, y).coef_, 0])


def test_an_exact_dependence_keeps_its_split_among_inexact_ones():
    rng = np.random.default_rng(0)
    x, level, age = rng.random((1000, 1)), rng.integers(0, 3, 1000), rng.normal(40, 9, (1000, 1))
    X = np.hstack([np.eye(3)[level], age, np.exp(-(((x - np.linspace(0, 1, 50)) / 0.1) ** 2))])
    y = level + 0.1 * age[:, 0] + np.sin(6 * x[:, 0]) + 0.01 * rng.standard_normal(1000)
    model = LinearRegression().fit(X, y)
    assert_allclose(model.coef_[:4], [-1, 0, 1, 0.1], atol=3e-3)
    assert model.summary().bse["x4"] < 1e-4


@pytest.mark.parametrize("levels", [7, 700])
@pytest.mark.parametrize("rows_each", [1, 4])
def test_dummies_that_span_a_constant_compare_with_the_mean(levels, rows_each):
    X = np.eye(levels)[np.arange(max(rows_each * levels, 20)) % levels]
    X = np.pad(X, ((0, 0), (0, 600 * (rows_each == 1))))
    X = np.vstack([X, X[:9]])
    y = 100 + np.random.default_rng(0).standard_normal(len(X))
    ours = LinearRegression(fit_intercept=False).fit(X, y).summary()
    theirs = LinearRegression().fit(X, y).summary()
    assert_allclose([ours.rsquared, ours.f_pvalue], [theirs.rsquared, theirs.f_pvalue])


@pytest.mark.parametrize(("k", "rank"), [(15, 7), (19, 11), (None, 12)])
def test_real_components_below_the_rounding_of_long_columns_are_kept(k, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 20))
    X[:, :10] = 1e8 * rng.normal(size=(400, 2)) @ rng.normal(size=(2, 10))
    # Eight components are the rounding of those ten columns, and they come third to tenth.
    assert PCR(k).fit(X.astype("f4"), X[:, 15]).rank_ == rank


def test_the_rank_of_wide_floats_does_not_depend_on_the_request_or_the_batches():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 100)), rng.normal(size=40)
    X[:, :50] = 1e8 * rng.normal(size=(40, 2)) @ rng.normal(size=(2, 50))
    X = X.astype("f4")
    assert [PCR(k).fit(X, y).rank_ for k in (None, 39, 20)] == [39, 39, 20]
    assert PCR().partial_fit(X[:25], y[:25]).partial_fit(X[25:], y[25:]).rank_ == 39


def test_half_precision_shares_are_dependent():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.ones(5), 2000).astype("f2")
    assert LinearRegression().fit(shares, rng.normal(size=2000)).rank_ == 4


def test_the_null_components_do_not_depend_on_the_route():
    rng = np.random.default_rng(280)
    X = rng.normal(size=(20, 3)) @ rng.normal(size=(3, 40))
    X[:, : rng.integers(1, 20)] += 10.0 ** rng.integers(2, 7)
    X[:, -6:] += rng.normal(size=(20, 6)) * 10.0 ** -rng.integers(1, 7)
    X = X.astype("f4")
    fits = [PCA(14, svd_solver=s, whiten=True).fit(X) for s in ("auto", "lanczos", "full")]
    assert len({fit.transform(X).any(axis=0).sum() for fit in fits}) == 1
