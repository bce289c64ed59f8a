"""The limits of T² and Q: their false alarms on normal rows, and where they are not known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pcakit import PCA, PCR, Moments
from pcakit._pca.control_limits import _held_out


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def population(kind, p, rng):
    """A function that draws normal rows. Spiked ones have five factors."""
    axes = 0.7 * rng.standard_normal((5, p)) * (kind not in ("flat", "power"))
    noise = {"power": np.arange(1, p + 1) ** -0.5, "uneven": np.geomspace(0.4, 2, p)}.get(kind, 1)

    def draw(n):
        X = rng.standard_normal((n, 5)) @ axes + rng.standard_normal((n, p)) * noise
        if kind == "dependent":
            X = np.c_[X, X[:, :10] + X[:, 10:20], np.full((n, 10), 3.0)]
        return X.astype(np.float32) if kind == "float32" else X

    return draw


@pytest.mark.parametrize(
    ("kind", "n", "p", "k", "options"),
    [
        ("spiked", 1000, 10, 5, {}),
        ("spiked", 500, 100, 0.9, {"scale": True}),
        ("spiked", 300, 60, 2, {}),
        ("spiked", 60, 60, 50, {}),
        ("spiked", 40, 1000, 30, {"scale": True}),
        ("spiked", 100, 1000, 5, {"svd_solver": "lanczos"}),
        ("flat", 300, 60, "mle", {}),
        ("flat", 300, 200, 3, {"svd_solver": "lanczos"}),
        ("flat", 20, 1000, 5, {"scale": True}),
        ("power", 100, 300, 20, {}),
        ("uneven", 200, 50, "parallel", {"scale": True}),
        ("dependent", 200, 40, 25, {}),
        ("float32", 200, 50, 30, {}),
    ],
)
def test_false_alarms_are_as_frequent_as_alpha(rng, kind, n, p, k, options):
    draw, rates = population(kind, p, rng), []
    for _ in range(max(25, 2000 // n)):
        X, new = draw(n), draw(500)
        pca = PCA(k, **options).fit(X)
        rates.append(
            [[pca.outliers(rows, a).outlier.mean() for rows in (X, new)] for a in (0.05, 0.01)]
        )
    # With as few as 2,000 training rows, the standard errors are 10% and 22% of alpha.
    at_five, at_one = np.mean(rates, axis=0)
    assert_allclose(at_five, 0.05, rtol=0.3)
    assert_allclose(at_one, 0.01, rtol=0.6)


def test_a_small_alpha_holds_where_the_last_component_is_noise(rng):
    new = rng.standard_normal((50_000, 20))
    fits = (PCA(1).fit(rng.standard_normal((60, 20))) for _ in range(40))
    assert_allclose(np.mean([f.outliers(new, 1e-3).outlier.mean() for f in fits]), 1e-3, rtol=0.35)


def test_held_out_statistics_are_those_of_a_refit(rng):
    values, k = np.array([9, 5, 2.2, 2, 1, 0.5, 0, 0]), 3
    u = rng.standard_normal(8)
    u /= np.linalg.norm(u)
    x = np.sqrt(values) * u
    after, axes = np.linalg.eigh(np.diag(values) - np.outer(x, x))
    squares, left = (x @ axes) ** 2, after[:-k].sum()
    statistics, closeness = _held_out(u[None] ** 2, values, np.ones(8), k)
    expected = (squares[-k:] / after[-k:]).sum(), squares[:-k].sum() / left
    assert_allclose(statistics[:, 0], expected, rtol=1e-3)
    before = values[k:].sum() * (1 / values[:k]).sum()
    assert_allclose(closeness, left * (1 / after[-k:]).sum() / before, rtol=1e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("k", [4, None])
@pytest.mark.parametrize("redundant", [False, True])
def test_limits_are_classical_when_the_axes_span_the_data(rng, redundant, k, dtype):
    X = rng.standard_normal((30, 4))
    X = (np.c_[X, X.sum(axis=1), np.ones(30)] if redundant else X).astype(dtype)
    pca = PCA(k).fit(X)
    assert_allclose(pca.outliers(X).t2_limit, 29**2 / 30 * stats.beta.isf(0.05, 2, 12.5))
    assert_allclose(pca.outliers(X[:5]).t2_limit, 4 * 899 / (30 * 26) * stats.f.isf(0.05, 4, 26))


@pytest.mark.parametrize(
    ("k", "training", "alpha", "reason"),
    [
        (None, True, 0.05, "keep fewer components"),
        (None, False, 0.05, "keep fewer components"),
        (18, False, 0.05, "keep fewer components"),
        (0, False, 0.05, "keep at least 1"),
        (2, False, 1e-12, "alpha must be at least"),
    ],
)
def test_a_limit_that_is_not_known_is_nan(rng, k, training, alpha, reason):
    X = rng.standard_normal((20, 50))
    with pytest.warns(UserWarning, match=reason):
        found = PCA(k).fit(X).outliers(X, alpha, training=training)
    assert found[["t2_limit", "q_limit", "outlier"]].isna().all(axis=None)
    assert found[["t2", "q"]].notna().all(axis=None)


def test_a_row_that_cannot_be_checked_has_no_flag(rng):
    pca = PCA(2, missing="drop").fit(rng.standard_normal((100, 4)))
    rows = np.array([[np.nan, 9, 9, 9], [9, 9, 9, 9], [0, 0, 0, 0]])
    found = pca.outliers(rows)
    assert found.outlier.tolist() == [pd.NA, True, False]
    assert found[found.outlier].index.tolist() == [1]
    assert (found.outlier.sum(), found.outlier.mean()) == (1, 0.5)
    assert pca.outliers(rows[1:]).outlier.to_numpy().dtype == bool


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("k", ["gavish-donoho", 2, None])
def test_training_rows_are_recognised(rng, k, dtype):
    X, other = (100 + rng.standard_normal((2, 60, 6))).astype(dtype)
    weights = rng.integers(0, 4, 60)
    gappy = np.r_[X, np.full((3, 6), np.nan, dtype)]
    plain, weighted = PCA(k, missing="drop").fit(gappy), PCA(k).fit(X, sample_weight=weights)
    for pca, rows, training in [
        (plain, gappy, True),
        (plain, X[::-1], True),
        (plain, X[1:], False),
        (plain, other, False),
        (weighted, X.repeat(weights, axis=0), True),
        (weighted, X, False),
    ]:
        pd.testing.assert_frame_equal(pca.outliers(rows), pca.outliers(rows, training=training))


def test_limits_follow_the_units_and_the_latest_fit(rng):
    X, limits = population("spiked", 20, rng)(100), ["t2_limit", "q_limit"]
    pca = PCA(8).fit(X)
    before = pca.outliers(X[:1])[limits]
    assert_allclose(pca.fit(1e100 * X).outliers(X[:1])[limits], before * [1, 1e200], rtol=1e-6)


@pytest.mark.parametrize("shape", [(8, 19), (20, 21), (60, 20)])
def test_tied_eigenvalues_have_finite_limits(shape):
    X = np.eye(*shape)
    limits = PCA(3).fit(X).outliers(X[:1])[["t2_limit", "q_limit"]].to_numpy()
    assert (np.isfinite(limits) & (limits > 0)).all()


@pytest.mark.parametrize(
    "weigh", [lambda rng: rng.dirichlet(np.ones(100)), lambda rng: 0.97 ** np.arange(300)]
)
def test_relative_weights_have_limits_for_new_rows_alone(rng, weigh):
    rates = []
    for _ in range(20):
        draw, weights = population("spiked", 30, rng), weigh(rng)
        X = draw(len(weights))
        pca = PCA(10).fit(X, sample_weight=weights)
        rates.append(pca.outliers(draw(1000))["outlier"].mean())
    assert np.mean(rates) == pytest.approx(0.05, abs=0.015)
    with pytest.warns(UserWarning, match="depend on its weight"):
        assert pca.outliers(X, training=True)["outlier"].isna().all()


def test_equal_relative_weights_change_no_limit(rng):
    X = population("spiked", 30, rng)(100)
    weighted, plain = PCA(10).fit(X, sample_weight=0.01), PCA(10).fit(X)
    pd.testing.assert_frame_equal(weighted.outliers(X, training=True), plain.outliers(X))


def test_fractional_counts_have_no_limits(rng):
    X, weights = population("spiked", 30, rng)(100), 100 * rng.dirichlet(np.ones(100))
    pca = PCA(10).fit(X, sample_weight=weights)
    for model in (
        pca,
        pickle.loads(pickle.dumps(pca)),
        PCA(10).partial_fit(X).partial_fit(X, sample_weight=weights),
        PCR(10).fit(Moments(X, weights), 0).pca_,
    ):
        with pytest.warns(UserWarning, match="divide the weights by the largest"):
            assert model.outliers(X[:, -model.n_features_in_ :])["outlier"].isna().all()
