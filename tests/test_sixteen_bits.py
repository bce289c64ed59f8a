"""Tall, wide float32 data is multiplied in 16 bits where that keeps the promise."""

import platform

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference import factors

from pcakit import PCA, NonFiniteError

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="only x86 multiplies 16 bits faster"
)

N, P, K = 21_001, 517, 25


@pytest.fixture(scope="module")
def rows():
    return factors(N, P, dtype=np.float32)


def with_outlier(X):
    X = X.copy()
    X[777] *= 30
    return X


def whitened(X):
    """Every eigenvalue is the same, so the noise mixes them all."""
    A = X - X.mean(axis=0, dtype=float)
    return A @ np.linalg.inv(np.linalg.cholesky(A.T @ A)).T * 100


def steep(X):
    rotation = np.linalg.qr(X[:P].astype(float))[0]
    return np.random.default_rng(0).standard_normal((N, P)) * 0.7 ** np.arange(P) @ rotation


# Each change to the data, and whether 16 bits then suffice.
CASES = {
    "plain": (lambda X: X, True),
    "fortran": (np.asfortranarray, True),
    "large mean": (lambda X: X + 3000, True),
    "two values": (lambda X: np.where(X[0] < X, 0.1, 0.7), True),
    "half zeros": (lambda X: np.maximum(X, 0), True),
    "constant columns": (lambda X: X * (np.arange(P) % 5 > 0) + 0.3, True),
    "small units": (lambda X: X * 1e-9, True),
    "tiny units": (lambda X: X * 1e-30, False),
    "huge units": (lambda X: X * 1e30, False),
    "outlier": (with_outlier, None),
    "whitened": (whitened, False),
    "steep": (steep, False),
}


def assert_keeps_promise(pca, X, weights=None):
    covariance = np.cov(X.astype(float), rowvar=False, fweights=weights)
    covariance /= np.outer(pca._model.scale, pca._model.scale)
    true = np.linalg.eigvalsh(covariance)[::-1]
    values, axes, top = pca._model.explained_variance, pca._model.components, true[:K]
    assert (abs(values - top) <= 1e-4 * top + 1e-6 * np.sqrt(top * top[0])).all()
    residuals = np.linalg.norm(axes @ covariance - values[:, None] * axes, axis=1)
    assert (residuals <= 1e-4 * top + 1e-6 * top[0]).all()
    assert pca.noise_variance_ == pytest.approx(true[K:].mean(), rel=1e-4, abs=0)


@pytest.mark.parametrize("case", CASES)
def test_sixteen_bits_are_kept_only_within_the_promise(rows, case):
    change, suffices = CASES[case]
    X = change(rows).astype(np.float32)
    pca = PCA(K).fit(X)
    assert suffices in (None, pca.report_.solver == "int16_sketch")
    assert_keeps_promise(pca, X)


def test_with_scaling_and_weights(rows):
    X, weights = rows * np.geomspace(1e-3, 1e3, P, dtype=np.float32), np.arange(N) % 3 + 1
    pca = PCA(K, scale=True).fit(X, sample_weight=weights)
    assert pca.report_.solver == "int16_sketch"
    assert_keeps_promise(pca, X, weights)
    spread = np.sqrt(np.cov(X.astype(float), rowvar=False, fweights=weights).diagonal())
    assert pca._model.scale == pytest.approx(spread, rel=1e-7)


def test_the_rounding_is_the_same_on_any_number_of_threads(rows):
    alone, shared = (PCA(K, n_jobs=threads).fit(rows)._model for threads in (1, 3))
    assert_array_equal(alone.components, shared.components)


def test_a_solver_or_a_tolerance_of_ones_own_declines_them(rows):
    for options in ({"svd_solver": "covariance_eigh"}, {"tol": 2e-5}):
        assert "int16" not in PCA(K, **options).fit(rows).report_.solver


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_still_found(rows, value):
    X = rows.copy()
    X[20_999, 516] = value
    with pytest.raises(NonFiniteError, match="column 516, first at row 20999"):
        PCA(K).fit(X)
