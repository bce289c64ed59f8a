"""Inputs on which textbook PCA goes wrong."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import SOLVERS, assert_promise, columns, factors, signs, with_singular_values
from scipy import sparse

from pcakit import PCA

a, b, c = signs()
every_solver = pytest.mark.parametrize("solver", SOLVERS)


@every_solver
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, sparse.csc_matrix, lambda X: np.array_split(X, 5)]
)
def test_large_mean(solver, form):
    X = columns(2 * a, b) + 1e9
    pca = PCA(svd_solver=solver).fit(form(X))
    assert_allclose(pca.explained_variance_, [256 / 63, 64 / 63], rtol=1e-13)
    assert_allclose(pca.transform(sparse.csr_array(X)), columns(2 * a, b), atol=1e-12)


@every_solver
def test_narrow_accumulator(solver):
    a, b, _ = signs(2**20)
    pca = PCA(svd_solver=solver).fit((columns(2 * a, b) + 1000).astype(np.float32))
    assert_array_equal(pca.mean_, [1000, 1000])
    assert_allclose(pca.explained_variance_, np.array([4, 1]) * 2**20 / (2**20 - 1), rtol=1e-4)


@every_solver
@pytest.mark.parametrize("units", list(itertools.permutations([1e-6, 1, 1e6])))
def test_small_eigenvalues(solver, units):
    X = columns(a + b, b + c / 2, a + b + c) * units
    pca = PCA(svd_solver=solver).fit(X)
    assert pca.explained_variance_[2] > 0
    assert_promise(pca, X)


@every_solver
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: np.array_split(X, 5)])
@pytest.mark.parametrize("unit", [1e-300, 1e-200, 1e-150, 1e150, 1e200, 1e300])
def test_extreme_units(solver, form, unit):
    X = columns(2 * a, b) * unit
    pca = PCA(svd_solver=solver, whiten=True).fit(form(X))
    assert_allclose(pca.explained_variance_ratio_, [0.8, 0.2], rtol=1e-13)
    assert_allclose(pca.singular_values_, [16 * unit, 8 * unit], rtol=1e-13)
    assert_allclose(pca.transform(X).std(axis=0, ddof=1), 1, rtol=1e-13)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_extreme_units_in_float32(unit):
    X = factors(20_000, 20, dtype=np.float32)
    pca, expected = PCA(3, whiten=True).fit(X * np.float32(unit)), PCA(3, whiten=True).fit(X)
    assert_allclose(pca.explained_variance_ratio_, expected.explained_variance_ratio_, rtol=1e-5)
    assert_allclose(pca.transform(X * np.float32(unit)), expected.transform(X), atol=1e-4)


@every_solver
def test_unchecked_convergence(solver):
    X = with_singular_values(520, 60, np.sqrt(0.99 ** np.arange(60)))
    assert_promise(PCA(5, svd_solver=solver).fit(X), X)


@every_solver
def test_unlucky_start(solver):
    pca = PCA(1, scale=True, svd_solver=solver).fit(columns(a, -0.8 * a + 0.6 * b))
    assert_allclose(pca.explained_variance_, [1.8], rtol=1e-13)


@every_solver
def test_close_eigenvalues(solver):
    X = columns(a * np.sqrt(1 + 1e-6), b, c / 2)
    pca = PCA(1, svd_solver=solver).fit(X)
    assert_allclose(pca.components_, [[1, 0, 0]], atol=1e-8)


@every_solver
def test_tied_eigenvalues(solver):
    X = columns(3 * a, b, c, a * b)
    pca = PCA(svd_solver=solver).fit(X)
    assert_allclose(pca.explained_variance_, np.array([9, 1, 1, 1]) * 64 / 63, rtol=1e-13)
    assert_promise(pca, X)
    assert PCA("mle", svd_solver=solver).fit(X).n_components_ == 1


@pytest.mark.parametrize("copies", [3, 4, 5, 8, 9, 20, 41])
def test_every_copy_of_a_repeated_eigenvalue(copies):
    X = with_singular_values(500, 300, np.r_[5, [3.0] * copies, np.linspace(2, 0.1, 299 - copies)])
    pca = PCA(copies + 3, svd_solver="lanczos").fit(X)
    assert pca.report_.solver == "lanczos"
    assert_promise(pca, X)


@pytest.mark.parametrize(("dtype", "gap"), [("f4", 1.6e-4), ("f4", 5e-4), ("f8", 3e-7)])
@pytest.mark.parametrize("copies", [(4, 1), (3, 2), (5, 2, 4), (1, 2, 3)])
def test_lanczos_overlooks_no_member_of_a_tight_cluster(dtype, gap, copies):
    cluster = np.repeat(1 - gap * np.arange(len(copies)), copies)
    values = np.r_[cluster, 0.05 * np.arange(1, 60) ** -1.4]
    X = with_singular_values(120, 80, np.sqrt(values)).astype(dtype)
    for k, seed in itertools.product(range(1, len(cluster) + 2), range(40)):
        found = PCA(k, svd_solver="lanczos", random_state=seed).fit(X).explained_variance_
        assert_allclose(found * 119 / 120, values[:k], rtol=1e-4 if dtype == "f4" else 1e-8)


@every_solver
@pytest.mark.parametrize(
    ("X", "rank"), [(columns(a, b, a + b), 2), (factors(5, 12), 4), (np.ones((4, 3)), 0)]
)
def test_past_the_rank(solver, X, rank):
    pca = PCA(svd_solver=solver).fit(X)
    assert np.count_nonzero(pca.explained_variance_) == rank
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(min(X.shape)), atol=1e-13)


@every_solver
@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_null_component_scores_zero(solver, offset):
    u, v = np.random.default_rng(0).standard_normal((2, 64)) + offset
    for X in (columns(a, b, a + b), columns(u, v, u + v)):
        pca = PCA(whiten=True, svd_solver=solver).fit(X)
        assert pca.transform(X[:1] + np.array([0, 0, 1e-6]))[0, 2] == 0


@every_solver
def test_constant_column(solver):
    pca = PCA(scale=True, svd_solver=solver).fit(columns(a, b, 0.1))
    assert_allclose(pca.explained_variance_ratio_, [0.5, 0.5, 0], atol=1e-15)
    assert_array_equal(pca.components_[2], [0, 0, 1])
    assert pca.scale_[2] == 1


def test_constant_means_that_min_equals_max():
    nearly = np.where(c > 0, 0.1, np.nextafter(0.1, 1))
    assert_allclose(PCA(scale=True).fit(columns(a, b, nearly)).explained_variance_, 1)
    weights = np.r_[0, np.full(63, 0.3)]
    X = columns(a, b, np.r_[7, np.full(63, 0.1)])
    assert PCA(scale=True).fit(X, sample_weight=weights).explained_variance_[2] == 0


@every_solver
def test_sign_on_a_tie(solver):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((101, 2)) @ [[1, -0.6], [0, 1]]
    for _ in range(20):
        pca = PCA(scale=True, svd_solver=solver).fit(rng.permutation(X))
        assert_array_equal(np.sign(pca.components_), [[1, -1], [1, 1]])


@pytest.mark.parametrize("rule", ["mle", "gavish-donoho"])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_rules_ignore_the_unit(rule, unit):
    X = with_singular_values(500, 6, [9, 7, 5, 0.1, 0.1, 0.1]) + 0.01 * np.random.default_rng(
        1
    ).standard_normal((500, 6))
    if rule == "gavish-donoho":  # it takes the median for noise
        X = np.hstack([X, 0.1 * np.random.default_rng(2).standard_normal((500, 6))])
    assert PCA(rule).fit(X * unit).n_components_ == 3


@pytest.mark.parametrize("cuts", [[0], [1], [1, 1, 2, 3], [299], range(1, 300)])
def test_streaming_loses_nothing(cuts):
    X = with_singular_values(300, 8, np.logspace(0, -9, 8)) + 100
    X = X[np.argsort(X[:, 0])]
    for batches in (np.split(X, cuts), np.split(X, cuts)[::-1]):
        pca = PCA(6)
        for batch in batches:
            pca.partial_fit(batch)
        assert_promise(pca, X)
        assert_allclose(pca.components_[:3], PCA(3).fit(X).components_, atol=1e-9)


def test_whitening_does_not_leak():
    X = factors(200, 6)
    plain, white = PCA(3).fit(X), PCA(3, whiten=True).fit(X)
    assert_array_equal(white.get_covariance(), plain.get_covariance())
    assert_array_equal(white.get_precision(), plain.get_precision())
    assert white.score(X) == plain.score(X)


@pytest.mark.parametrize(
    ("dtype", "offset"), [(np.float32, 0), (np.float32, 100), (np.float64, 1e4)]
)
@pytest.mark.parametrize("p", [50, 400, 3000])
def test_rounding_is_null_however_wide_the_data(dtype, offset, p):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((40, 3)) @ rng.standard_normal((3, p)) + offset).astype(dtype)
    moved = X + rng.normal(0, 0.01, X.shape)
    assert (PCA(10, whiten=True).fit(X).transform(moved)[:, 3:] == 0).all()
    assert PCA("gavish-donoho").fit(X).n_components_ == 3


@pytest.mark.parametrize("shape", [(20, 100), (60, 900)])
def test_repeated_float32_rows(shape):
    X = (np.random.default_rng(0).random((5, shape[1])) < 0.3)[np.arange(shape[0]) % 5].astype(
        np.float32
    )
    pca = PCA().fit(X)
    assert np.count_nonzero(pca.explained_variance_) == 4
    assert_promise(pca, X)


@pytest.mark.parametrize("rule", ["mle", "gavish-donoho"])
def test_rules_ignore_the_mean_of_a_coarse_column(rule):
    rng = np.random.default_rng(0)
    fine = rng.standard_normal((500, 3)) @ rng.standard_normal((3, 10)) + rng.normal(
        0, 0.1, (500, 10)
    )
    X = np.column_stack([fine / 100, rng.normal(1e6, 100, 500)]).astype(np.float32)
    assert PCA(rule).fit(X).n_components_ == 4


@pytest.mark.parametrize("weight", [1, 100, 1e6])
def test_rounding_is_no_component_of_wide_float32_data(weight):
    for seed, heavy in itertools.product(range(40), (1, 3)):
        rng = np.random.default_rng(seed)
        X = (rng.standard_normal((30, 2)) @ rng.standard_normal((2, 1500))).astype(np.float32)
        weights = None if weight == 1 else np.where(np.arange(30) < heavy, weight, 1)
        pca = PCA(5, whiten=True).fit(X, sample_weight=weights)
        assert pca.transform(X).any(axis=0).tolist() == [True] * 2 + [False] * 3


@pytest.mark.parametrize("solver", ["auto", "lanczos", "power"])
def test_axes_of_constant_columns_are_orthogonal_to_the_others(solver):
    X = np.random.default_rng(0).standard_normal((200, 40)) * np.repeat([1e3, 1, 0], [10, 15, 15])
    axes = PCA(30, svd_solver=solver).fit(X).components_
    assert_allclose(axes @ axes.T, np.eye(30), atol=1e-12)
